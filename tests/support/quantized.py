"""Operands for quantised products."""

import numpy as np


def integers(dtype, *shape, limit=255):
    """Many of them are at the ends of the range, where a sum of two products would saturate."""
    info, generator = np.iinfo(dtype), np.random.default_rng(shape)
    low, high = max(info.min, -limit), min(info.max, limit)
    return np.where(
        generator.random(shape) < 0.5, generator.choice([low, high], shape), generator.integers(low, high + 1, shape)
    ).astype(dtype)
