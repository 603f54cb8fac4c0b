"""Writes MLIR text."""

from __future__ import annotations

import io

from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from loopweave._ir.affine_syntax import format_map, format_set


class _Printer(Printer):
    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, AffineMapAttr):
            self.print_string(f"affine_map<{format_map(attribute.data)}>")
        elif isinstance(attribute, AffineSetAttr):
            self.print_string(f"affine_set<{format_set(attribute.data)}>")
        else:
            super().print_attribute(attribute)


def format_op(op: Operation, *, generic: bool = False) -> str:
    text = io.StringIO()
    _Printer(text, print_generic_format=generic).print_op(op)
    return text.getvalue() + "\n"
