"""Writes MLIR text."""

from __future__ import annotations

import io

from xdsl.dialects import scf
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr
from xdsl.ir import Attribute, Operation, Region
from xdsl.printer import Printer

from loopweave._ir.text.affine_syntax import format_map, format_set


class _Printer(Printer):
    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, AffineMapAttr):
            self.print_string(f"affine_map<{format_map(attribute.data)}>")
        elif isinstance(attribute, AffineSetAttr):
            self.print_string(f"affine_set<{format_set(attribute.data)}>")
        else:
            super().print_attribute(attribute)

    def print_region(
        self,
        region: Region,
        print_entry_block_args: bool = True,
        print_empty_block: bool = True,
        print_block_terminators: bool = True,
    ) -> None:
        # xDSL leaves out the terminators of this op, though they may be branches.
        is_needed = print_block_terminators or isinstance(region.parent, scf.ExecuteRegionOp)
        super().print_region(region, print_entry_block_args, print_empty_block, is_needed)


def format_op(op: Operation, *, generic: bool = False, locations: bool = False) -> str:
    text = io.StringIO()
    _Printer(text, print_generic_format=generic, print_debuginfo=locations).print_op(op)
    return text.getvalue() + "\n"
