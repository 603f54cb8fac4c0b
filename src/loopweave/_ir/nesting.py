"""What lies inside an op, and around it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, TypeAlias, TypeVar

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation

from loopweave._ir.dialects import gpu

Function: TypeAlias = func.FuncOp | gpu.FuncOp
Module: TypeAlias = ModuleOp | gpu.GpuModuleOp
_Op = TypeVar("_Op", bound=Operation)


def blocks_in(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def ops_in(op: Operation) -> list[Operation]:
    return [inner for block in blocks_in(op) for inner in block.ops]


def walk(root: Operation) -> list[Operation]:
    """As `list(root.walk())`, which passes each op up through three generators for each level."""
    found = [root]

    def visit(parent: Operation) -> None:
        for region in parent.regions:
            block = region.first_block
            while block is not None:
                op = block.first_op
                while op is not None:
                    found.append(op)
                    if op.regions:
                        visit(op)
                    op = op.next_op
                block = block.next_block

    visit(root)
    return found


def ancestors(op: Operation) -> Iterator[Operation]:
    """From the innermost out."""
    while (parent := op.parent_op()) is not None:
        yield (op := parent)


def all_of(kind: type[_Op], root: Operation) -> list[_Op]:
    return [op for op in walk(root) if isinstance(op, kind)]


def functions_in(module: Module) -> list[Function]:
    """Those that have bodies, also in nested modules."""
    found: list[Function] = []
    for op in module.ops:
        if isinstance(op, Module):
            found += functions_in(op)
        elif isinstance(op, Function) and not op.is_declaration:
            found.append(op)
    return found


def device_modules(module: ModuleOp) -> list[Module]:
    """A module with no `gpu.module` in it is taken to be device code itself."""
    return [*all_of(gpu.GpuModuleOp, module)] or [module]


def scope_of(op: Operation) -> Function | gpu.LaunchOp:
    """The launch or the function whose body holds `op`."""
    return next(parent for parent in ancestors(op) if isinstance(parent, Function | gpu.LaunchOp))


def symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return getattr(name, "data", None)


def symbols_used_by(op: Operation) -> Iterator[str]:
    def names_in(attribute: Attribute) -> Iterator[str]:
        if isinstance(attribute, SymbolRefAttr):
            yield attribute.root_reference.data
        elif isinstance(attribute, ArrayAttr | DictionaryAttr):
            members = attribute.data.values() if isinstance(attribute, DictionaryAttr) else attribute.data
            yield from (name for member in members for name in names_in(member))

    return (name for attribute in (op.properties | op.attributes).values() for name in names_in(attribute))


def fresh_symbol(module: Any, stem: str) -> str:
    """`stem`, or as in MLIR that with the first number that makes it unique."""
    taken = {symbol_name(op) for op in ops_in(module)}
    return next(
        name for name in itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count())) if name not in taken
    )
