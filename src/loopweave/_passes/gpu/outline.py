"""`--gpu-kernel-outlining`: moves each launch's body into a kernel, in a module of its own. Names are MLIR's."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseArrayBase, FunctionType, ModuleOp, SymbolRefAttr, UnitAttr, i32
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import SymbolTable

from loopweave._analysis.effects import captured_values
from loopweave._ir import types
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import gpu, gpu_ops
from loopweave._ir.dialects.registry import OPS
from loopweave._ir.indexing import constant_of
from loopweave._ir.nesting import all_of, fresh_symbol, symbol_name, symbols_used_by


def outline_kernels(module: ModuleOp) -> None:
    for op in list(module.ops):
        if isinstance(op, ModuleOp):
            outline_kernels(op)
        elif not isinstance(op, gpu.GpuModuleOp):
            following = op.next_op
            for launch in all_of(gpu.LaunchOp, op):
                _outline(launch, op, module, following)


def _outline(launch: gpu.LaunchOp, host: Operation, module: ModuleOp, place: Operation | None) -> None:
    if nested := all_of(gpu.LaunchOp, launch)[1:]:
        raise error_at(nested[0], "a launch cannot stand inside another")
    if (host_name := symbol_name(host)) is None:
        raise error_at(launch, "a launch must stand in a function")
    wanted_module, wanted_kernel = (
        launch.get(key) and launch.get(key).string_value() for key in ("module", "function")
    )
    kernel_name = wanted_kernel or f"{host_name}_kernel"
    owner = SymbolTable.lookup_symbol(module, wanted_module) if wanted_module else None
    if not isinstance(owner, gpu.GpuModuleOp):
        owner = gpu.GpuModuleOp.named(fresh_symbol(module, wanted_module or kernel_name))
        owner.location = launch.location
        module.body.block.add_op(owner) if place is None else module.body.block.insert_op_before(owner, place)
    captured = captured_values(launch)
    kernel = _kernel_of(launch, fresh_symbol(owner, kernel_name), captured)
    owner.body.block.add_op(kernel)
    _clone_symbols(kernel, module, owner)

    call = gpu.LaunchFuncOp.of(SymbolRefAttr(owner.get("sym_name"), [kernel.sym_name]), launch.operands, captured)
    call.location = launch.location
    assert launch.parent is not None
    launch.parent.insert_op_before(call, launch)
    erase(launch)
    module.attributes[gpu.CONTAINER] = UnitAttr()


def _kernel_of(launch: gpu.LaunchOp, name: str, captured: Sequence[SSAValue]) -> gpu.FuncOp:
    memory = [*launch.workgroup, *launch.private]
    entry = Block(arg_types=[value.type for value in (*captured, *memory)])
    kind = FunctionType.from_lists(entry.arg_types[: len(captured)], [])
    kernel = gpu.FuncOp.around(name, kind, Region(entry), len(launch.workgroup))
    kernel.location, kernel.attributes[gpu.KERNEL] = launch.location, UnitAttr()
    for key, sizes in (("known_block_size", launch.block), ("known_grid_size", launch.grid)):
        known = [size for size in map(constant_of, sizes) if size is not None and 0 <= size < 2**31]
        if len(known) == 3:
            kernel.properties[key] = DenseArrayBase.from_list(i32, known)

    replacements: dict[SSAValue, SSAValue] = dict(zip((*captured, *memory), entry.args))
    for argument, (id_name, axis) in zip(launch.args, itertools.product(gpu.ID_OPS, gpu.AXES)):
        properties = {"dimension": gpu_ops.Dimension(axis)}
        entry.add_op(op := OPS[id_name].create(result_types=[types.INDEX], properties=properties))
        op.location, replacements[argument] = launch.location, op.results[0]
    for old, new in replacements.items():
        new.name_hint = old.name_hint
    first, *others = launch.body.blocks
    for op in list(first.ops):
        entry.add_op(first.detach_op(op))
    for block in others:
        kernel.body.add_block(launch.body.detach_block(block))
    for op in list(kernel.body.walk()):
        if not replacements.keys().isdisjoint(op.operands):
            op.operands = [replacements.get(operand, operand) for operand in op.operands]
        if op.name == "gpu.terminator" and op.parent is not None:
            op.parent.add_op(OPS["gpu.return"].create(location=op.location))
            erase(op)
    return kernel


def _clone_symbols(kernel: gpu.FuncOp, module: ModuleOp, owner: gpu.GpuModuleOp) -> None:
    pending: list[Operation] = [kernel]
    while pending:
        for op in pending.pop().walk():
            if isinstance(op, gpu.LaunchOp | gpu.LaunchFuncOp):
                raise error_at(op, "a kernel cannot launch another", (kernel, "it is reached from this launch"))
            for name in symbols_used_by(op):
                present = SymbolTable.lookup_symbol(owner, name)
                if isinstance(present, gpu.FuncOp) and isinstance(op, func.CallOp):
                    raise error_at(op, f"'{name}' is also the name that a kernel gets; rename this function")
                if present is None and (original := SymbolTable.lookup_symbol(module, name)) is not None:
                    owner.body.block.add_op(twin := original.clone())
                    pending.append(twin)
