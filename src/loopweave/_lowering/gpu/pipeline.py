"""A software pipeline through workgroup memory: later stages are on their way while one is worked on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._ir.build.krnl_builder import KrnlBuilder
from loopweave._ir.build.number import Number
from loopweave._ir.dialects.nvvm.attributes import GLOBAL, SHARED, CacheModifier
from loopweave._lowering.gpu.tensor_cores import Addresses
from loopweave._support.symbolic import Dim, minimum
from loopweave._target.gpu import Gpu


@dataclass(frozen=True)
class Slot:
    """Where a vector goes in workgroup memory. Each list has expressions that must all be at least 0."""

    position: Dim
    exists: Sequence[Dim] = ()
    has_data: Sequence[Dim] = ()
    """Or else it gets zeros."""


class Pipeline:
    def __init__(self, b: KrnlBuilder, gpu: Gpu, shared: SSAValue, stages: int, sources: Sequence[SSAValue]) -> None:
        """`shared` and the `sources` are flat memrefs."""
        self._b, self._shared, self._stages, self._is_asynchronous = b, shared, stages, gpu.has_asynchronous_copies
        self.lanes = Gpu.VECTOR_BYTES // types.bytes_of(shared.type)
        self.addresses = Addresses(b, shared, SHARED)
        self._sources = {memref: Addresses(b, memref, GLOBAL) for memref in sources if self._is_asynchronous}
        self._deposits: list[tuple[Slot, Callable[[], Number]]] = []
        self._stages_left: Dim = 0

    def run(
        self,
        count: Dim,
        initial: Sequence[Number],
        fetch: Callable[[Dim, Dim], None],
        work: Callable[[Dim, Dim, list[Number]], Sequence[Number]],
    ) -> list[Number]:
        """Both take the number of a stage, and of the place where it lies. `work` passes numbers on to the next.

        `fetch` is also called for stages past the last, so it must keep its addresses in bounds.
        """
        b, ahead = self._b, self._stages - 1
        iterations = b.define_loops([(0, b.named(count + ahead * minimum(count, 1)))])
        with b.iterate(*iterations, initial=[x.value for x in initial]) as body:
            (iteration,), carried = body.indices, [Number(b, value) for value in body.carried]
            if self._is_asynchronous:
                b.create("nvvm.cp.async.wait.group", properties={"n": IntegerAttr(ahead - 1, i32)})
            # It shows everyone the stage that has arrived, and frees the place of the one before.
            b.create("gpu.barrier")
            self._stages_left, self._deposits = count - 1 - iteration, []
            fetch(iteration, iteration % self._stages)
            if self._is_asynchronous:
                b.create("nvvm.cp.async.commit.group")

            def worked() -> list[SSAValue]:
                return [x.value for x in work(iteration - ahead, (iteration + 1) % self._stages, carried)]

            body.yields = b.choose([iteration - ahead], [worked, lambda: body.carried], [x.value.type for x in initial])
            for slot, make in self._deposits:
                self._deposit(slot, make())
        return [Number(b, value) for value in body.results]

    def copy(self, source: SSAValue, position: Dim, slot: Slot) -> None:
        b = self._b
        if not self._is_asynchronous:
            loaded = Number(b, b.load(source, [position], self.lanes, Gpu.VECTOR_BYTES))
            self.deposit_later(slot, lambda: loaded)
            return
        operands = [self.addresses.at(slot.position), self._sources[source].at(position)]
        if slot.has_data:
            operands.append(b.select(b.holds(slot.has_data), b.constant(Gpu.VECTOR_BYTES, i32), b.constant(0, i32)))
        properties = {"size": IntegerAttr(Gpu.VECTOR_BYTES, i32), "modifier": CacheModifier("cg")}

        def start() -> None:
            b.create("nvvm.cp.async.shared.global", operands, [], properties)

        self.unless_finished(start, slot.exists)

    def unless_finished(self, action: Callable[[], None], conditions: Sequence[Dim] = ()) -> None:
        self._b.guarded([self._stages_left, *conditions], action)

    def deposit_later(self, slot: Slot, make: Callable[[], Number]) -> None:
        """For what goes through registers. It is stored after this iteration's work, which hides its loads."""
        self._deposits.append((slot, make))

    def _deposit(self, slot: Slot, x: Number) -> None:
        b = self._b
        x = x.like(0).unless(Number(b, b.holds(slot.has_data)), x) if slot.has_data else x
        b.guarded(slot.exists, lambda: b.store(x.value, self._shared, [slot.position], Gpu.VECTOR_BYTES))
