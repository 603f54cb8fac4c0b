"""Functions of the library that are written in the Python that kernels are. They are compiled, and never run."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

_MAX_INSERTION_SORT = 32
# Lanczos's approximation for g = 7.
_LANCZOS = (676.5203681218851, -1259.1392167224028, 771.3234287776531, -176.6150291621406, 12.507343278686905,
            -0.13857109526572012, 9.984369578019572e-06, 1.5056327351493116e-07)  # fmt: skip


def modular_power(base: int, exponent: int, modulus: int) -> int:
    if modulus == 0 or exponent < 0:
        raise ValueError("pow() needs a modulus that is not 0, and here an exponent that is not negative")
    result, base = 1 % modulus, base % modulus
    while exponent > 0:
        if exponent & 1:
            result = _modular_product(result, base, modulus)
        base, exponent = _modular_product(base, base, modulus), exponent >> 1
    return result


def _modular_product(x: int, y: int, modulus: int) -> int:
    if abs(modulus) <= 2**31:
        return x * y % modulus
    if abs(modulus) > 2**62:
        raise OverflowError("the modulus of pow() is too large")
    total, count = 0, abs(y)
    while count > 0:
        if count & 1:
            total = (total + x) % modulus
        x, count = (x + x) % modulus, count >> 1
    return total if y >= 0 else -total % modulus


def isqrt(n: int) -> int:
    root = int(math.sqrt(n))
    return root - 1 if root * root > n else root


def factorial(n: int) -> int:
    if n < 0:
        raise ValueError("factorial() is not defined for negative values")
    if n > 20:
        raise OverflowError("this factorial does not fit in 64 bits")
    return math.prod(factor for factor in range(2, n + 1))


def comb(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("the arguments of comb() must not be negative")
    result = 1 if k <= n else 0
    for step in range(1, min(k, n - k) + 1):
        common = math.gcd(result, step)
        result = result // common * ((n - step + 1) // (step // common))
    return result


def ldexp(x: float, exponent: int) -> float:
    limited = min(max(exponent, -2200), 2200)
    third = limited // 3
    result = x * math.exp2(third) * math.exp2(third) * math.exp2(limited - 2 * third)
    if math.isinf(result) and math.isfinite(x):
        raise OverflowError("math range error")
    return result


def modf(x: float) -> tuple[float, float]:
    whole = float(np.trunc(x))
    return math.copysign(0.0 if math.isinf(x) else x - whole, x), whole


def erfc(x: float) -> float:
    """Where `1 - erf(x)` would cancel, it is a continued fraction."""
    if not x > 2:
        return 1 - math.erf(x)
    tail = size = min(x, 28.0)
    for term in range(80, 0, -1):
        tail = size + term / 2 / tail
    return math.exp(-size * size) / (math.sqrt(math.pi) * tail)


def _sine_of_half_turns(x: float) -> float:
    nearest = np.rint(x)
    return math.sin(math.pi * (x - nearest)) * (1.0 if nearest % 2 == 0 else -1.0)


def lgamma(x: float) -> float:
    if not math.isfinite(x):
        return abs(x)
    if x <= 0 and x == np.floor(x):
        raise ValueError("math domain error")
    if x == 1 or x == 2:
        return 0.0
    y, series = 1 - x if x < 0.5 else x, 0.9999999999998099
    for number, coefficient in enumerate(_LANCZOS):
        series += coefficient / (y + number)
    result = math.log(math.sqrt(math.tau) * series) + (y - 0.5) * math.log(y + 6.5) - (y + 6.5)
    return math.log(math.pi / abs(_sine_of_half_turns(x))) - result if x < 0.5 else result


def gamma(x: float) -> float:
    if 1 <= x <= 171 and x == np.floor(x):
        return math.prod(float(factor) for factor in range(2, int(x))) * 1.0
    if x == -math.inf:
        raise ValueError("math domain error")
    size = math.exp(lgamma(x))
    return math.copysign(size, _sine_of_half_turns(x)) if x < 0 else size


def are_close(x: float, y: float, relative: float, absolute: float) -> bool:
    if relative < 0 or absolute < 0:
        raise ValueError("tolerances must be non-negative")
    return x == y or (math.isfinite(x - y) and abs(x - y) <= max(relative * max(abs(x), abs(y)), absolute))


def is_near(x: Any, y: Any, relative: Any, absolute: Any) -> Any:
    return (abs(x - y * 1.0) <= absolute + relative * abs(y * 1.0)) & np.isfinite(y) | (x == y)


def without_specials(x: Any, nan: Any, high: Any, low: Any) -> Any:
    return np.where(np.isnan(x), nan, np.where(x == np.inf, high, np.where(x == -np.inf, low, x)))


def sinc(x: Any) -> Any:
    angle = np.pi * np.where(x == 0, 1e-20, x)
    return np.sin(angle) / angle


def _precedes(x: Any, y: Any) -> Any:
    """NaN comes last."""
    return x < y or (y != y and x == x)


def sort_rows(array: Any) -> None:
    if array.ndim == 1:
        _sort(array)
    else:
        for row in array:
            sort_rows(row)


def _sort(items: Any) -> None:
    """Shell's method, with gaps that shrink by 2.2. It needs no memory, and is insertion sort for a few items."""
    gap = len(items) if len(items) > _MAX_INSERTION_SORT else 2
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for end in range(gap, len(items)):
            item, place = items[end], end
            while place >= gap and _precedes(item, items[place - gap]):
                items[place] = items[place - gap]
                place -= gap
            items[place] = item


