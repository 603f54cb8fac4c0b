"""Replaces a load with the value that is known to be there, and drops a temporary that is then never read."""

from __future__ import annotations

from xdsl.ir import Attribute, Block, SSAValue

from loopweave._analysis.effects import buffer_of, effects_of, untraced_memref
from loopweave._ir.accesses import access_of
from loopweave._ir.build.copier import erase
from loopweave._ir.nesting import Function
from loopweave._passes.dead_code import remove_if_unread
from loopweave._support.symbolic import Dim

_Element = tuple[SSAValue, tuple[Dim, ...], Attribute]
_Contents = dict[SSAValue, dict[_Element, SSAValue]]
_TRANSPARENT = ("affine.for", "affine.if", "scf.for", "scf.if")


def forward_stores(function: Function) -> None:
    if untraced_memref(function) is None:
        relieved: dict[SSAValue, None] = {}
        for block in function.body.blocks:
            _forward(block, {}, relieved)
        for buffer in relieved:
            remove_if_unread(buffer)


def forward_in(block: Block) -> None:
    """Assumes that every memref can be traced to its buffer."""
    _forward(block, {}, {})


def _forward(block: Block, known: _Contents, relieved: dict[SSAValue, None]) -> None:
    for op in list(block.ops):
        access = access_of(op)
        if access is None or not access.is_plain:
            for buffer in effects_of(op).written:
                known.pop(buffer, None)
            for inner in (b for region in op.regions if op.name in _TRANSPARENT for b in region.blocks):
                _forward(inner, {buffer: dict(elements) for buffer, elements in known.items()}, relieved)
            continue
        buffer, element = buffer_of(access.memref), (access.memref, tuple(access.subscripts), access.value.type)
        if access.writes:
            # Different subscripts can name one element, so only the newest store is trusted.
            known[buffer] = {element: access.value}
        elif (value := known.setdefault(buffer, {}).setdefault(element, access.value)) is not access.value:
            erase(op, [value])
            relieved[buffer] = None
