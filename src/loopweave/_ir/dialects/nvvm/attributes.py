"""The attributes of the nvvm dialect, and the ways in which its ops spell them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.dialects.llvm import LLVMPointerType
from xdsl.ir import Attribute, Data
from xdsl.parser import Parser

from loopweave._ir.text.syntax import Field, Op, text_attribute

ShuffleKind, VoteKind, MatchKind, ReduxKind, CacheModifier, RegisterAction, GridAction = _SPACED = tuple(
    text_attribute(f"nvvm.{name}", spaced=True)
    for name in (
        *("shfl_kind", "vote_sync_kind", "match_sync_kind", "redux_kind", "load_cache_modifier", "action"),
        "grid_dep_action",
    )
)
Layout, MmaType, Shape, Rounding, Saturation, Scope, Reduction, Signedness, MatrixShape, MatrixElement = _BRACKETED = (
    tuple(
        text_attribute(f"nvvm.{name}")
        for name in (
            *("mma_layout", "mma_type", "shape", "fp_rnd_mode", "sat_mode", "mem_scope", "reduction"),
            *("dot_accumulate_type", "ld_st_matrix_shape", "ld_st_matrix_elt_type"),
        )
    )
)
_OTHERS = ("target", "mma_int_overflow", "mma_b1op", "mma_frag", "proxy_kind")
ATTRIBUTES = [*_SPACED, *_BRACKETED, *(text_attribute(f"nvvm.{name}") for name in _OTHERS)]
GENERIC, GLOBAL, SHARED, CLUSTER = 0, 1, 3, 7


def word_of(op: Op, name: str, default: str = "") -> str:
    """The text of an attribute such as `#nvvm.mma_layout<row>`."""
    return default if op.get(name) is None else str(op.get(name).data).strip()


def number_of(op: Op, name: str) -> int:
    return 0 if op.get(name) is None else int(op.get(name).value.data)


def is_set(op: Op, name: str) -> bool:
    """Of a unit attribute or a boolean."""
    flag = op.get(name)
    return bool(flag.value.data) if isinstance(flag, IntegerAttr) else flag is not None


def sizes_of(op: Op) -> dict[str, int]:
    """From a shape such as `<m = 16, n = 8, k = 8>`."""
    return {axis: int(size) for axis, size in re.findall(r"(\w+)\s*=\s*(\d+)", word_of(op, "shape"))}


def space_of(kind: Attribute) -> int | None:
    """None unless it is a pointer."""
    return getattr(kind.addr_space, "data", GENERIC) if isinstance(kind, LLVMPointerType) else None


def bracketed(name: str, kind: type[Data[str]], words: Sequence[str], *, is_short: bool = False) -> Field:
    """It is read as `<word>` or with its dialect's prefix. Only the first can follow an operand."""

    def parse(parser: Parser) -> Attribute:
        return kind(kind.parse_parameter(parser)) if parser._current_token.text == "<" else parser.parse_attribute()

    return Field(name, parse, lambda a: f"<{a.data}>" if is_short else a, lambda a: a in map(kind, words))


def literal(name: str, kind: IntegerType, allowed: Sequence[int], *, key: str = "") -> Field:
    """A bare number, or with a `key`, an optional `key = number`."""

    def parse(parser: Parser) -> Attribute | None:
        if key and parser._current_token.text != key.split()[0]:
            return None
        for word in key.split() + (["="] if key else []):
            parser.parse_characters(word)
        return IntegerAttr(parser.parse_integer(allow_boolean=False), kind)

    def is_valid(given: Any) -> bool:
        return bool(key) if given is None else isinstance(given, IntegerAttr) and given.value.data in allowed

    return Field(name, parse, lambda a: f"{key} = {a.value.data}" if key else a.value.data, is_valid)
