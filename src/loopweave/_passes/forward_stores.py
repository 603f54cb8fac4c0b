"""Replaces a load with the value that is known to be there."""

from __future__ import annotations

from xdsl.dialects import affine, func
from xdsl.ir import Attribute, Block, SSAValue

from loopweave._analysis.effects import buffer_of, effects_of
from loopweave._ir.accesses import access_of
from loopweave._ir.copier import erase
from loopweave._support.symbolic import Dim

_Element = tuple[SSAValue, tuple[Dim, ...], Attribute]
_Contents = dict[SSAValue, dict[_Element, SSAValue]]


def forward_stores(function: func.FuncOp) -> None:
    for block in function.body.blocks:
        _forward(block, {})


def _forward(block: Block, known: _Contents) -> None:
    for op in list(block.ops):
        access = access_of(op)
        if access is None or not access.is_plain:
            for buffer in effects_of(op).written:
                known.pop(buffer, None)
            if isinstance(op, affine.ForOp):
                _forward(op.body.block, {buffer: dict(elements) for buffer, elements in known.items()})
            continue
        buffer, element = (buffer_of(access.memref), (access.memref, tuple(access.subscripts), access.value.type))
        if access.writes:
            # Different subscripts can name one element, so only the newest store is trusted.
            known[buffer] = {element: access.value}
        elif (value := known.setdefault(buffer, {}).setdefault(element, access.value)) is not access.value:
            erase(op, [value])
