"""`--convert-gpu-to-simt`: turns each outlined kernel into a function for the CPU, and each launch into a call.

Blocks become a parallel loop. It assumes that barriers and shuffles have been checked, and unmasked calls inlined.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable

from loopweave._analysis.effects import is_memref
from loopweave._analysis.gpu.ranges import known_sizes
from loopweave._analysis.gpu.uniformity import Level, Run, Uniformity
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import error_at, placed
from loopweave._ir.dialects import gpu, gpu_ops, krnl
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import expression_of
from loopweave._ir.nesting import all_of, ancestors, blocks_in, fresh_symbol
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.gpu.collectives import expand_collectives
from loopweave._passes.inline import inline_calls
from loopweave._passes.simt import memory
from loopweave._passes.simt.blocks import ThreadBlock, has_barrier
from loopweave._passes.simt.control import Subgroup
from loopweave._passes.simt.forms import SUBGROUP, Memory, forget_lanes
from loopweave._passes.simt.lanes import Lanes
from loopweave._support.symbolic import Dim, product, symbol
from loopweave._target.gpu import Gpu

_MAX_DYNAMIC_SHARED_BYTES = 1 << 24


def convert_gpu_to_simt(module: ModuleOp, *, uses_analysis: bool = True) -> None:
    """Without the analysis every value counts as varying, but for those that barriers depend on."""
    functions: dict[Operation, func.FuncOp] = {}
    for launch in all_of(gpu.LaunchFuncOp, module):
        if not isinstance(kernel := launch.kernel, gpu.FuncOp) or len(kernel.body.blocks) > 1:
            raise error_at(launch, "the target 'simt' needs a kernel that is a 'gpu.func' of one block")
        if kernel not in functions:
            functions[kernel] = _convert(kernel, module, uses_analysis)
        _call(launch, functions[kernel])
    for owner in all_of(gpu.GpuModuleOp, module):
        erase(owner)
    module.attributes.pop(gpu.CONTAINER, None)
    forget_lanes()


def _call(launch: gpu.LaunchFuncOp, function: func.FuncOp) -> None:
    b = Builder(next(parent for parent in ancestors(launch) if isinstance(parent, func.FuncOp)))
    b.move_before(launch)
    shared = (
        b.index(0) if launch.shared_bytes is None else b.value("arith.index_cast", launch.shared_bytes, to=types.INDEX)
    )
    grid, block = ([*map(expression_of, sizes)] for sizes in (launch.grid, launch.block))
    limits = [
        *zip(grid, [0] * 3, Gpu.MAX_GRID),
        *zip((*block, product(block)), [1] * 4, (*Gpu.MAX_BLOCK, Gpu.MAX_THREADS)),
        (expression_of(shared), 0, _MAX_DYNAMIC_SHARED_BYTES),
    ]
    constraints = [
        constraint
        for size, low, high in limits
        for constraint in (size - low, high - size)
        if not isinstance(constraint, int) or constraint < 0
    ]
    if constraints:
        problem = f"the launch here is past the limits: {Gpu.LAUNCH_LIMITS}, and 16 MiB of workgroup memory"
        b.require(b.holds(constraints), placed(launch, problem))
    operands = [*launch.grid, *launch.block, shared, *launch.arguments]
    b.create("func.call", operands, [], {"callee": SymbolRefAttr(function.sym_name)})
    erase(launch)


def _is_native(op: Any) -> bool:
    is_plain = op.name == "gpu.subgroup_reduce" and op.cluster == (SUBGROUP_SIZE, 1)
    return is_plain or op.name in gpu_ops.IDS


def _convert(kernel: gpu.FuncOp, module: ModuleOp, uses_analysis: bool) -> func.FuncOp:
    inline_calls(kernel, lambda _: True)
    expand_collectives(kernel, _is_native)
    remove_dead_code(kernel)
    name = fresh_symbol(module, kernel.sym_name.data)
    function = func.FuncOp(name, ([types.INDEX] * 7 + list(kernel.function_type.inputs), []), visibility="private")
    function.location = kernel.location
    module.body.block.add_op(function)
    b = Builder(function)
    b.location = kernel.location
    known = [*known_sizes(kernel, of_block=False), *known_sizes(kernel, of_block=True), None]
    sizes: list[Dim] = [symbol(value) if size is None else size for value, size in zip(function.args, known)]
    lowering = _Kernel(kernel, b, sizes[:3], sizes[6], uses_analysis)
    width, *rest = sizes[3:6]
    if all(isinstance(size, int) for size in sizes[3:6]):
        lowering.lower([max(size, 1) for size in sizes[3:6]])  # type: ignore[type-var]
    else:
        # Where rows are whole subgroups, ids are consecutive and no lane is missing.
        rows = [b.named(width // SUBGROUP_SIZE) * SUBGROUP_SIZE, *rest]
        b.choose([-(width % SUBGROUP_SIZE)], [lambda: lowering.lower(rows), lambda: lowering.lower(sizes[3:6])])
    b.create("func.return")
    remove_dead_code(function)
    return function


class _Kernel:
    def __init__(
        self, kernel: gpu.FuncOp, b: Builder, grid: Sequence[Dim], shared_bytes: Dim, uses_analysis: bool
    ) -> None:
        self.kernel, self.b, self.grid, self.shared_bytes = kernel, b, grid, shared_bytes
        self.run: Run = Uniformity().of_root(kernel)
        self.trusted = None if uses_analysis else _needed_by_barriers(kernel)
        self.arguments = [
            memory.existing_memory(b, value) if is_memref(value) else _elements_of(b, value)
            for value in b.function.args[7:]
        ]
        self.sources = [op for op in kernel.walk() if op.name in ("memref.get_global", "gpu.dynamic_shared_memory")]
        for op in self.sources:
            op.detach()

    def level_of(self, item: SSAValue | Operation) -> Level:
        if self.trusted is not None and item not in self.trusted:
            return Level.LANE
        return (self.run[item] if isinstance(item, SSAValue) else self.run.choices[item]).level

    def lower(self, block: Sequence[Dim]) -> None:
        b, kernel = self.b, self.kernel
        s = Subgroup(b, lambda item: self.level_of(item) < Level.LANE, keeps_patterns=self.trusted is None)
        with ExitStack() as loops:
            marks = {krnl.PARALLEL: UnitAttr()}
            ids = [loops.enter_context(b.loop([0], [size], attributes=marks)).indices[0] for size in self.grid[::-1]]
            s.grid, s.block_ids, s.block = self.grid, ids[::-1], block
            threads = ThreadBlock(
                s, lambda value: self.level_of(value) == Level.BLOCK, first := b.create("gpu.barrier")
            )
            s.forms.update(zip(kernel.args, self.arguments))
            s.forms.update((value, self._workgroup(value.type)) for value in kernel.workgroup)
            s.forms.update(
                (v, s.private_memory(kernel, v, symbol(SUBGROUP), threads.subgroups)) for v in kernel.private
            )
            made: dict[object, Memory] = {}
            for op in self.sources:
                if (key := op.properties.get("name")) not in made:
                    made[key] = self._source(op)
                s.forms[op.results[0]] = made[key]
            threads.run(kernel.body.block)
            erase(first)

    def _workgroup(self, kind: Any) -> Memory:
        return memory.shared_memory(self.b, kind.element_type, kind.get_shape())

    def _source(self, op: Any) -> Memory:
        kind = op.results[0].type
        if op.name == "gpu.dynamic_shared_memory":
            return memory.shared_memory(self.b, kind.element_type, [self.shared_bytes])
        if gpu.is_workgroup(kind):
            return self._workgroup(kind)
        # The host and its kernels share one copy of a global.
        host, name = self.b.function, op.name_.string_value()
        found, own = (SymbolTable.lookup_symbol(place, name) for place in (host, self.kernel))
        assert own is not None and host.parent is not None
        if found is None or found.properties != own.properties:
            found, name = own.clone(), fresh_symbol(host.parent_op(), name)
            found.properties["sym_name"] = StringAttr(name)
            host.parent.add_op(found)
        return memory.existing_memory(self.b, self.b.value(op.name, to=kind, properties={"name": SymbolRefAttr(name)}))


def _elements_of(b: Builder, value: SSAValue) -> Any:
    lanes = types.lanes_of(value.type)
    parts = [value] if lanes is None else [Lanes(b).extract(value, lane) for lane in range(lanes)]
    forms = [symbol(part) if part.type == types.INDEX else part for part in parts]
    return forms[0] if lanes is None else tuple(forms)


def _needed_by_barriers(kernel: gpu.FuncOp) -> set[SSAValue | Operation]:
    """The ops around barriers, memrefs, and what those are computed from."""
    pending: list[SSAValue | Operation] = [op for op in kernel.body.walk() if op.regions and has_barrier(op)]
    pending += [value for op in kernel.walk() for value in op.operands if is_memref(value)]
    needed: set[SSAValue | Operation] = set()
    while pending:
        item = pending.pop()
        op: Any = item if isinstance(item, Operation) else item.owner
        op = op if isinstance(op, Operation) else op.parent_op()
        if item not in needed and op is not kernel:
            index = [op.body.block.args[0]] if op.name.endswith(".for") else []
            if index and item in (op, *index):
                pending += [op, *index, *op.operands[: len(op.operands) - len(op.results)]]
            else:
                passed = (v for block in blocks_in(op) for v in (*block.args, *getattr(block.last_op, "operands", ())))
                pending += [op, *op.operands, *passed]
        needed.add(item)
    return needed
