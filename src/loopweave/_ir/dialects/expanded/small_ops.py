"""The ops of affine, math and memref that xDSL lacks, or has only in the generic form."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, BoolAttr, DenseArrayBase, MemRefType, UnitAttr, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects.affine_ops import parse_indices
from loopweave._ir.text.syntax import Op, define, expect, licence, write

CLASSES = ("isnan", "isinf", "isfinite", "isnormal")
_FAST = licence("fastmath")


def mask_like(known: Mapping[str, Any]) -> Attribute:
    return types.vector(types.integer(1), types.lanes_of(known["A"]))


def takes_floats(op: Op) -> bool:
    return types.is_number_or_vector(op.operands[0].type) and types.is_float(op.operands[0].type)


def takes_memref(op: Op) -> bool:
    return isinstance(op.operands[0].type, MemRefType)


class _MixedRadix(Op):
    """The sizes of the digits are its basis. That of the first may be left out."""

    READS = ("static_basis", "disjoint")

    @property
    def inputs(self) -> list[SSAValue]:
        return [*self.operands[: len(self.operands) - self.get("static_basis").get_values().count(DYNAMIC_INDEX)]]

    @property
    def basis(self) -> list[SSAValue | int]:
        dynamic = iter(self.operands[len(self.inputs) :])
        return [next(dynamic) if n == DYNAMIC_INDEX else n for n in self.get("static_basis").get_values()]

    @staticmethod
    def parse_basis(parser: Parser) -> tuple[dict[str, Attribute], list[SSAValue]]:
        sizes = parser.parse_comma_separated_list(
            Parser.Delimiter.PAREN, lambda: parser.parse_optional_operand(types.INDEX) or parser.parse_integer()
        )
        expect(parser, ":")
        static = DenseArrayBase.from_list(i64, [n if isinstance(n, int) else DYNAMIC_INDEX for n in sizes])
        return {"static_basis": static}, [size for size in sizes if isinstance(size, SSAValue)]

    def print_basis(self, printer: Printer) -> None:
        write(printer, " (", [str(n) if isinstance(n, int) else n for n in self.basis], ") : ", self.result_types)

    def check(self, digits: int, numbers: int) -> None:
        if {*self.operand_types, *self.result_types} != {types.INDEX} or numbers != 1 or not digits:
            raise VerifyException("it converts between one index and several")
        if digits - len(self.basis) not in (0, 1) or any(isinstance(n, int) and n < 1 for n in self.basis):
            raise VerifyException("its basis needs a positive size for each index, or for each but the first")


class DelinearizeOp(_MixedRadix):
    name = "affine.delinearize_index"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        number = parser.parse_operand(types.INDEX)
        expect(parser, "into")
        properties, sizes = cls.parse_basis(parser)
        results = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        return cls.create(operands=[number, *sizes], result_types=results, properties=properties)

    def print(self, printer: Printer) -> None:
        write(printer, " ", self.operands[0], " into")
        self.print_basis(printer)

    def verify_(self) -> None:
        self.check(len(self.results), len(self.inputs))


class LinearizeOp(_MixedRadix):
    name = "affine.linearize_index"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        promise = {"disjoint": UnitAttr()} if parser.parse_optional_keyword("disjoint") else {}
        digits = parse_indices(parser, Parser.Delimiter.SQUARE)
        expect(parser, "by")
        properties, sizes = cls.parse_basis(parser)
        properties |= {"operandSegmentSizes": DenseArrayBase.from_list(i32, [len(digits), len(sizes)]), **promise}
        return cls.create(operands=digits + sizes, result_types=[parser.parse_type()], properties=properties)

    def print(self, printer: Printer) -> None:
        is_disjoint = self.get("disjoint") not in (None, BoolAttr.from_bool(False))
        write(printer, " disjoint [" if is_disjoint else " [", self.inputs, "] by")
        self.print_basis(printer)

    def verify_(self) -> None:
        self.check(len(self.inputs), len(self.results))


OPS: tuple[type[Operation], ...] = (
    DelinearizeOp,
    LinearizeOp,
    *(define(f"math.{name}", ["%", _FAST, "{} : A"], "A -> m", takes_floats, m=mask_like) for name in CLASSES),
    define("math.clampf", ["% to [ % , % ]", _FAST, "{} : A"], "A A A -> A", takes_floats),
    define("math.sincos", ["%", _FAST, "{} : A"], "A -> A A", takes_floats),
    define("memref.rank", ["% {} : A"], "A -> index", takes_memref),
    define("memref.extract_aligned_pointer_as_index", ["% : A -> index {}"], "A -> index", takes_memref),
    define("memref.memory_space_cast", ["% {} : A to B"], "A -> B", takes_memref),
)
