"""Finds strings or numbers among constant keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._frontend.onnx.custom_nodes import call_kernel
from loopweave._frontend.onnx.ops.text.kernels import HASH_FACTOR, HASH_SHIFT, find_strings
from loopweave._frontend.onnx.structures.text import flat_spans, text_constant
from loopweave._frontend.onnx.values import Text
from loopweave._graph.build.opaque_ops import sort_keys
from loopweave._graph.build.primitives import reshape, take
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, apply, constant, full, where
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import INT32, INT64

_MAX_SLOTS_FOR_A_KEY = 16


def find(x: Tensor | Text, keys: Sequence[Any] | NDArray[Any]) -> Tensor:
    """The position of the first key that equals each element, or -1. NaN equals NaN."""
    if len(keys) == 0 or 0 in x.shape:
        return full(x.shape, -1, INT64)
    if isinstance(x, Text) != isinstance(keys[0], str):
        raise invalid(f"its input holds {'strings' if isinstance(x, Text) else 'numbers'}, but its keys do not")
    if isinstance(x, Text):
        return _find_strings(x, list(keys))
    if x.dtype.kind != "f":
        return _find_integers(x.cast(INT64), np.asarray(keys).astype(np.int64))
    known = value_of(sort_keys(constant(keys, x.dtype)))
    assert known is not None
    return _find_integers(sort_keys(x).cast(INT64), known.astype(np.int64))


def entries_at(table: Tensor | Text, positions: Tensor) -> Any:
    """-1 picks the last."""
    if isinstance(table, Text):
        return table.at(entries_at(table.spans, positions))
    return take(table, 0, where(positions < 0, positions + table.size, positions), trusted=True)


def _find_integers(x: Tensor, keys: NDArray[np.int64]) -> Tensor:
    ordered, firsts = np.unique(keys, return_index=True)
    least, most = int(ordered[0]), int(ordered[-1])
    if most - least < _MAX_SLOTS_FOR_A_KEY * len(keys):
        table = np.full(most - least + 2, -1, np.int32)
        table[ordered - least] = firsts
        places = where((x >= least) & (x <= most), x - least, len(table) - 1)
        return take(constant(table), 0, places, trusted=True).cast(INT64)
    place = count_not_above(x, ordered[1:])
    key, position = (take(constant(each, INT64), 0, place, trusted=True) for each in (ordered, firsts))
    return where(key.equals(x), position, -1)


def count_not_above(x: Tensor, ordered: NDArray[Any]) -> Tensor:
    """A binary search in the same steps for every element."""
    count, bits = full(x.shape, 0, INT64), len(ordered).bit_length()
    padded = constant(np.pad(ordered, (0, 2**bits - len(ordered)), constant_values=np.iinfo(x.dtype).max), x.dtype)
    for step in (2**bit for bit in reversed(range(bits))):
        count = where(take(padded, 0, count + (step - 1), trusted=True) <= x, count + step, count)
    return apply("min", count, len(ordered))


def _hash(key: str) -> int:
    """As `find_strings` has it."""
    mixed = 0
    for character in key:
        mixed = (mixed + ord(character) + 1) * HASH_FACTOR % 2**64
    return mixed >> HASH_SHIFT


def _find_strings(x: Text, keys: list[str]) -> Tensor:
    slots = [-1] * 2 ** (2 * len(keys)).bit_length()
    for key, position in dict(zip(reversed(keys), reversed(range(len(keys))))).items():
        slot = _hash(key) % len(slots)
        while slots[slot] >= 0:
            slot = (slot + 1) % len(slots)
        slots[slot] = position
    spans, known = flat_spans(x), text_constant(keys)
    operands = [spans, x.codes, known.spans, known.codes, constant(slots, INT32)]
    return reshape(call_kernel(find_strings, operands, [(spans.shape, INT64)])[0], x.shape)
