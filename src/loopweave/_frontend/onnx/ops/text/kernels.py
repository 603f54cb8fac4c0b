"""Loops over the characters of strings. Each takes flat spans and code points, and then its results, which hold zeros.

They never run in the interpreter: integers wrap at 64 bits here.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from loopweave._runtime.boundary.kinds import LENGTH_BITS

Array: TypeAlias = Any
HASH_FACTOR = 0x2545F4914F6CDD1D
HASH_SHIFT = 32
_SPACE = ord(" ")


def ends_of(span: int) -> tuple[int, int]:
    start = int(span) >> LENGTH_BITS
    return start, start + (int(span) & (1 << LENGTH_BITS) - 1)


def span_of(start: int, end: int) -> int:
    return (start << LENGTH_BITS) + end - start


def _matches(codes: Array, start: int, others: Array, other_start: int, count: int) -> bool:
    for offset in range(count):  # noqa: SIM110  This stops at the first difference.
        if codes[start + offset] != others[other_start + offset]:
            return False
    return True


def _are_equal(span: int, codes: Array, other: int, others: Array) -> bool:
    (start, end), (other_start, other_end) = ends_of(span), ends_of(other)
    return end - start == other_end - other_start and _matches(codes, start, others, other_start, end - start)


def compare_strings(spans: Array, codes: Array, other_spans: Array, others: Array, equal: Array) -> None:
    for i in range(len(spans)):
        equal[i] = _are_equal(spans[i], codes, other_spans[i], others)


def find_strings(spans: Array, codes: Array, keys: Array, key_codes: Array, slots: Array, found: Array) -> None:
    """`slots` is a hash table with linear probing, of positions among the keys. A free slot holds -1."""
    mask = len(slots) - 1
    for i in range(len(spans)):
        start, end = ends_of(spans[i])
        mixed = 0
        for place in range(start, end):
            mixed = (mixed + int(codes[place]) + 1) * HASH_FACTOR
        slot = (mixed >> HASH_SHIFT) & mask
        while slots[slot] >= 0 and not _are_equal(spans[i], codes, keys[slots[slot]], key_codes):
            slot = (slot + 1) & mask
        found[i] = slots[slot]


def copy_strings(spans: Array, codes: Array, joined: Array) -> None:
    used = 0
    for i in range(len(spans)):
        start, end = ends_of(spans[i])
        for offset in range(end - start):
            joined[used + offset] = codes[start + offset]
        used += end - start


def _emit(pieces: Array, count: int, start: int, end: int) -> int:
    """A cutter runs twice. The first time it has no room for the pieces, and only counts them."""
    if count < len(pieces):
        pieces[count] = span_of(start, end)
    return count + 1


def cut_at_delimiter(spans: Array, codes: Array, delimiter: Array, most: Array, pieces: Array, totals: Array) -> None:
    count, width = 0, len(delimiter)
    for i in range(len(spans)):
        start, end = ends_of(spans[i])
        if start < end:
            place, cuts = start, 0
            while place + width <= end and cuts < most[0]:
                if _matches(codes, place, delimiter, 0, width):
                    count = _emit(pieces, count, start, place)
                    start, place, cuts = place + width, place + width, cuts + 1
                else:
                    place += 1
            count = _emit(pieces, count, start, end)
        totals[i] = count


def cut_at_spaces(spans: Array, codes: Array, most: Array, pieces: Array, totals: Array) -> None:
    count = 0
    for i in range(len(spans)):
        place, end = ends_of(spans[i])
        while place < end and codes[end - 1] == _SPACE:
            end -= 1
        cuts = 0
        while place < end:
            while codes[place] == _SPACE:
                place += 1
            start = place
            while place < end and (codes[place] != _SPACE or cuts >= most[0]):
                place += 1
            count, cuts = _emit(pieces, count, start, place), cuts + 1
        totals[i] = count


def _longest_match(classes: Array, steps: Array, starts: Array, first: int, place: int, end: int) -> int:
    """Where the longest match from `place` ends, or -1. The tables are those of an `Automaton`."""
    outside, found = steps.shape[1] - 1, -1
    state = int(starts[classes[place - 1] if place > first else outside])
    while state:
        step = int(steps[state, classes[place] if place < end else outside])
        if step & 1:
            found = place
        state, place = step >> 1, place + 1
    return found


def match_whole(spans: Array, classes: Array, steps: Array, starts: Array, matches: Array) -> None:
    for i in range(len(spans)):
        start, end = ends_of(spans[i])
        matches[i] = _longest_match(classes, steps, starts, start, start, end) == end


def cut_out_matches(
    spans: Array, classes: Array, steps: Array, starts: Array, least: Array, pieces: Array, totals: Array
) -> None:
    count = 0
    for i in range(len(spans)):
        first, end = ends_of(spans[i])
        place = first
        while place < end:
            stop = _longest_match(classes, steps, starts, first, place, end)
            if stop - place >= least[0]:
                count, place = _emit(pieces, count, place, stop), stop
            else:
                place += 1
        totals[i] = count


def cut_at_matches(
    spans: Array, classes: Array, steps: Array, starts: Array, least: Array, pieces: Array, totals: Array
) -> None:
    """As in ONNX Runtime, an empty match also takes the character after it."""
    count = 0
    for i in range(len(spans)):
        first, end = ends_of(spans[i])
        start = place = first
        while place < end:
            stop = _longest_match(classes, steps, starts, first, place, end)
            if stop < 0:
                place += 1
                continue
            if place - start >= least[0]:
                count = _emit(pieces, count, start, place)
            start = place = max(stop, place + 1)
        if end - start >= least[0]:
            count = _emit(pieces, count, start, end)
        totals[i] = count


def cut_into_characters(spans: Array, pieces: Array, totals: Array) -> None:
    count = 0
    for i in range(len(spans)):
        start, end = ends_of(spans[i])
        for place in range(start, end):
            count = _emit(pieces, count, place, place + 1)
        totals[i] = count
