"""Replaces a nest with a slice of it inside another."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.affine import ForOp

from loopweave._analysis.affine.slices import Slice
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.indexing import step_of, trip_count
from loopweave._support.symbolic import Dim


def insert_slice(b: Builder, piece: Slice) -> None:
    """Assumes that the two nests are neighbours."""
    body = piece.chain[-1].body.block
    place = body.first_op if piece.source_is_first else body.last_op
    assert place is not None
    b.move_before(place)
    b.location = piece.band[0].location
    _SliceCopier(b, piece).copy(piece.band[0])
    erase(piece.band[0])


class _SliceCopier(Copier):
    def __init__(self, builder: Builder, piece: Slice) -> None:
        super().__init__(builder)
        self._bounds = dict(zip(piece.band, piece.bounds))

    def bounds_of(self, loop: ForOp) -> Sequence[list[Dim]]:
        return self._bounds.get(loop) or super().bounds_of(loop)

    def copy_loop(self, loop: ForOp) -> None:
        lowers, uppers = self._bounds.get(loop, ([], []))
        if len(lowers) == 1 and trip_count(lowers, uppers, step_of(loop)) == 1:
            self.indices[loop.body.block.args[0]] = self.index(lowers[0])
            self.copy_body(loop.body.block)
        else:
            super().copy_loop(loop)
