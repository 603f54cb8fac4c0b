"""The func ops that xDSL lacks: addresses of functions, and calls through them."""

from __future__ import annotations

from typing import Self

from xdsl.dialects.builtin import FunctionType, SymbolRefAttr
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from loopweave._ir.text.syntax import Field, Op, define, expect, write


class CallIndirectOp(Op):
    name = "func.call_indirect"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, callee = parser.pos, parser.parse_unresolved_operand()
        arguments = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        expect(parser, ":")
        kind = parser.parse_function_type()
        operands = parser.resolve_operands([callee, *arguments], [kind, *kind.inputs], position)
        return cls.create(operands=operands, result_types=kind.outputs.data, attributes=attributes)

    def print(self, printer: Printer) -> None:
        write(printer, " ", self.operands[0], "(", [*self.operands[1:]], ")")
        self.print_others(printer)
        write(printer, " : ", self.operands[0].type)

    def verify_(self) -> None:
        if self.operand_types[:1] != (FunctionType.from_lists(self.operand_types[1:], self.result_types),):
            raise VerifyException("its first operand must be a function of its other operands")


def _names_function(op: Op) -> bool:
    found = SymbolTable.lookup_symbol(op, op.get("value"))
    return found is not None and found.get_attr_or_prop("function_type") == op.results[0].type


_FUNCTION = Field("value", lambda p: SymbolRefAttr(p.parse_symbol_name()), str, lambda a: isinstance(a, SymbolRefAttr))
OVERRIDES: tuple[type[Operation], ...] = (
    CallIndirectOp,
    define("func.constant", ["{}", _FUNCTION, ": A"], "-> A", _names_function),
)
