"""`--affine-loop-fusion`: fuses nests that share data, and removes or shrinks the buffers between them.

Producers go into their consumers first, and then siblings that read the same buffer are joined. Loops
over the same range are merged where subscripts alone prove that safe, which covers the kernels of
real models at little cost. Otherwise one nest is sliced into the other, as isl allows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from xdsl.dialects.affine import ForOp
from xdsl.ir import Block, Operation

from loopweave._analysis.affine.independence import is_marked_parallel
from loopweave._analysis.affine.polyhedra import GAVE_UP, TooComplex, bounded_space
from loopweave._analysis.affine.sharing import can_share_out
from loopweave._analysis.affine.slices import Slice, Slicer
from loopweave._analysis.effects import ALLOCATIONS, Effects, effects_of, is_allocation, is_pure, untraced_memref
from loopweave._ir.build.builder import Builder
from loopweave._ir.diagnostics import place_of, remark
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import span_of, typical_trips
from loopweave._ir.nesting import Function, blocks_in, ops_in, walk
from loopweave._passes.fusion.aligned import are_aligned, merge
from loopweave._passes.fusion.forward_stores import forward_stores
from loopweave._passes.fusion.placement import find_placement
from loopweave._passes.fusion.shrink_buffers import shrink_buffers
from loopweave._passes.fusion.sliced import insert_slice

# The share of the two nests' work that fusing may add by computing values again.
COMPUTE_TOLERANCE = 0.3
# How many earlier loops of its block a loop is compared with, which bounds the pairs in a long program.
_REACH = 16
# Slicing looks at the whole of both loops, so its cost would grow with the square of a chain's length.
MAX_SLICED_NESTS = 64
# After this many pairs have exhausted isl, the rest of the function gets only the quick test.
_MAX_ABANDONED = 3
_BETWEEN = "it needs a result of that loop, or something between them depends on that loop and is needed by this one"


def fuse_loops(function: Function, compute_tolerance: float = COMPUTE_TOLERANCE, *, is_cautious: bool = False) -> None:
    """If it `is_cautious`, it merges only loops over the same range, and never a parallel with a serial one."""
    if (op := untraced_memref(function)) is not None:
        remark(op, "no loops are fused in this function: this memref may be any of several buffers")
        return
    fuser = _Fuser(Builder(function), compute_tolerance, is_cautious)
    for block in function.body.blocks:
        fuser.fuse_in(block)
    # A function that an automatic schedule made has no lines of its own to remark on.
    for second, reasons in fuser.declined.items() if krnl.SCHEDULED not in function.attributes else ():
        for first, reason in reasons.items():
            if function.is_ancestor(first) and function.is_ancestor(second):
                remark(second, f"not fused with the loop at {place_of(first)}: {reason}")
    forward_stores(function)
    shrink_buffers(function)


def _work(op: Operation) -> float:
    inner = sum(_work(nested) for nested in ops_in(op))
    return 1 + inner * (typical_trips(*span_of(op)) if isinstance(op, ForOp) else 1)


def _is_quiet(op: Operation) -> bool:
    return is_pure(op) or op.name in ALLOCATIONS


class _Fuser:
    def __init__(self, builder: Builder, tolerance: float, is_cautious: bool) -> None:
        self.b, self.tolerance, self.is_cautious = builder, tolerance, is_cautious
        self._can_share_out: dict[ForOp, bool] = {}
        self.declined: dict[ForOp, dict[ForOp, str]] = defaultdict(dict)
        """For each loop, why each earlier one stays apart from it."""
        self._patience = _MAX_ABANDONED
        self._effects: dict[ForOp, Effects] = {}
        self._nests: dict[ForOp, int] = defaultdict(lambda: 1)
        """How many nests each loop was made of."""
        self._quiet: tuple[ForOp, Operation] | None = None
        """The loop that grew last, and the start of the ops before it that have no effects."""

    def effects(self, loop: ForOp) -> Effects:
        if loop not in self._effects:
            self._effects[loop] = effects_of(loop)
        return self._effects[loop]

    def fuse_in(self, block: Block) -> None:
        if len(loops := [op for op in block.ops if isinstance(op, ForOp)]) > 1:
            if all(map(is_marked_parallel, loops)):
                # A kernel's nests are joined first, so that they are sliced as one.
                self._sweep(loops, self._conflict, may_slice=False)
            while self._sweep(loops, self._conflict) or self._sweep(loops, self._share):
                pass
        for op in list(block.ops):
            for inner in blocks_in(op):
                self.fuse_in(inner)

    def _conflict(self, first: ForOp, second: ForOp) -> bool:
        return bool(self.effects(first).conflicts(self.effects(second)))

    def _share(self, first: ForOp, second: ForOp) -> bool:
        return bool(self.effects(first).shared_with(self.effects(second)))

    def _sweep(self, loops: list[ForOp], related: Callable[[ForOp, ForOp], bool], may_slice: bool = True) -> bool:
        """From the last consumer back, so that a producer learns how little of it is needed. It updates `loops`."""
        count, late = len(loops), len(loops) - 1
        while late > 0:
            second = loops[late]
            for early in reversed(range(max(late - _REACH, 0), late)):
                first = loops[early]
                is_open = self.declined[second].get(first, _BETWEEN) == _BETWEEN
                if is_open and related(first, second) and (fused := self._try(first, second, may_slice)):
                    joined, behind = fused
                    between = loops[early + 1 : late]
                    loops[early : late + 1] = [
                        *(loop for loop in between if loop not in behind),
                        joined,
                        *(loop for loop in between if loop in behind),
                    ]
                    # The loops that follow may now fuse with it.
                    for following in loops[early : late + _REACH]:
                        self.declined[following].pop(joined, None)
                    break
            late -= 1
        return len(loops) < count

    def _try(self, first: ForOp, second: ForOp, may_slice: bool) -> tuple[ForOp, list[Operation]] | None:
        """The fused loop, and the ops that had to move behind it."""
        is_aligned = are_aligned(first, self.effects(first), second, self.effects(second))
        if not is_aligned and (not may_slice or self.is_cautious):
            return None
        if self.is_cautious and not self._are_alike(first, second):
            self.declined[second][first] = "only one of them could run on threads or in lanes"
            return None
        quiet_from = self._quiet[1] if self._quiet is not None and self._quiet[0] is second else None
        if (placement := find_placement(first, second, self.effects(second), quiet_from)) is None:
            self.declined[second][first] = _BETWEEN
            return None
        piece = None if is_aligned else self._slice_within_limits(first, second)
        if isinstance(piece, str):
            self.declined[second][first] = piece
            return None
        nests, start = self._nests[first] + self._nests[second], quiet_from or second
        while start.prev_op is not None and _is_quiet(start.prev_op):
            start = start.prev_op
        is_quiet = start is not second and not any(map(_is_quiet, placement.behind))
        placement.apply()
        joined = self._merge(first, second) if piece is None else self._insert(piece)
        self._nests[joined], self._quiet = nests, (joined, start) if is_quiet else None
        self.declined.pop(joined, None)
        return joined, placement.behind

    def _are_alike(self, *loops: ForOp) -> bool:
        if krnl.SCHEDULED in self.b.function.attributes:
            return True
        for loop in loops:
            if loop not in self._can_share_out:
                self._can_share_out[loop] = is_marked_parallel(loop) or can_share_out(loop)
        return len({self._can_share_out[loop] for loop in loops}) == 1

    def _merge(self, first: ForOp, second: ForOp) -> ForOp:
        remark(second, f"fused with the loop at {place_of(first)}, which has the same range")
        effects = self._effects.pop(second)
        joined, moved = merge(self.b, first, second)
        for op in moved:
            effects.absorb(effects_of(op), joined)
        self._effects[joined] = effects
        return joined

    def _insert(self, piece: Slice) -> ForOp:
        source, destination = piece.band[0], piece.chain[0]
        again = f", computing its values about {piece.growth():.3g} times" if piece.repeats else ""
        remark(source, f"fused into the loop at {place_of(destination)}, at depth {len(piece.chain)}{again}")
        insert_slice(self.b, piece)
        del self._effects[destination]
        return destination

    def _slice_within_limits(self, first: ForOp, second: ForOp) -> Slice | str:
        if self._nests[first] + self._nests[second] > MAX_SLICED_NESTS:
            return f"together they were more than {MAX_SLICED_NESTS} nests, and they differ in range or order"
        if self._patience:
            try:
                return self._best_slice(first, second)
            except TooComplex:
                self._patience -= 1
        return GAVE_UP

    def _best_slice(self, first: ForOp, second: ForOp) -> Slice | str:
        """The slice that saves most loops, or why there is none. Of equals, the first into the second, deepest."""
        is_tiled = any(krnl.UNROLL in op.attributes for loop in (first, second) for op in walk(loop))
        if is_tiled and not (is_marked_parallel(first) and is_marked_parallel(second)):
            return "a schedule unrolls one of them, and they differ in range or order"
        # Tasks with register tiles keep their order: the producer joins the consumer, one level at a time.
        moves = [(first, second)] if is_tiled else [(first, second), (second, first)]
        early, late = self.effects(first), self.effects(second)
        # Without saving a loop, moving a producer pays only by shrinking the temporary that it fills.
        feeds_temporary = any(map(is_allocation, filter(late.touches, early.written)))
        best: Slice | None = None
        reasons = []
        with bounded_space(first, second) as space:
            for source, destination in moves:
                slicer = Slicer(space, source, destination, source is first, early.shared_with(late))
                least = 0 if feeds_temporary and slicer.source_is_first else 1
                deepest = min(len(slicer.chain), 1) if is_tiled else len(slicer.chain)
                for depth in range(deepest, 0, -1):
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
