"""The affine ops whose syntax xDSL lacks or gets wrong: accesses, `if` and `max`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, IndexType, MemRefType
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from loopweave._ir import types
from loopweave._ir.text.affine_syntax import ValueExpressions, print_expressions


def parse_indices(parser: Parser, delimiter: Parser.Delimiter) -> list[SSAValue]:
    return parser.parse_comma_separated_list(delimiter, lambda: parser.parse_operand(types.INDEX))


def parse_map_operands(parser: Parser, dims: int, symbols: int) -> list[SSAValue]:
    """`(dims)[symbols]`, in the numbers that a map or a set takes."""
    position = parser.pos
    given = parse_indices(parser, Parser.Delimiter.PAREN)
    extra = parser.parse_optional_comma_separated_list(
        Parser.Delimiter.SQUARE, lambda: parser.parse_operand(types.INDEX)
    )
    for what, found, wanted in (("dim", len(given), dims), ("symbol", len(extra or ()), symbols)):
        if found != wanted:
            parser.raise_error(f"{what} operand count and affine map {what} count must match", position)
    return [*given, *(extra or ())]


def print_map_operands(printer: Printer, operands: Sequence[SSAValue], dims: int) -> None:
    with printer.in_parens():
        printer.print_list(operands[:dims], printer.print_operand)
    if operands[dims:]:
        with printer.in_square_brackets():
            printer.print_list(operands[dims:], printer.print_operand)


def parse_result_types(parser: Parser) -> list[Attribute]:
    listed = parser.parse_optional_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_type)
    return [*([parser.parse_type()] if listed is None else listed)]


def ensure_terminator(region: Region, kind: type[Operation]) -> None:
    for block in region.blocks:
        if not isinstance(block.last_op, kind):
            block.add_op(kind.create())


def _parse_subscripts(parser: Parser) -> tuple[AffineMapAttr, list[SSAValue]]:
    reader = ValueExpressions(parser)
    results = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, reader.parse)
    return AffineMapAttr(reader.map_of(results)), reader.operands


class _Access(IRDLOperation):
    map = prop_def(AffineMapAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        stored = [parser.parse_unresolved_operand()] if cls.name.endswith("store") else []
        if stored:
            parser.parse_punctuation(",")
        memref = parser.parse_unresolved_operand()
        affine_map, indices = _parse_subscripts(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        kind = parser.parse_type()
        element = types.element_of(kind)
        if "vector" in cls.name:
            parser.parse_punctuation(",")
            element = parser.parse_type()
        leading = [*(parser.resolve_operand(value, element) for value in stored), parser.resolve_operand(memref, kind)]
        results = [] if stored else [element]
        return cls.create(
            operands=leading + indices, result_types=results, properties={"map": affine_map}, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        count = 1 if self.results else 2
        leading, indices = self.operands[:count], self.operands[count:]
        printer.print_string(" ")
        printer.print_list(leading, printer.print_operand)
        with printer.in_square_brackets():
            print_expressions(printer, self.map.data, indices)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        value = self.results[0] if self.results else leading[0]
        printer.print_list(
            [leading[-1].type, *([value.type] if "vector" in self.name else [])], printer.print_attribute
        )


class _Load(_Access):
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    result = result_def()


class _Store(_Access):
    value = operand_def()
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)


@irdl_op_definition
class LoadOp(_Load):
    name = "affine.load"


@irdl_op_definition
class VectorLoadOp(_Load):
    name = "affine.vector_load"


@irdl_op_definition
class StoreOp(_Store):
    name = "affine.store"


@irdl_op_definition
class VectorStoreOp(_Store):
    name = "affine.vector_store"


@irdl_op_definition
class MaxOp(IRDLOperation):
    name = "affine.max"
    arguments = var_operand_def(IndexType)
    result = result_def(IndexType)
    map = prop_def(AffineMapAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        twin = affine.MinOp.parse(parser)
        operands, twin.operands = list(twin.operands), []
        return cls.create(operands=operands, result_types=[types.INDEX], properties=twin.properties)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.map)
        print_map_operands(printer, self.arguments, self.map.data.num_dims)


@irdl_op_definition
class IfOp(IRDLOperation):
    name = "affine.if"
    arguments = var_operand_def(IndexType)
    outputs = var_result_def()
    condition = prop_def(AffineSetAttr)
    then_region = region_def("single_block")
    else_region = region_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, condition = parser.pos, parser.parse_attribute()
        if not isinstance(condition, AffineSetAttr):
            parser.raise_error("expected an affine set", position)
        operands = parse_map_operands(parser, condition.data.num_dims, condition.data.num_symbols)
        results = parse_result_types(parser) if parser.parse_optional_punctuation("->") else []
        regions = [
            parser.parse_region([]),
            parser.parse_region([]) if parser.parse_optional_keyword("else") else Region(),
        ]
        for region in regions:
            ensure_terminator(region, affine.YieldOp)
        return cls.create(operands=operands, result_types=results, properties={"condition": condition}, regions=regions)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.condition)
        print_map_operands(printer, self.arguments, self.condition.data.num_dims)
        if self.outputs:
            printer.print_string(" -> ")
            with printer.in_parens():
                printer.print_list(self.outputs.types, printer.print_attribute)
        for keyword, region in ((" ", self.then_region), (" else ", self.else_region)):
            if region.blocks:
                printer.print_string(keyword)
                printer.print_region(region, print_empty_block=False, print_block_terminators=bool(self.outputs))


OVERRIDES: tuple[type[Operation], ...] = (LoadOp, VectorLoadOp, StoreOp, VectorStoreOp, MaxOp, IfOp)
