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
