"""The tensor cores' products of 16-bit floats. Which lane holds which element is fixed by PTX.

A subgroup holds a square of 16 x 16 in four registers of two elements: the first 8 terms of the upper and of the lower
rows, and then their last 8. It holds sums of 16 x 8 in four floats: two columns of an upper row, and of a lower one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, IntAttr, IntegerAttr, f16, i32, i64
from xdsl.dialects.llvm import LLVMPointerType, LLVMStructType
from xdsl.ir import Attribute, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import nvvm
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.dialects.nvvm.attributes import Layout, MatrixElement, MatrixShape
from loopweave._lowering.kernels.encodings import rounded_to
from loopweave._support.symbolic import Dim, symbol
from loopweave._target.gpu import Gpu

SIDE = 16
Square = Sequence[SSAValue]


class Addresses:
    """Of a flat memref's elements, for the ops that take a pointer into one address space."""

    def __init__(self, b: Builder, memref: SSAValue, space: int) -> None:
        self._b, self._kind, self._size = b, LLVMPointerType(IntAttr(space)), types.bytes_of(memref.type)
        start = b.value("memref.extract_aligned_pointer_as_index", memref, to=types.INDEX)
        generic = b.value("llvm.inttoptr", b.value("arith.index_cast", start, to=i64), to=LLVMPointerType())
        own = b.value("llvm.ptrtoint", b.value("llvm.addrspacecast", generic, to=self._kind), to=i64)
        self._start = symbol(b.value("arith.index_cast", own, to=types.INDEX))

    def at(self, position: Dim) -> SSAValue:
        address = self._b.value("arith.index_cast", self._b.index(self._start + position * self._size), to=i64)
        return self._b.value("llvm.inttoptr", address, to=self._kind)


def members_of(b: Builder, struct: SSAValue) -> list[SSAValue]:
    kind: Any = struct.type
    return [
        b.value("llvm.extractvalue", struct, to=member, properties={"position": DenseArrayBase.from_list(i64, [n])})
        for n, member in enumerate(kind.types)
    ]


class TensorCores:
    """As one thread sees them."""

    def __init__(self, b: Builder, gpu: Gpu, element: Attribute, thread: Dim) -> None:
        self._b, self._element, self._depth = b, element, gpu.mma_depth
        self._lane = thread % SUBGROUP_SIZE
        self.row, self.column = self._lane // 4, self._lane % 4 * 2
        """Of the first element that it holds, in a square or among the sums."""

    def place_to_load(self, along_depth: bool) -> tuple[Dim, Dim]:
        """The line and the column, in a square as it lies in memory, whose address this thread gives to `load`."""
        lane = self._lane
        return (lane % SIDE, lane // SIDE * 8) if along_depth else (lane // SIDE * 8 + lane % 8, lane // 8 % 2 * 8)

    def load(self, pointer: SSAValue, along_depth: bool) -> Square:
        properties = {
            "num": IntegerAttr(4, i32),
            "layout": Layout("row" if along_depth else "col"),
            "shape": MatrixShape("m = 8, n = 8"),
            "eltType": MatrixElement("b16"),
        }
        loaded = self._b.value(
            "nvvm.ldmatrix", pointer, to=LLVMStructType.from_type_list([i32] * 4), properties=properties
        )
        return [self._register(word) for word in members_of(self._b, loaded)]

    def _register(self, bits: SSAValue) -> SSAValue:
        kind = types.vector(f16, 2) if self._element == f16 else i32
        return bits if bits.type == kind else self._b.value("llvm.bitcast", bits, to=kind)

    def as_register(self, pair: Number) -> SSAValue:
        return self._register(pair.value)

    def square_of(self, sums: Sequence[Number]) -> Square:
        """Two neighbouring sets of sums, rounded, as the rows of another product."""
        b, kind = self._b, types.vector(sums[0].element, 2)
        pairs = (b.value("vector.from_elements", x.value, y.value, to=kind) for x, y in zip(sums[::2], sums[1::2]))
        return [self.as_register(rounded_to(Number(b, pair), self._element)) for pair in pairs]

    def multiply_add(self, rows: Square, columns: Square, sums: Sequence[Number]) -> list[Number]:
        """Eight sums: those of the first 8 columns, and of the others."""
        b, found, count = self._b, [], self._depth // 8
        properties = nvvm.mma_properties(self._depth, "f16" if self._element == f16 else "bf16")
        for half in (0, 1):
            own, totals = columns[half::2], [total.value for total in sums[4 * half : 4 * half + 4]]
            for first in range(0, 2, count):
                factors = *rows[2 * first : 2 * (first + count)], *own[first : first + count]
                totals = members_of(b, b.value("nvvm.mma.sync", *factors, *totals, to=nvvm.SUMS, properties=properties))
            found += [Number(b, total) for total in totals]
        return found
