"""The kernels that pick a token."""

from __future__ import annotations

from typing import Any

import numpy as np

# All the tokens that are less likely than this, beside the likeliest, could hardly ever be drawn.
_NEGLIGIBLE = 1e-12


def penalise(logits: Any, seen: Any, penalty: float) -> None:
    for token in seen:
        logits[token] = logits[token] / penalty if logits[token] > 0 else logits[token] * penalty


def likeliest(logits: Any) -> Any:
    return np.argmax(logits)


def _least_kept(weights: Any, count: int, mass: float) -> Any:
    """The greatest bound that `count` of the weights reach, or so many that they sum to `mass`.

    Floats that are not negative are in the order of their logarithms, so 32 halvings of that range tell any two apart.
    """
    low, high = _NEGLIGIBLE, 1.001
    for _ in range(32):
        middle, found, total = np.float32(np.sqrt(low * high)), 0, np.float32(0)
        for weight in weights:
            found += weight >= middle
            total += weight if weight >= middle else np.float32(0)
        if found >= count or total >= mass:
            low = float(middle)
        else:
            high = float(middle)
    return np.float32(low)


def sample(logits: Any, temperature: float, top_k: int, top_p: float, min_p: float, draw: float) -> Any:
    """The filters apply in turn, as in the transformers library. Tokens that tie with the last one kept are kept."""
    weights = np.exp((logits - logits.max()) / np.float32(max(temperature, 1e-30)))
    least = np.float32(_NEGLIGIBLE)
    if top_k < len(weights):
        least = _least_kept(weights, top_k, np.inf)
    if top_p < 1:
        least = max(
            least, _least_kept(weights, len(weights), max(top_p * np.where(weights >= least, weights, 0).sum(), 1))
        )
    kept = np.flatnonzero(weights >= max(least, np.float32(min_p)))
    total = 0.0
    for token in kept:
        total += float(weights[token])
    left = draw * total
    for token in kept:
        left -= float(weights[token])
        if left < 0:
            return token
    return np.argmax(logits)
