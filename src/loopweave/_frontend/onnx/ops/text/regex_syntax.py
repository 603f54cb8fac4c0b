"""Reads a regular expression in the syntax of RE2, which ONNX prescribes."""

from __future__ import annotations

import functools
import re
import sys
import unicodedata
from dataclasses import dataclass
from typing import TypeAlias

from loopweave._graph.build.scope import invalid

Ranges: TypeAlias = tuple[tuple[int, int], ...]
"""Code points, each pair from its first up to but without its second."""
END = sys.maxunicode + 1
MAX_REPEATS = 1000
_MAX_DEPTH = 100


@dataclass(frozen=True)
class Characters:
    ranges: Ranges


@dataclass(frozen=True)
class Anchor:
    """One of A and z for the text, ^ and $ for a line, and b and B for a word."""

    kind: str


@dataclass(frozen=True)
class Series:
    parts: tuple[Pattern, ...]


@dataclass(frozen=True)
class Either:
    parts: tuple[Pattern, ...]


@dataclass(frozen=True)
class Repeat:
    part: Pattern
    least: int
    most: int | None


Pattern: TypeAlias = Characters | Anchor | Series | Either | Repeat


def _spans(pairs: str) -> Ranges:
    return tuple((ord(first), ord(last) + 1) for first, last in zip(pairs[::2], pairs[1::2]))


WORD, NEWLINE = _spans("09AZ__az"), _spans("\n\n")
_PERL = {"d": _spans("09"), "w": WORD, "s": _spans("\t\n\f\r  ")}
_POSIX = {
    "alnum": "09AZaz", "alpha": "AZaz", "ascii": "\0\x7f", "blank": "\t\t  ", "cntrl": "\0\x1f\x7f\x7f", "digit": "09",
    "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ", "upper": "AZ",
    "word": "09AZ__az", "xdigit": "09AFaf",
}  # fmt: skip
_CONTROLS = dict(zip("aftnrv", "\a\f\t\n\r\v"))
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


def _complement(ranges: Ranges) -> Ranges:
    gaps, reached = [], 0
    for start, end in (*sorted(ranges), (END, END)):
        if start > reached:
            gaps.append((reached, start))
        reached = max(reached, end)
    return tuple(gaps)


@functools.cache
def _category(name: str) -> Ranges:
    members = (
        code for code in range(END) if (own := unicodedata.category(chr(code))) != "Cn" and name in (own, own[0])
    )
    return _complement(_complement(tuple((code, code + 1) for code in members)))


@functools.cache
def _case_groups() -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for character in map(chr, range(END)):
        if character.lower() != character.upper():
            folded = next(form for form in (character.casefold(), character.lower(), character) if len(form) == 1)
            groups.setdefault(folded, []).append(ord(character))
    return list(groups.values())


def _in_any_case(ranges: Ranges) -> Ranges:
    groups = (group for group in _case_groups() if any(low <= code < high for code in group for low, high in ranges))
    return (*ranges, *((code, code + 1) for group in groups for code in group))


