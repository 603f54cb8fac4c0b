"""Loops that read numbers from strings and write them as strings, as C's library does. They are as in `kernels`."""

from __future__ import annotations

import math

import numpy as np

from loopweave._frontend.onnx.ops.text.kernels import Array, ends_of

MAX_CHARACTERS = 28
_ZERO, _PLUS, _MINUS, _POINT, _SPACE, _E = map(ord, "0+-. e")
_LOWER_CASE = 0x20
_INF, _NAN = tuple(map(ord, "inf")), tuple(map(ord, "nan"))
_SHOWN_INF, _SHOWN_NAN = tuple(map(ord, "INF")), tuple(map(ord, "NaN"))
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(309)])
_SIGNIFICANT = 8
# More digits than these do not fit an int64.
_FULL = 10**17


def _at(codes: Array, place: int, end: int) -> int:
    return int(codes[place]) if place < end else 0


def _is_digit(code: int) -> bool:
    return _ZERO <= code <= _ZERO + 9


def _after_sign(codes: Array, place: int, end: int) -> tuple[int, int]:
    code = _at(codes, place, end)
    return place + (code in (_PLUS, _MINUS)), -1 if code == _MINUS else 1


def _after_spaces(codes: Array, place: int, end: int) -> int:
    while _at(codes, place, end) == _SPACE or 9 <= _at(codes, place, end) <= 13:
        place += 1
    return place


def _integer_at(codes: Array, place: int, end: int) -> tuple[int, bool]:
    place, sign = _after_sign(codes, place, end)
    value, first = 0, place
    while _is_digit(_at(codes, place, end)):
        value, place = value * 10 + _at(codes, place, end) - _ZERO, place + 1
    return sign * value, place > first


def read_integers(spans: Array, codes: Array, values: Array, is_valid: Array) -> None:
    for i in range(len(spans)):
        start, end = ends_of(spans[i])
        values[i], is_valid[i] = _integer_at(codes, _after_spaces(codes, start, end), end)


def _spells(codes: Array, place: int, end: int, word: tuple[int, ...]) -> bool:
    return all(_at(codes, place + offset, end) | _LOWER_CASE == word[offset] for offset in range(len(word)))


def _scaled(value: float, exponent: int) -> float:
    for _ in range(2):
        step = min(abs(exponent), len(_POWERS) - 1)
        value = float(value * _POWERS[step] if exponent > 0 else value / _POWERS[step])
        exponent += -step if exponent > 0 else step
    return value


def read_floats(spans: Array, codes: Array, values: Array, is_valid: Array) -> None:
    for i in range(len(spans)):
        start, end = ends_of(spans[i])
        place, sign = _after_sign(codes, _after_spaces(codes, start, end), end)
        is_infinite, is_nan = _spells(codes, place, end, _INF), _spells(codes, place, end, _NAN)
        digits, exponent, count, is_fraction = 0, 0, 0, False
        while _is_digit(code := _at(codes, place, end)) or (code == _POINT and not is_fraction):
            if code == _POINT:
                is_fraction = True
            elif digits < _FULL:
                digits, exponent, count = digits * 10 + code - _ZERO, exponent - is_fraction, count + 1
            elif not is_fraction:
                exponent += 1
            place += 1
        if code | _LOWER_CASE == _E:
            exponent += _integer_at(codes, place + 1, end)[0]
        values[i] = sign * (math.inf if is_infinite else math.nan if is_nan else _scaled(float(digits), exponent))
        is_valid[i] = is_infinite or is_nan or count > 0


def _write_digits(line: Array, place: int, value: int, least: int) -> int:
    """`value` counts as unsigned."""
    rest, count, ten = np.int64(value).astype(np.uint64), 1, np.uint64(10)
    higher = rest // ten
    while higher or count < least:
        higher, count = higher // ten, count + 1
    for offset in range(count):
        line[place + count - 1 - offset] = _ZERO + int(rest % ten)
        rest //= ten
    return place + count


def _write(line: Array, place: int, word: tuple[int, ...]) -> int:
    for offset, code in enumerate(word):
        line[place + offset] = code
    return place + len(word)


def write_integers(values: Array, is_negative: Array, lines: Array, lengths: Array) -> None:
    for i in range(len(values)):
        value, place = int(values[i]), 0
        if is_negative[i]:
            value, place = -value, _write(lines[i], 0, (_MINUS,))
        lengths[i] = _write_digits(lines[i], place, value, 1)


def _write_decimal(line: Array, place: int, digits: int, decimals: int) -> int:
    while decimals > 0 and digits % 10 == 0:
        digits, decimals = digits // 10, decimals - 1
    unit = int(_POWERS[decimals])
    place = _write_digits(line, place, digits // unit, 1)
    return _write_digits(line, _write(line, place, (_POINT,)), digits % unit, decimals) if decimals else place


def _write_general(line: Array, place: int, value: float) -> int:
    """As %.8g."""
    exponent = math.floor(math.log10(value)) if value else 0
    digits = round(_scaled(value, _SIGNIFICANT - 1 - exponent))
    if value and not 10 ** (_SIGNIFICANT - 1) <= digits < 10**_SIGNIFICANT:
        exponent += 1 if digits >= 10**_SIGNIFICANT else -1
        digits = round(_scaled(value, _SIGNIFICANT - 1 - exponent))
    if -4 <= exponent < _SIGNIFICANT:
        return _write_decimal(line, place, digits, _SIGNIFICANT - 1 - exponent)
    place = _write_decimal(line, place, digits, _SIGNIFICANT - 1)
    return _write_digits(line, _write(line, place, (_E, _MINUS if exponent < 0 else _PLUS)), abs(exponent), 2)


def write_floats(values: Array, lines: Array, lengths: Array) -> None:
    for i in range(len(values)):
        value, line = float(values[i]), lines[i]
        place = _write(line, 0, (_MINUS,)) if math.copysign(1.0, value) < 0 else 0
        if math.isnan(value):
            lengths[i] = _write(line, 0, _SHOWN_NAN)
        elif math.isinf(value):
            lengths[i] = _write(line, place, _SHOWN_INF)
        else:
            lengths[i] = _write_general(line, place, abs(value))


def write_with_six_decimals(values: Array, lines: Array, lengths: Array) -> None:
    """As %f, for numbers below 2**63."""
    for i in range(len(values)):
        value, line = abs(float(values[i])), lines[i]
        place = _write(line, 0, (_MINUS,)) if math.copysign(1.0, values[i]) < 0 else 0
        millionths = round((value - math.floor(value)) * 1e6)
        place = _write_digits(line, place, math.floor(value) + millionths // 10**6, 1)
        lengths[i] = _write_digits(line, _write(line, place, (_POINT,)), millionths % 10**6, 6)
