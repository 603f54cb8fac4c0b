"""The arith and vector ops that xDSL lacks, or defines for scalars only."""

from __future__ import annotations

from typing import ClassVar, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, VectorType, i64
from xdsl.ir import Operation
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.text.syntax import define


class _Cast(IRDLOperation):
    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"

    def verify_(self) -> None:
        source, target = self.input.type, self.result.type
        has_index = [types.element_of(kind) for kind in (source, target)].count(types.INDEX)
        kinds = "".join("f" if types.is_float(kind) else "i" for kind in (source, target))
        growth = types.bits_of(target) - types.bits_of(source)
        kinds += "<" if growth > 0 else ">" if growth < 0 else "="
        if (
            has_index != ("index" in self.name)
            or not kinds.startswith(_CASTS[self.name.removeprefix("arith.")])
            or types.lanes_of(source) != types.lanes_of(target)
        ):
            raise VerifyException(f"'{self.name}' cannot convert {source} to {target}")


def _cast(name: str) -> type[IRDLOperation]:
    return irdl_op_definition(type(f"{name.title()}Op", (_Cast,), {"name": f"arith.{name}"}))


# From and to: `f` for floats and `i` for integers, then `<` if it widens or `>` if it narrows.
_CASTS = {
    "extf": "ff<", "truncf": "ff>", "extsi": "ii<", "extui": "ii<", "trunci": "ii>",
    "sitofp": "if", "uitofp": "if", "fptosi": "fi", "fptoui": "fi", "index_cast": "ii", "index_castui": "ii",
}  # fmt: skip


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    name = "arith.remf"
    traits = traits_def(Pure())


class _Comparison(IRDLOperation):
    lhs = operand_def()
    rhs = operand_def()
    result = result_def()
    predicate = prop_def(IntegerAttr)
    traits = traits_def(Pure())

    PREDICATES: ClassVar[tuple[str, ...]]

    @property
    def predicate_name(self) -> str:
        return self.PREDICATES[self.predicate.value.data]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        predicate = parser.parse_identifier()
        if predicate not in cls.PREDICATES:
            parser.raise_error(f"unknown predicate '{predicate}'")
        operands = [(parser.parse_punctuation(","), parser.parse_unresolved_operand())[1] for _ in "lr"]
        if parser.parse_optional_keyword("fastmath"):
            arith.FastMathFlagsAttr.parse_parameter(parser)  # Only a licence, so it may be dropped.
        parser.parse_punctuation(":")
        kind = parser.parse_type()
        return cls.create(
            operands=[parser.resolve_operand(operand, kind) for operand in operands],
            result_types=[types.vector(types.integer(1), types.lanes_of(kind))],
            properties={"predicate": IntegerAttr(cls.PREDICATES.index(predicate), i64)},
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.predicate_name}, ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_string(" : ")
        printer.print_attribute(self.lhs.type)

    def verify_(self) -> None:
        if self.lhs.type != self.rhs.type or types.is_float(self.lhs.type) != (self.name == "arith.cmpf"):
            raise VerifyException(f"'{self.name}' cannot compare {self.lhs.type} with {self.rhs.type}")
        if not 0 <= self.predicate.value.data < len(self.PREDICATES):
            raise VerifyException(f"'{self.name}' has an unknown predicate")


@irdl_op_definition
class CmpfOp(_Comparison):
    name = "arith.cmpf"
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)
    PREDICATES: ClassVar[tuple[str, ...]] = tuple(arith.CMPF_COMPARISON_OPERATIONS)


@irdl_op_definition
class CmpiOp(_Comparison):
    name = "arith.cmpi"
    PREDICATES: ClassVar[tuple[str, ...]] = tuple(arith.CMPI_COMPARISON_OPERATIONS)


@irdl_op_definition
class SelectOp(IRDLOperation):
    name = "arith.select"
    condition = operand_def()
    yes = operand_def()
    no = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        operands = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        parser.parse_punctuation(":")
        *test, kind = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        kinds = [*(test or [types.integer(1)]), kind, kind]
        return cls.create(operands=parser.resolve_operands(operands, kinds, position), result_types=[kind])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_string(" : ")
        shown = [self.condition.type] if isinstance(self.condition.type, VectorType) else []
        printer.print_list([*shown, self.result.type], printer.print_attribute)

    def verify_(self) -> None:
        tests = [types.vector(types.integer(1), lanes) for lanes in (None, types.lanes_of(self.result.type))]
        if self.condition.type not in tests or not self.yes.type == self.no.type == self.result.type:
            raise VerifyException("'arith.select' needs an i1 condition and two values of its result's type")


@irdl_op_definition
class FromElementsOp(IRDLOperation):
    name = "vector.from_elements"
    elements = var_operand_def()
    result = result_def(VectorType)
    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        elements = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        parser.parse_punctuation(":")
        kind = parser.parse_type()
        operands = [parser.resolve_operand(element, types.element_of(kind)) for element in elements]
        return cls.create(operands=operands, result_types=[kind])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.elements, printer.print_operand)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    def verify_(self) -> None:
        kind = self.result.type
        if list(self.elements.types) != [kind.element_type] * kind.element_count():
            raise VerifyException(f"the elements do not make a {kind}")


def _is_valid_gather(op: Operation) -> bool:
    memref, _, offsets, mask, values = op.operand_types
    lanes = types.lanes_of(values)
    is_flat = types.is_dense(memref) and len(types.shape_of(memref)) == 1
    wanted = (types.vector(element, lanes) for element in (types.INDEX, types.integer(1), types.element_of(memref)))
    return is_flat and lanes is not None and (offsets, mask, values) == tuple(wanted)


# Only on flat memrefs, with offsets of type index.
_GATHERS = (
    define(f"vector.{name}", [f"% [ % ] [ % ] , % , % {{}} : A , B , C , D {ending}"], signature, _is_valid_gather)
    for name, ending, signature in (("gather", "into D", "A index B C D -> D"), ("scatter", "", "A index B C D ->"))
)
OVERRIDES: tuple[type[Operation], ...] = (
    *map(_cast, _CASTS),
    *_GATHERS,
    RemfOp,
    CmpfOp,
    CmpiOp,
    SelectOp,
    FromElementsOp,
)