def parse_regex(text: str) -> Pattern:
    reader = _Reader(text)
    pattern = reader.alternatives("", 0)
    if reader.place < len(text):
        raise reader.error("a parenthesis is not opened")
    return pattern


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.place = text, 0

    def error(self, problem: str) -> Exception:
        return invalid(f"in the regular expression {self.text!r}, at {self.place}: {problem}")

    def take(self, expression: str) -> re.Match[str] | None:
        if found := re.compile(expression, re.DOTALL | re.ASCII).match(self.text, self.place):
            self.place = found.end()
        return found

    def alternatives(self, flags: str, depth: int) -> Pattern:
        if depth > _MAX_DEPTH:
            raise self.error(f"groups are nested more than {_MAX_DEPTH} deep")
        options: list[list[Pattern]] = [[]]
        while not self.take(r"(?=\))|\Z"):
            if self.take(r"\|"):
                options.append([])
            elif found := self.take(r"\(\?([imsU]*)(?:-([imsU]+))?\)"):
                flags = _changed(flags, found)
            elif found := self.take(r"\\Q(.*?)(?:\\E|\Z)"):
                options[-1] += [self.characters(_spans(2 * each), flags) for each in found[1]]
            elif found := self.take(r"(?:([*+?])|\{(\d+)(,(\d*))?\})\??"):
                if not options[-1] or self.take(r"[*+?]"):
                    raise self.error("there is nothing to repeat")
                options[-1][-1] = Repeat(options[-1][-1], *self.counts(found))
            else:
                options[-1].append(self.atom(flags, depth))
        return Either(tuple(Series(tuple(parts)) for parts in options))

    def counts(self, found: re.Match[str]) -> tuple[int, int | None]:
        if found[1]:
            return _QUANTIFIERS[found[1]]
        least = int(found[2])
        most = least if not found[3] else int(found[4]) if found[4] else None
        if not least <= (least if most is None else most) <= MAX_REPEATS:
            raise self.error(f"counts must be in order, and at most {MAX_REPEATS}")
        return least, most

    def atom(self, flags: str, depth: int) -> Pattern:
        if found := self.take(r"\((?:\?([imsU]*)(?:-([imsU]+))?:|\?P?<\w+>|(?!\?))"):
            inner = self.alternatives(_changed(flags, found), depth + 1)
            if not self.take(r"\)"):
                raise self.error("a parenthesis is not closed")
            return inner
        if self.take(r"\(\?"):
            raise self.error("RE2 has no such group")
        if found := self.take(r"\\([AzbB])"):
            return Anchor(found[1])
        if found := self.take(r"[$^]"):
            return Anchor(found[0] if "m" in flags else {"^": "A", "$": "z"}[found[0]])
        if self.take(r"\."):
            return Characters(_complement(() if "s" in flags else NEWLINE))
        if found := self.take(r"\[(\^?)"):
            ranges = self.characters(self.bracket(flags), flags).ranges
            return Characters(_complement(ranges) if found[1] else ranges)
        if (named := self.named_class(flags)) is not None:
            return Characters(named)
        code = self.character()
        return self.characters(((code, code + 1),), flags)

    @staticmethod
    def characters(ranges: Ranges, flags: str) -> Characters:
        return Characters(_in_any_case(ranges) if "i" in flags else ranges)

    def bracket(self, flags: str) -> Ranges:
        ranges: list[tuple[int, int]] = []
        start = self.place
        while self.place == start or not self.take(r"\]"):
            if found := self.take(r"\[:(\^?)(\w+):\]"):
                if found[2] not in _POSIX:
                    raise self.error(f"there is no class {found[2]!r}")
                own = self.characters(_spans(_POSIX[found[2]]), flags).ranges
                ranges += _complement(own) if found[1] else own
            elif (named := self.named_class(flags)) is not None:
                ranges += named
            else:
                first = self.character()
                if (last := self.character() if self.take(r"-(?=[^\]])") else first) < first:
                    raise self.error("a range runs backwards")
                ranges.append((first, last + 1))
        return tuple(ranges)

    def named_class(self, flags: str) -> Ranges | None:
        if found := self.take(r"\\([dswDSW])"):
            ranges, is_negated = _PERL[found[1].lower()], found[1].isupper()
        elif found := self.take(r"\\([pP])(?:\{(\^?)(\w+)\}|(\w))"):
            name, is_negated = found[3] or found[4], (found[1] == "P") != bool(found[2])
            if not (ranges := _complement(()) if name == "Any" else _category(name)):
                raise self.error(f"{name!r} is no general category of Unicode, and scripts are not supported")
        else:
            return None
        ranges = self.characters(ranges, flags).ranges
        return _complement(ranges) if is_negated else ranges

    def character(self) -> int:
        if found := self.take(r"\\x(?:([0-9a-fA-F]{2})|\{0*(10[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5})\})"):
            return int(found[1] or found[2], 16)
        if found := self.take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return int(found[1], 8)
        if found := self.take(r"\\([aftnrv]|(?![A-Za-z0-9])[\0-\x7f])"):
            return ord(_CONTROLS.get(found[1], found[1]))
        if found := self.take(r"[^\\]"):
            return ord(found[0])
        raise self.error("it ends too soon" if self.place >= len(self.text) else "RE2 has no such escape")


def _changed(flags: str, found: re.Match[str]) -> str:
    return "".join(flag for flag in flags + (found[1] or "") if flag not in (found[2] or ""))
