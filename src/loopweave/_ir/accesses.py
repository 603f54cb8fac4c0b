"""One description of every op that loads or stores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr
from xdsl.ir import Operation, SSAValue

from loopweave._ir import types
from loopweave._ir.indexing import expression_of, results_of
from loopweave._support.symbolic import Dim

_LOADS = {"affine.load", "affine.vector_load", "krnl.load", "memref.load", "vector.load"}
_STORES = {"affine.store", "affine.vector_store", "krnl.store", "memref.store", "vector.store"}
Element = tuple[SSAValue, tuple[Dim, ...]]


@dataclass(frozen=True)
class Access:
    op: Operation
    memref: SSAValue
    indices: tuple[SSAValue, ...]
    value: SSAValue
    """What is stored, or what the load gives."""
    writes: bool
    mask: SSAValue | None = None

    @property
    def is_plain(self) -> bool:
        return self.mask is None

    @cached_property
    def lanes(self) -> int | None:
        return types.lanes_of(self.value.type)

    @cached_property
    def alignment(self) -> int | None:
        """In bytes, if the op promises more than its element's."""
        promise = self.op.get_attr_or_prop("alignment")
        return int(promise.value.data) if isinstance(promise, IntegerAttr) else None

    @cached_property
    def map(self) -> AffineMapAttr | None:
        affine_map = self.op.properties.get("map")
        return affine_map if isinstance(affine_map, AffineMapAttr) else None

    @cached_property
    def subscripts(self) -> list[Dim]:
        if self.map is not None:
            return results_of(self.map.data, self.indices)
        return [expression_of(index) for index in self.indices]

    @property
    def element(self) -> Element:
        return self.memref, tuple(self.subscripts)


def access_of(op: Operation) -> Access | None:
    name = op.name
    if name in _LOADS:
        memref, *indices = op.operands
        return Access(op, memref, tuple(indices), op.results[0], False)
    if name in _STORES:
        value, memref, *indices = op.operands
        return Access(op, memref, tuple(indices), value, True)
    if name in ("vector.maskedload", "vector.maskedstore"):
        memref, *indices, mask, value = op.operands
        return Access(op, memref, tuple(indices), op.results[0] if op.results else value, not op.results, mask)
    return None
