"""Everything that a compiled model consists of."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from loopweave._support.signature import Signature


@dataclass(frozen=True)
class Artifact:
    signature: Signature
    objects: tuple[bytes, ...]
    weights: NDArray[np.uint8]
    tables: tuple[tuple[int, int], ...] = ()
    """The ranges of the weights, in order, of which a run reads only a few rows. Only a fresh compile knows them."""
