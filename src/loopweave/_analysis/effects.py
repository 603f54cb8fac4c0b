"""Which buffers an op reads and writes. Distinct arguments never overlap; views of one buffer do."""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from loopweave._ir.accesses import Access, access_of

VIEWS = {"memref.reinterpret_cast", "memref.view"}
ALLOCATIONS = {"memref.alloc", "memref.alloca"}
_PURE = {"affine.apply", "memref.dim", *VIEWS}
_PURE_DIALECTS = ("arith.", "math.", "vector.")
_NEUTRAL = {"affine.for", "affine.yield", "cf.assert", "memref.prefetch", *ALLOCATIONS}


def buffer_of(memref: SSAValue) -> SSAValue:
    while isinstance(owner := memref.owner, Operation) and owner.name in VIEWS:
        memref = owner.operands[0]
    return memref


def is_pure(op: Operation) -> bool:
    """Whether it computes its results from its operands and does nothing else."""
    return op.name in _PURE or (op.name.startswith(_PURE_DIALECTS) and bool(op.results) and access_of(op) is None)


def is_inside(value: SSAValue, op: Operation) -> bool:
    """Whether `value` is defined within the regions of `op`."""
    parent = value.owner.parent_op()
    while parent is not None and parent is not op:
        parent = parent.parent_op()
    return parent is op


@dataclass
class Effects:
    accesses: dict[SSAValue, list[Access]] = field(default_factory=dict)
    written: set[SSAValue] = field(default_factory=set)
    opaque: set[SSAValue] = field(default_factory=set)
    """Buffers handed to an op that may do anything with them."""

    @property
    def touched(self) -> set[SSAValue]:
        return self.opaque.union(self.accesses)

    def add(self, root: Operation) -> Effects:
        for op in root.walk():
            if (access := access_of(op)) is not None:
                buffer = buffer_of(access.memref)
                self.accesses.setdefault(buffer, []).append(access)
                if access.writes:
                    self.written.add(buffer)
            elif op.name not in _NEUTRAL and not is_pure(op):
                buffers = {buffer_of(value) for value in op.operands if isinstance(value.type, MemRefType)}
                self.opaque |= buffers
                self.written |= buffers
        return self

    def conflicts(self, other: Effects) -> set[SSAValue]:
        """The buffers that make the order of the two matter."""
        return (self.written & other.touched) | (other.written & self.touched)


def effects_of(op: Operation) -> Effects:
    return Effects().add(op)


def free_values(root: Operation) -> list[SSAValue]:
    """What `root` and the ops inside it use from outside, in order of first use."""
    defined: set[SSAValue] = set()
    used: dict[SSAValue, None] = {}
    for op in root.walk():
        used.update((operand, None) for operand in op.operands if operand not in defined)
        defined.update(op.results)
        defined.update(arg for region in op.regions for block in region.blocks for arg in block.args)
    return list(used)