def argsort(keys: Any) -> Any:
    """A stable merge sort."""
    count, width = len(keys), 1
    order, merged = np.arange(count), np.empty(count, np.int64)
    while width < count:
        start = 0
        while start < count:
            middle, end = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            for place in range(start, end):
                if left < middle and (right >= end or not _precedes(keys[order[right]], keys[order[left]])):
                    merged[place], left = order[left], left + 1
                else:
                    merged[place], right = order[right], right + 1
            start = end
        order[:], width = merged, 2 * width
    return order


def median(items: Any) -> Any:
    """It may reorder them."""
    _sort(items)
    middle = items[max(len(items) - 1, 0) // 2 : len(items) // 2 + 1].mean()
    return middle * np.nan if len(items) > 0 and items[-1] != items[-1] else middle


def unique(items: Any) -> Any:
    """It may reorder them."""
    _sort(items)
    count = min(len(items), 1)
    for item in items[1:]:
        if _precedes(items[count - 1], item):
            items[count] = item
            count += 1
    return items[:count]


def bisect(table: Any, value: Any, side: str) -> int:
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        if _precedes(table[middle], value) if side == "left" else not _precedes(value, table[middle]):
            low = middle + 1
        else:
            high = middle
    return low


def interpolate(x: Any, known: Any, values: Any) -> Any:
    if len(known) == 0 or len(known) != len(values):
        raise ValueError("np.interp needs as many values as points, and at least one")
    place = bisect(known, x, "right") - 1
    if x != x:
        return x
    if place < 0 or place == len(known) - 1 or known[place] == x:
        return values[max(place, 0)]
    return (values[place + 1] - values[place]) / (known[place + 1] - known[place]) * (x - known[place]) + values[place]


def bincount(items: Any, weights: Any, length: int) -> Any:
    if length < 0 or (len(items) > 0 and items.min() < 0) or (weights is not None and len(weights) != len(items)):
        raise ValueError("np.bincount needs numbers that are not negative, and a weight for each if any")
    counts = np.zeros(
        max(length, int(items.max()) + 1 if len(items) > 0 else 0), np.int64 if weights is None else float
    )
    for number, item in enumerate(items):
        counts[int(item)] += 1 if weights is None else weights[number]
    return counts


def even_edges(items: Any, bins: int, limits: Any) -> Any:
    if limits is not None:
        low, high = limits
    elif len(items) == 0:
        low, high = 0, 1
    else:
        low, high = items.min(), items.max()
    if bins < 1 or not (low <= high and np.isfinite(low) and np.isfinite(high)):
        raise ValueError("np.histogram needs at least one bin, and a finite range")
    margin = 0.5 if low == high else 0.0
    kind = np.result_type(items, low * 1.0, high * 1.0)
    return np.linspace(low - margin, high + margin, bins + 1, dtype=kind)


def histogram(items: Any, edges: Any, weights: Any, are_even: bool) -> Any:
    bins = len(edges) - 1
    if (edges[:-1] > edges[1:]).any() or (weights is not None and len(weights) != len(items)):
        raise ValueError("np.histogram needs edges that increase, and a weight for each number if any")
    counts = np.zeros(bins, np.int64 if weights is None else weights.dtype)
    for number, item in enumerate(items):
        if edges[0] <= item <= edges[-1]:
            if are_even:
                place = min(int((item - edges[0]) / (edges[-1] - edges[0]) * bins), bins - 1)
                place += int(item >= edges[place + 1]) - int(item < edges[place])
            else:
                place = bisect(edges, item, "right") - 1
            counts[min(place, bins - 1)] += 1 if weights is None else weights[number]
    return counts, edges


def convolve(signal: Any, weights: Any, mode: str) -> Any:
    n, m = len(signal), len(weights)
    if n == 0 or m == 0:
        raise ValueError("the arrays to convolve must not be empty")
    skipped = 0 if mode == "full" else (min(n, m) - 1) // 2 if mode == "same" else min(n, m) - 1
    count = n + m - 1 if mode == "full" else max(n, m) if mode == "same" else max(n, m) - skipped
    result = np.zeros(count, np.result_type(signal, weights))
    for k in range(m):
        for i in range(max(k - skipped, 0), min(count, n + k - skipped)):
            result[i] += signal[i + skipped - k] * weights[k]
    return result


def correlate(signal: Any, weights: Any, mode: str) -> Any:
    return convolve(signal, weights[::-1], mode)


def cross(x: Any, y: Any) -> Any:
    if len(x) != 3 or len(y) != 3:
        raise ValueError("np.cross needs two vectors of 3 elements")
    return np.array((x[1] * y[2] - x[2] * y[1], x[2] * y[0] - x[0] * y[2], x[0] * y[1] - x[1] * y[0]))


def array_equal(x: Any, y: Any) -> bool:
    return x.shape == y.shape and bool((x == y).all())
