"""What the syntax of the parallel loops has in common."""

from __future__ import annotations

from xdsl.ir import Operation, Region
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.text.syntax import write

_PAREN = Parser.Delimiter.PAREN


def parse_variables(parser: Parser) -> list[Parser.Argument]:
    return parser.parse_comma_separated_list(
        _PAREN, lambda: parser.parse_argument(expect_type=False).resolve(types.INDEX)
    )


def print_variables(printer: Printer, body: Region) -> None:
    printer.print_string(" ")
    with printer.in_parens():
        printer.print_list(body.block.args, lambda index: printer.print_block_argument(index, print_type=False))


def print_body(printer: Printer, op: Operation) -> None:
    if op.results:
        write(printer, " -> (", op.result_types, ")")
    printer.print_string(" ")
    printer.print_region(op.regions[0], print_entry_block_args=False, print_block_terminators=bool(op.results))


def check_counts(body: Region, *counts: int) -> None:
    if any(body.block.arg_types != (types.INDEX,) * count for count in counts):
        raise VerifyException("it needs a lower bound, an upper bound and a step for each of its indices")
