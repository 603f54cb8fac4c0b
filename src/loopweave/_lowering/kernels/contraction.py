"""What a contraction is, apart from any schedule: the roles of its axes, its factors, its sums and its epilogue."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from loopweave._dispatch.kernels import Buffer, Kernel, Step
from loopweave._graph.nodes import CODE_BITS, DType
from loopweave._support.symbolic import Dim, product


@dataclass(frozen=True)
class Encoding:
    """How a factor lies in memory. A schedule moves units, and only the multiply-add looks inside them."""

    unit: DType
    packing: str = ""
    """The kind of packed dot product, or of codes, whose numbers fill each unit. It is empty for single numbers."""


@dataclass(frozen=True)
class Factor:
    number: int
    """Among the kernel's buffers."""
    buffer: Buffer
    encoding: Encoding
    fixed: tuple[int, ...]
    """The outer axes along which it does not vary."""


@dataclass(frozen=True)
class Contraction:
    """For each point of the outer axes, a sum over the inner ones. The kernel's other steps are the epilogue."""

    kernel: Kernel
    sum_step: int
    factors: tuple[Factor, Factor]

    @classmethod
    def of(cls, kernel: Kernel) -> Contraction | None:
        """None unless the kernel sums the products of two buffers."""
        if len(kernel.factors) != 2 or not kernel.inner:
            return None
        sum_step = next(number for number, step in enumerate(kernel.steps) if step.op == "dot")

        def factor(number: int) -> Factor:
            buffer = kernel.buffers[number]
            fixed = tuple(axis for axis in range(len(kernel.outer)) if buffer.strides[axis] == 0)
            packing = kernel.steps[sum_step].packing
            is_plain = packing in CODE_BITS and number == kernel.factors[0]
            return Factor(number, buffer, Encoding(buffer.dtype, "" if is_plain else packing), fixed)

        first, second = map(factor, kernel.factors)
        return cls(kernel, sum_step, (first, second))

    @property
    def step(self) -> Step:
        return self.kernel.steps[self.sum_step]

    @property
    def accumulator(self) -> DType:
        return self.step.dtype

    @property
    def rows(self) -> tuple[int, ...]:
        """The axes that share the second factor."""
        return self.factors[1].fixed

    @property
    def columns(self) -> tuple[int, ...]:
        """The other axes that share the first."""
        return tuple(axis for axis in self.factors[0].fixed if axis not in self.rows)

    @property
    def batch(self) -> tuple[int, ...]:
        """The axes along which both vary."""
        return tuple(axis for axis in range(len(self.kernel.outer)) if axis not in self.rows + self.columns)

    @property
    def depth(self) -> Dim:
        return product(self.kernel.inner)

    def extent(self, axes: Sequence[int]) -> Dim:
        return product(self.kernel.outer[axis] for axis in axes)
