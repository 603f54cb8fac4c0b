"""Which buffers an op reads and writes.

Distinct arguments never overlap; views of one buffer do. An op that is not understood may do anything
to the buffers that it is handed. Globals, printing and external functions all touch one buffer, `WORLD`.
At a barrier other threads may have touched anything, so it counts as doing that itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType, UnregisteredOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable

from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.dialects import gpu, gpu_ops, krnl, simt
from loopweave._ir.indexing import constant_of, values_in
from loopweave._ir.nesting import Function, blocks_in, scope_of, walk
from loopweave._support.symbolic import Dim

WORLD: SSAValue = Block(arg_types=[types.flat(types.integer(8))]).args[0]
VIEWS = {
    f"memref.{name}"
    for name in ("reinterpret_cast", "view", "subview", "cast", "collapse_shape", "expand_shape", "reshape")
}
DIVISIONS = {f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui")}
ALLOCATIONS = {"memref.alloc", "memref.alloca"}
# `memref.reshape` is not among them, since it reads its shape from memory.
_PURE = {"affine.apply", "affine.min", "affine.max", "memref.dim", "memref.get_global", *VIEWS} - {"memref.reshape"}
_PURE |= {*gpu_ops.IDS, "llvm.extractvalue", "nvvm.convert.float.to.tf32"}
BARRIERS = {"gpu.barrier", "gpu.all_reduce", "nvvm.barrier0", "nvvm.barrier"}
_FENCES = (
    *(*BARRIERS, *simt.MARKERS),
    *(f"nvvm.{start}" for start in ("bar", "mbarrier", "memory", "fence", "cluster", "cp.", "griddep", "exit")),
)
"""The starts of their names."""
# Two reads of these may differ.
_VOLATILE = tuple(f"nvvm.read.ptx.sreg.{name}" for name in ("clock", "globaltimer", "warpid", "smid"))
_PURE_DIALECTS = ("arith.", "math.", "vector.", "host.dot", "host.opaque", "nvvm.read.ptx.sreg.")
_STRUCTURE = {"affine.for", "affine.if", "affine.yield", "scf.for", "scf.if", "scf.while", "scf.yield", "scf.condition"}
_NEUTRAL = {"cf.assert", "memref.prefetch", "func.return", "gpu.return", "gpu.terminator", *_STRUCTURE, *ALLOCATIONS}


def is_memref(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType | UnrankedMemRefType)


def buffer_of(memref: SSAValue) -> SSAValue:
    while isinstance(owner := memref.owner, Operation) and owner.name in VIEWS:
        memref = owner.operands[0]
    return WORLD if isinstance(owner, Operation) and owner.name == "memref.get_global" else memref


def is_allocation(buffer: SSAValue) -> bool:
    return isinstance(buffer.owner, Operation) and buffer.owner.name in ALLOCATIONS


def has_distinct_elements(memref: SSAValue) -> bool:
    """Whether different subscripts are sure to name different elements, wherever that matters."""
    owner = memref.owner.parent_op() if isinstance(memref.owner, Block) else None
    return types.is_one_to_one(memref.type) or (owner is not None and krnl.DISTINCT in owner.attributes)


def untraced_memref(function: Function) -> Operation | None:
    """An op that yields a memref which may be any other, such as a select. It defeats this analysis."""
    if krnl.OVERLAPPING in function.attributes:
        return function
    for op in walk(function)[1:]:
        inner = (argument for block in blocks_in(op)[isinstance(op, gpu.LaunchOp) :] for argument in block.args)
        if _only_picks_result(op):
            continue
        if op.name not in (*VIEWS, *ALLOCATIONS, "memref.get_global") and any(map(is_memref, (*op.results, *inner))):
            return op
    return function if any(is_memref(a) for block in list(function.body.blocks)[1:] for a in block.args) else None


def _only_picks_result(op: Operation) -> bool:
    """Whether it is a select that is only returned, so that nothing is accessed through it."""
    if op.name != "arith.select" or not is_memref(op.results[0]):
        return False
    return all(use.operation.name == "func.return" or _only_picks_result(use.operation) for use in op.results[0].uses)


def is_pure(op: Operation) -> bool:
    """Whether it computes its results from its operands and does nothing else."""
    if op.name.startswith(_VOLATILE):
        return False
    return op.name in _PURE or (
        op.name.startswith(_PURE_DIALECTS) and bool(op.results) and not any(map(is_memref, op.operands))
    )


def is_speculatable(op: Operation) -> bool:
    """Whether it is pure, and harmless to run where the program would not."""
    if op.name in DIVISIONS:
        return (constant_of(op.operands[1]) or 0) > 0
    return is_pure(op) and not any(map(is_memref, op.results))


def must_run(op: Operation) -> bool:
    """Whether it matters that the op runs exactly once, even if no memory shows it."""
    return op.name == "cf.assert" or not (op.name in _NEUTRAL or is_pure(op) or access_of(op))


def is_inside(value: SSAValue, op: Operation) -> bool:
    """Whether `value` is defined within the regions of `op`."""
    parent = value.owner.parent_op()
    while parent is not None and parent is not op:
        parent = parent.parent_op()
    return parent is op


def callee_of(call: func.CallOp) -> func.FuncOp | None:
    found = SymbolTable.lookup_symbol(call, call.callee)
    return found if isinstance(found, func.FuncOp) else None


def _touches_world(op: Operation) -> bool:
    """For an op that is not understood. A call is followed one level deep."""
    if not isinstance(op, func.CallOp):
        return not isinstance(op, UnregisteredOp) and not op.name.startswith("memref.")
    callee = callee_of(op)
    if callee is None or callee.is_declaration:
        return True
    return any(
        inner.name in ("func.call", "memref.get_global") or WORLD in opaque_buffers(inner)
        for inner in callee.body.walk()
    )


def reachable_functions(root: Operation) -> list[func.FuncOp]:
    """What `root` calls, directly or not."""
    found: dict[func.FuncOp, None] = {}
    pending = [root]
    while pending:
        callees = (callee_of(op) for op in pending.pop().walk() if isinstance(op, func.CallOp))
        fresh = dict.fromkeys(callee for callee in callees if callee is not None and callee not in found)
        found |= fresh
        pending += fresh
    return list(found)


def launches_kernels(root: Operation) -> bool:
    """Itself, or through what it calls."""
    reached = (op for start in (root, *reachable_functions(root)) for op in start.walk())
    return any(isinstance(op, gpu.LaunchOp | gpu.LaunchFuncOp) for op in reached)


def _is_fence(op: Operation) -> bool:
    if isinstance(op, func.CallOp):
        inside = (inner for callee in reachable_functions(op) for inner in callee.walk())
        return any(inner.name.startswith(_FENCES) or simt.is_unmasked(inner) for inner in inside)
    return op.name.startswith(_FENCES)


def _shared_buffers(scope: Operation, with_own: bool = False) -> list[SSAValue]:
    """The buffers that `scope` uses. Those that each thread allocates for itself count only `with_own`."""
    buffers = dict.fromkeys(buffer_of(value) for op in scope.walk() for value in op.operands if is_memref(value))
    return [buffer for buffer in buffers if with_own or not (is_allocation(buffer) and is_inside(buffer, scope))] + [
        WORLD
    ]


def opaque_buffers(op: Operation) -> list[SSAValue]:
    """The buffers that `op` itself may read and write anywhere. An access has none."""
    if op.name in _NEUTRAL or op.name.startswith("krnl.") or is_pure(op) or access_of(op):
        return []
    if isinstance(op, gpu.LaunchOp):
        return _shared_buffers(op)
    operands = op.operands[1:] if op.name == "memref.reshape" else op.operands
    buffers = [buffer_of(value) for value in operands if is_memref(value)]
    if _touches_world(op):
        buffers.append(WORLD)
    return buffers + _shared_buffers(scope_of(op), with_own=op.name not in BARRIERS) if _is_fence(op) else buffers


@dataclass
class Effects:
    accesses: dict[SSAValue, list[Access]] = field(default_factory=dict)
    written: set[SSAValue] = field(default_factory=set)
    opaque: set[SSAValue] = field(default_factory=set)

    @property
    def touched(self) -> set[SSAValue]:
        return self.opaque.union(self.accesses)

    def add(self, root: Operation) -> Effects:
        for op in walk(root):
            if (access := access_of(op)) is not None:
                buffer = buffer_of(access.memref)
                self.accesses.setdefault(buffer, []).append(access)
                if access.writes:
                    self.written.add(buffer)
            elif buffers := opaque_buffers(op):
                self.opaque.update(buffers)
                self.written.update(buffers)
        return self

    def touches(self, buffer: SSAValue) -> bool:
        return buffer in self.accesses or buffer in self.opaque

    def shared_with(self, other: Effects) -> set[SSAValue]:
        """The buffers that both touch. It takes time only for the smaller."""
        smaller, larger = sorted((self, other), key=lambda effects: len(effects.accesses) + len(effects.opaque))
        return set(filter(larger.touches, smaller.touched))

    def conflicts(self, other: Effects) -> set[SSAValue]:
        """The buffers that make the order of the two matter."""
        return {buffer for buffer in self.shared_with(other) if buffer in self.written or buffer in other.written}

    def absorb(self, other: Effects, loop: Operation) -> None:
        """Both are in the body of `loop`. Of accesses that look alike from its index, one is kept."""
        index = loop.regions[0].block.args[0]

        def seen(subscript: Dim) -> Dim | None:
            return None if any(v is not index and is_inside(v, loop) for v in values_in(subscript)) else subscript

        for buffer, accesses in other.accesses.items():
            both = (*self.accesses.get(buffer, ()), *accesses)
            self.accesses[buffer] = list({(a.memref, a.lanes, *map(seen, a.subscripts)): a for a in both}.values())
        self.written |= other.written
        self.opaque |= other.opaque


def effects_of(op: Operation) -> Effects:
    return Effects().add(op)


def final_users(memref: SSAValue) -> Iterator[Operation]:
    """The ops that use a memref or a view of it, the views aside."""
    for use in memref.uses:
        if use.operation.name in VIEWS and use.index == 0:
            yield from final_users(use.operation.results[0])
        else:
            yield use.operation


def captured_values(root: Operation) -> list[SSAValue]:
    """What the ops inside `root` use from outside it, in order of first use. As in MLIR, an op follows its body."""
    defined: set[SSAValue] = {arg for block in blocks_in(root) for arg in block.args}
    used: dict[SSAValue, None] = {}
    for op in (op for region in root.regions for op in region.walk(region_first=True)):
        used.update(dict.fromkeys(op.operands))
        defined.update(op.results, (arg for block in blocks_in(op) for arg in block.args))
    return [value for value in used if value not in defined]


def free_values(root: Operation) -> list[SSAValue]:
    return list(dict.fromkeys((*root.operands, *captured_values(root))))
