"""The ops of onnx-mlir's krnl dialect that work on whole buffers and tiles, and its scalar functions."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    StringAttr,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects import krnl
from loopweave._ir.dialects.affine_ops import parse_indices
from loopweave._ir.dialects.expanded.small_ops import mask_like, takes_floats, takes_memref
from loopweave._ir.text.syntax import Op, define, expect, write

FUNCTIONS = ("erf", "acos", "acosh", "asin", "asinh", "atan", "atanh", "tan")
CLASSES = ("isnan", "isinf")


def sizes_in(op: Op, name: str, count: int) -> list[int] | None:
    """The numbers of an optional attribute."""
    if (given := op.get(name)) is None or (isinstance(given, ArrayAttr) and not given.data):
        return None
    items = given.data if isinstance(given, ArrayAttr) else ()
    if len(items) != count or not all(isinstance(n, IntegerAttr) and 0 < n.value.data < 2**31 for n in items):
        raise VerifyException(f"'{name}' must list {count} positive sizes")
    return [item.value.data for item in items]


def _shape(memref: SSAValue) -> list[int | None]:
    if not isinstance(memref.type, MemRefType):
        raise VerifyException(f"it needs a ranked memref, not {memref.type}")
    return types.shape_of(memref.type)


def _require_one_element_type(*values: SSAValue) -> None:
    if len({types.element_of(value.type) for value in values}) != 1:
        raise VerifyException("its operands differ in element type")


def _require_starts(memref: SSAValue, starts: Sequence[SSAValue]) -> None:
    if [start.type for start in starts] != [types.INDEX] * len(_shape(memref)):
        raise VerifyException(f"it needs a start for each axis of {memref.type}")


def _require_fit(tile: Sequence[int] | None, shape: Sequence[int | None]) -> None:
    if any(limit is not None and size > limit for size, limit in zip(tile or (), shape)):
        raise VerifyException("the tile is larger than its buffer")


class GlobalOp(Op):
    """A constant. It has only the generic form."""

    name = "krnl.global"
    READS = ("name", "shape", "value", "alignment")

    def verify_(self) -> None:
        if self.operands or len(self.results) != 1 or not isinstance(self.get("name"), StringAttr):
            raise VerifyException("it needs a name, takes nothing, and gives a memref")
        shape, value = _shape(self.results[0]), self.get("value")
        if [size.value.data for size in self.get("shape") or ()] != shape:
            raise VerifyException("its 'shape' must be that of its result")
        if isinstance(value, DenseIntOrFPElementsAttr) and (
            ([*value.get_shape()], value.get_element_type()) != (shape, types.element_of(self.results[0].type))
        ):
            raise VerifyException(f"its value does not suit {self.results[0].type}")


class MemcpyOp(Op):
    """Operands: the target, the source, and a count of elements with an offset for each, or only a count of bytes."""

    name = "krnl.memcpy"

    def verify_(self) -> None:
        kinds = self.operand_types
        if len(kinds) < 3 or not isinstance(kinds[2], IntegerType) or kinds[3:] not in ((), (types.INDEX,) * 2):
            raise VerifyException("it takes a target, a source, a count, and an offset into each")
        if self.results or not all(map(types.is_dense, kinds[:2])):
            raise VerifyException("it copies between memrefs with no layout")
        _require_one_element_type(*self.operands[:2])


class _TileCopy(Op):
    """Operands: the buffer, the whole array, the tile's start in it, and for a copy to the buffer, the padding."""

    @property
    def starts(self) -> Sequence[SSAValue]:
        return self.operands[2:-1] if isinstance(self, CopyToBufferOp) else self.operands[2:]

    @property
    def is_transposed(self) -> bool:
        flag = self.get("transpose")
        return isinstance(self, CopyToBufferOp) and flag is not None and bool(flag.value.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        memrefs = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        starts, padding = parse_indices(parser, Parser.Delimiter.SQUARE), []
        if cls is CopyToBufferOp:
            expect(parser, ",")
            padding.append(parser.parse_unresolved_operand())
        attributes = parser.parse_optional_attr_dict()
        expect(parser, ":")
        kinds = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        operands = [*parser.resolve_operands(memrefs, kinds, position), *starts]
        operands += [parser.resolve_operand(value, types.element_of(kinds[0])) for value in padding]
        return cls.create(operands=operands, attributes=attributes)

    def print(self, printer: Printer) -> None:
        write(printer, " ", [*self.operands[:2]], "[", [*self.starts], "]")
        if isinstance(self, CopyToBufferOp):
            write(printer, ", ", self.operands[-1])
        self.print_others(printer)
        write(printer, " : ", self.operand_types[:2])

    def verify_(self) -> None:
        buffer, whole = self.operands[:2]
        rank = len(_shape(buffer))
        _require_starts(whole, self.starts)
        _require_one_element_type(buffer, whole, *self.operands[2 + len(self.starts) :])
        _require_fit(sizes_in(self, "tileSize", rank), _shape(buffer))
        sizes_in(self, "padToNext", rank)
        if self.results or rank > len(self.starts) or (self.is_transposed and rank < 2):
            raise VerifyException("the buffer cannot have more axes than the array, and needs two to be transposed")


class CopyToBufferOp(_TileCopy):
    name = "krnl.copy_to_tile_buffer"
    READS = ("tileSize", "padToNext", "transpose", "overreadToNext")


class CopyFromBufferOp(_TileCopy):
    name = "krnl.copy_from_tile_buffer"
    READS = ("tileSize",)


class MatMulOp(Op):
    """Adds one tile of a product to C. Operands: A, B and C, each followed by the place in the whole matrix of its
    first element; the loops that it stands for; the tile's start in i, j and k; and the ends of the whole in those.
    """

    name = "krnl.matmul"
    READS = ("computeTileSize", "aTileSize", "bTileSize", "cTileSize", "simdize", "unroll", "overcompute")

    @property
    def matrices(self) -> list[tuple[SSAValue, list[SSAValue]]]:
        rest = iter(self.operands)
        return [(matrix, [*itertools.islice(rest, len(_shape(matrix)))]) for matrix in itertools.islice(rest, 3)]

    @property
    def loops(self) -> Sequence[SSAValue]:
        return self.operands[sum(1 + len(origin) for _, origin in self.matrices) : -6]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, matrices, origins = parser.pos, [], []
        for _ in "ABC":
            matrices.append(parser.parse_unresolved_operand())
            origins.append(parse_indices(parser, Parser.Delimiter.SQUARE))
            expect(parser, ",")
        loops = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, lambda: parser.parse_operand(krnl.LOOP))
        expect(parser, ",")
        corners = parser.parse_comma_separated_list(
            Parser.Delimiter.NONE, lambda: parse_indices(parser, Parser.Delimiter.PAREN)
        )
        if [*map(len, corners)] != [3, 3]:
            parser.raise_error("expected the tile's start and the upper bounds, each as (i, j, k)", position)
        attributes = parser.parse_optional_attr_dict()
        expect(parser, ":")
        operands, counts = [], []
        for matrix, origin in zip(matrices, origins):
            operands += [parser.resolve_operand(matrix, parser.parse_type()), *origin]
            counts += [1, len(origin)]
            if not isinstance(kind := operands[-1 - len(origin)].type, MemRefType) or kind.get_num_dims() != len(
                origin
            ):
                parser.raise_error(f"expected a start for each axis of {kind}", position)
            expect(parser, ",")
        parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_type)
        sizes = {"operandSegmentSizes": DenseArrayBase.from_list(i32, [*counts, len(loops), *[1] * 6])}
        return cls.create(
            operands=[*operands, *loops, *corners[0], *corners[1]], properties=sizes, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        for matrix, origin in self.matrices:
            write(printer, " ", matrix, "[", origin, "],")
        write(printer, " (", [*self.loops], "), (", [*self.operands[-6:-3]], "), (", [*self.operands[-3:]], ")")
        self.print_others(printer)
        kinds = [matrix.type for matrix, _ in self.matrices]
        write(printer, " : ", kinds, ", (", [loop.type for loop in self.loops], ")")

    def verify_(self) -> None:
        matrices = self.matrices
        count = sum(1 + len(origin) for _, origin in matrices)
        if self.results or self.operand_types[count:] != (*[krnl.LOOP] * len(self.loops), *[types.INDEX] * 6):
            raise VerifyException("it takes three matrices with their starts, then loops, and then six indices")
        _require_one_element_type(*(matrix for matrix, _ in matrices))
        sizes_in(self, "computeTileSize", 3)
        for letter, (matrix, origin) in zip("abc", matrices):
            _require_starts(matrix, origin)
            if len(origin) < 2:
                raise VerifyException("a matrix needs at least two axes")
            _require_fit(sizes_in(self, f"{letter}TileSize", 2), _shape(matrix)[-2:])


class RegionOp(Op):
    """Its body runs once. It has only the generic form."""

    name = "krnl.region"
    traits = traits_def(NoTerminator())

    def verify_(self) -> None:
        if self.operands or self.results or len(self.regions) != 1 or any(b.args for b in self.regions[0].blocks):
            raise VerifyException("it has one region, and takes and gives nothing")


def _element(known: Mapping[str, Any]) -> Attribute:
    return types.element_of(known["A"])


OPS: tuple[type[Operation], ...] = (
    *(GlobalOp, MemcpyOp, CopyToBufferOp, CopyFromBufferOp, MatMulOp, RegionOp),
    define("krnl.memset", ["% , % {} : A"], "A e ->", takes_memref, reads=("delayed",), e=_element),
    *(define(f"krnl.{name}", ["% {} : A"], "A -> A", takes_floats) for name in FUNCTIONS),
    *(define(f"krnl.{name}", ["% {} : A"], "A -> m", takes_floats, m=mask_like) for name in CLASSES),
)
