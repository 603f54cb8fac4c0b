"""`--affine-loop-fusion`: fuses nests that share data, and removes or shrinks the buffers between them.

Producers go into their consumers first, and then siblings that read the same buffer are joined. Loops
over the same range are merged where subscripts alone prove that safe, which covers the kernels of
real models at little cost. Otherwise one nest is sliced into the other, as isl allows.
"""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects.affine import ForOp
from xdsl.ir import Block, Operation

from loopweave._analysis.effects import Effects, effects_of, is_allocation, untraced_memref
from loopweave._analysis.polyhedra import GAVE_UP, TooComplex, bounded_space
from loopweave._analysis.slices import Slice, Slicer
from loopweave._ir import krnl
from loopweave._ir.builder import Builder
from loopweave._ir.diagnostics import place_of, remark
from loopweave._ir.indexing import span_of, typical_trips
from loopweave._ir.nesting import Function, blocks_in, ops_in
from loopweave._passes.forward_stores import forward_stores
from loopweave._passes.fusion.aligned import are_aligned, merge
from loopweave._passes.fusion.placement import find_placement
from loopweave._passes.fusion.sliced import insert_slice
from loopweave._passes.shrink_buffers import shrink_buffers

# The share of the two nests' work that fusing may add by computing values again.
COMPUTE_TOLERANCE = 0.3
# How many earlier loops of its block a loop is compared with, which bounds the pairs in a long program.
_REACH = 16
# After this many pairs have exhausted isl, the rest of the function gets only the quick test.
_MAX_ABANDONED = 3
_BETWEEN = "it needs a result of that loop, or something between them depends on that loop and is needed by this one"


def fuse_loops(function: Function, compute_tolerance: float = COMPUTE_TOLERANCE) -> None:
    if (op := untraced_memref(function)) is not None:
        remark(op, "no loops are fused in this function: this memref may be any of several buffers")
        return
    fuser = _Fuser(Builder(function), compute_tolerance)
    for block in function.body.blocks:
        fuser.fuse_in(block)
    for (first, second), reason in fuser.declined.items():
        if function.is_ancestor(first) and function.is_ancestor(second):
            remark(second, f"not fused with the loop at {place_of(first)}: {reason}")
    forward_stores(function)
    shrink_buffers(function)


def _work(op: Operation) -> float:
    inner = sum(_work(nested) for nested in ops_in(op))
    return 1 + inner * (typical_trips(*span_of(op)) if isinstance(op, ForOp) else 1)


class _Fuser:
    def __init__(self, builder: Builder, tolerance: float) -> None:
        self.b, self.tolerance = builder, tolerance
        self.declined: dict[tuple[ForOp, ForOp], str] = {}
        self._patience = _MAX_ABANDONED
        self._effects: dict[ForOp, Effects] = {}

    def effects(self, loop: ForOp) -> Effects:
        if loop not in self._effects:
            self._effects[loop] = effects_of(loop)
        return self._effects[loop]

    def fuse_in(self, block: Block) -> None:
        while any(self._try(first, second) for first, second in self._candidates(block)):
            pass
        for op in list(block.ops):
            for inner in blocks_in(op):
                self.fuse_in(inner)

    def _candidates(self, block: Block) -> Iterator[tuple[ForOp, ForOp]]:
        """Pairs from the last consumer back, so that a producer learns how little of it is needed."""
        loops = [op for op in block.ops if isinstance(op, ForOp)]
        for wants_conflict in (True, False):
            for position, second in reversed(list(enumerate(loops))):
                for first in reversed(loops[max(position - _REACH, 0) : position]):
                    early, late = self.effects(first), self.effects(second)
                    is_related = early.conflicts(late) if wants_conflict else early.touched & late.touched
                    if is_related and self.declined.get((first, second), _BETWEEN) == _BETWEEN:
                        yield first, second

    def _try(self, first: ForOp, second: ForOp) -> bool:
        placement = find_placement(first, second)
        if placement is None:
            self.declined[first, second] = _BETWEEN
            return False
        if are_aligned(first, self.effects(first), second, self.effects(second)):
            remark(second, f"fused with the loop at {place_of(first)}, which has the same range")
            placement.apply()
            merge(self.b, first, second)
            return True
        piece: Slice | str = GAVE_UP
        if self._patience:
            try:
                piece = self._best_slice(first, second)
            except TooComplex:
                self._patience -= 1
        if isinstance(piece, str):
            self.declined[first, second] = piece
            return False
        source, destination = piece.band[0], piece.chain[0]
        again = f", computing its values about {piece.growth():.3g} times" if piece.repeats else ""
        remark(source, f"fused into the loop at {place_of(destination)}, at depth {len(piece.chain)}{again}")
        placement.apply()
        insert_slice(self.b, piece)
        self._effects = {}
        self.declined = {pair: reason for pair, reason in self.declined.items() if destination not in pair}
        return True

    def _best_slice(self, first: ForOp, second: ForOp) -> Slice | str:
        """The slice that saves most loops, or why there is none. Of equals, the first into the second, deepest."""
        if any(krnl.UNROLL in op.attributes for loop in (first, second) for op in loop.walk()):
            return "a schedule unrolls one of them, and they differ in range or order"
        early, late = self.effects(first), self.effects(second)
        # Without saving a loop, moving a producer pays only by shrinking the temporary that it fills.
        feeds_temporary = any(map(is_allocation, early.written & late.touched))
        best: Slice | None = None
        reasons = []
        with bounded_space(first, second) as space:
            for source, destination in ((first, second), (second, first)):
                slicer = Slicer(space, source, destination, source is first)
                least = 0 if feeds_temporary and slicer.source_is_first else 1
                for depth in range(len(slicer.chain), 0, -1):
                    for piece in slicer.slices(depth):
                        extra = (piece.growth() - 1) * _work(first) / (_work(first) + _work(second))
                        if extra > self.tolerance:
                            slicer.obstacle = f"computing values again would add about {extra:.0%} to their work"
                        elif piece.loops_saved >= (least if best is None else best.loops_saved + 1):
                            best = piece
                        if best is not None and best.loops_saved == len(slicer.band):
                            return best
                reasons.append(slicer.obstacle)
        return best or reasons[0]
