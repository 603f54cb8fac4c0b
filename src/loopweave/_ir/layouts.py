"""Where a memref's elements lie in its buffer, and how views change that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from xdsl.dialects.builtin import MemRefType

from loopweave._ir import types
from loopweave._ir.indexing import view_geometry
from loopweave._support.symbolic import Dim, dot, product


def row_major(sizes: Sequence[Dim]) -> tuple[Dim, ...]:
    return tuple(product(sizes[axis + 1 :]) for axis in range(len(sizes)))


@dataclass(frozen=True)
class Layout:
    offset: Dim
    sizes: Sequence[Dim]
    strides: Sequence[Dim]

    def position(self, subscripts: Sequence[Dim]) -> Dim:
        return self.offset + dot(subscripts, self.strides)

    def viewed_by(self, op: Any, operands: Sequence[Any]) -> Self | None:
        """`operands` are the op's after this memref. None if it is no view that keeps the element type."""
        kind, is_source_dense = op.results[0].type, types.is_dense(op.operands[0].type)
        if not isinstance(kind, MemRefType):
            return None
        shape, is_dense = types.shape_of(kind), is_source_dense and types.is_dense(kind)
        match op.name.removeprefix("memref."):
            case "cast" if is_source_dense or not types.is_dense(kind) or self._is_dense():
                return replace(self, sizes=[n if known is None else known for n, known in zip(self.sizes, shape)])
            case "reinterpret_cast" if is_source_dense:
                (offset,), sizes, strides = view_geometry(op, operands)
                return replace(self, offset=offset, sizes=sizes, strides=strides)
            case "subview":
                return self._subview(*view_geometry(op, operands), kept=shape)
            case "expand_shape" if is_dense:
                sizes = types.fill_in(shape, iter(operands))
            case "collapse_shape" if is_dense:
                sizes = [product(self.sizes[axis.value.data] for axis in group) for group in op.reassociation]
            case "reshape" if is_dense and None not in shape:
                sizes = types.fill_in(shape, iter(()))
            case _:
                return None
        return replace(self, sizes=sizes, strides=row_major(sizes))

    def _is_dense(self) -> bool:
        return self.offset == 0 and tuple(self.strides) == row_major(self.sizes)

    def _subview(self, *geometry: list[Dim], kept: list[int | None]) -> Self:
        offsets, sizes, steps = geometry
        axes = list(zip(sizes, (step * stride for step, stride in zip(steps, self.strides))))
        # A result of lower rank leaves out axes of size 1.
        for position in range(len(kept) + 1):
            while len(axes) > len(kept) and axes[position][0] == 1 and kept[position : position + 1] != [1]:
                del axes[position]
        return replace(self, offset=self.position(offsets), sizes=[n for n, _ in axes], strides=[s for _, s in axes])
