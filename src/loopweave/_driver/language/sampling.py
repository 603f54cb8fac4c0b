"""Picks the next token from its logits. The loops over the vocabulary are kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._driver.kernels.kernel import kernel
from loopweave._driver.language import sampling_loops
from loopweave._support.errors import InputError, whole_number


@functools.cache
def _compiled(name: str, cache: bool) -> Any:
    return kernel(getattr(sampling_loops, name), threads=1, cache=cache)


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float

    def __post_init__(self) -> None:
        whole_number(self.top_k, "top_k", 0, 2**62)
        limits = {"temperature": math.inf, "top_p": 1, "min_p": 1, "repetition_penalty": math.inf}
        for name, most in limits.items():
            value = getattr(self, name)
            if not isinstance(value, int | float | np.number) or not 0 <= value <= most or math.isinf(value):
                raise InputError(f"{name} must be a number from 0 {'on' if most > 1 else 'to 1'}, not {value!r}")
        if self.repetition_penalty == 0:
            raise InputError("repetition_penalty must be positive; 1 leaves the logits as they are")

    def pick(self, logits: NDArray[np.float32], seen: Sequence[int], draw: float, cache: bool) -> int:
        """`draw` is uniform from 0 to 1. It may change `logits`."""
        if self.repetition_penalty != 1:
            _compiled("penalise", cache)(logits, np.fromiter(set(seen), np.int64), float(self.repetition_penalty))
        if self.temperature == 0:
            return int(_compiled("likeliest", cache)(logits))
        settings = float(self.temperature), int(self.top_k) or len(logits), float(self.top_p), float(self.min_p)
        return int(_compiled("sample", cache)(logits, *settings, draw))
