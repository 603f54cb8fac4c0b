"""What lies inside an op, and around it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias, TypeVar

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from loopweave._ir import gpu

Function: TypeAlias = func.FuncOp | gpu.FuncOp
Module: TypeAlias = ModuleOp | gpu.GpuModuleOp
_Op = TypeVar("_Op", bound=Operation)


def blocks_in(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def ops_in(op: Operation) -> list[Operation]:
    return [inner for block in blocks_in(op) for inner in block.ops]


def ancestors(op: Operation) -> Iterator[Operation]:
    """From the innermost out."""
    while (parent := op.parent_op()) is not None:
        yield (op := parent)


def all_of(kind: type[_Op], root: Operation) -> list[_Op]:
    return [op for op in root.walk() if isinstance(op, kind)]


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
