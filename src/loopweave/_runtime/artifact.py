"""Everything that a compiled model consists of."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.platform.linux import zeroed_pages
from loopweave._runtime.signature import Signature

Placements: TypeAlias = dict[str, dict[str, int]]
"""Where constants lie in a segment of weights: by a key of their contents, and then of their layout, an offset."""
_TABLE_PIECE = 64 << 10


@dataclass(frozen=True)
class Artifact:
    signature: Signature
    objects: tuple[bytes, ...]
    weights: NDArray[np.uint8]
    """Its own segment. The code of a variant also reads those that it was compiled to share."""
    placements: Placements = field(default_factory=dict)
    tables: tuple[tuple[int, int], ...] = ()
    """The ranges of the weights, in order, of which a run reads only a few rows. Only a fresh compile knows them."""
    library: bytes = b""
    """The objects, if they were linked for the cache. They can then be loaded without LLVM."""

    def weight_pieces(self) -> list[memoryview]:
        """The system maps a file in units as large as its writes, and a row of a table needs only a small one."""
        cuts = [cut for start, end in self.tables for cut in (*range(start, end, _TABLE_PIECE), end)]
        return [self.weights.data[start:end] for start, end in itertools.pairwise([0, *cuts, self.weights.size])]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.signature.to_json(), self.objects, self.weights, self.placements, self.tables)


def _unpickled(signature: Any, objects: tuple[bytes, ...], weights: NDArray[np.uint8], *rest: Any) -> Artifact:
    (aligned := zeroed_pages(weights.size))[:] = weights
    return Artifact(Signature.from_json(signature), objects, aligned, *rest)
