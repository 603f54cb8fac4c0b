"""LLVM text for `host.dot`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._codegen.llvm.text import FunctionText, type_name
from loopweave._ir import types
from loopweave._target.dot_products import DOT_PRODUCTS

_PAIRS_OF_SHORTS = {4: "x86.sse2.pmadd.wd", 8: "x86.avx2.pmadd.wd", 16: "x86.avx512.pmaddw.d.512"}


def emit_dot_product(text: FunctionText, op: Any, values: Sequence[str]) -> str:
    kind, lanes, total = op.get("kind").data, types.lanes_of(op.results[0].type), type_name(op.results[0].type)
    words, dtypes = type_name(op.operands[0].type), [np.dtype(dtype) for dtype in DOT_PRODUCTS[kind].dtypes]
    count = 4 // dtypes[0].itemsize
    if lanes is None or op.get("intrinsic") is None or lanes != op.get("lanes").value.data:
        return _spelled_out(text, kind == "bf16", dtypes, words, total, values)
    name, parts = op.get("intrinsic").data, f"<{lanes * count} x {'bfloat' if kind == 'bf16' else f'i{32 // count}'}>"
    factors = [(parts, text.compute(f"bitcast {words} {word} to {parts}")) for word in values[:2]]
    if "pmadd" not in name:
        return text.call(total, f"llvm.{name}", [(total, values[2]), *factors])
    shorts = f"<{2 * lanes} x i16>"
    if kind == "u8s7.pairs":
        before, terms = (
            text.compute(f"bitcast {total} {values[2]} to {shorts}"),
            text.call(shorts, f"llvm.{name}", factors),
        )
        return text.compute(f"bitcast {shorts} {text.compute(f'add {shorts} {before}, {terms}')} to {total}")
    if count == 4:
        factors = [(shorts, text.call(shorts, f"llvm.{name}", factors)), (shorts, "splat (i16 1)")]
    return text.compute(f"add {total} {values[2]}, {text.call(total, f'llvm.{_PAIRS_OF_SHORTS[lanes]}', factors)}")


def _spelled_out(
    text: FunctionText, is_float: bool, dtypes: Sequence[np.dtype[Any]], words: str, total: str, values: Sequence[str]
) -> str:
    def shifted(how: str, word: str, bits: int) -> str:
        return text.compute(f"{how} {words} {word}, {bits if words == 'i32' else f'splat (i32 {bits})'}")

    bits, result = 8 * dtypes[0].itemsize, values[2]
    for start in range(0, 32, bits):
        tops = [shifted("shl", word, 32 - bits - start) for word in values[:2]]
        x, y = (shifted("ashr" if dtype.kind == "i" else "lshr", top, 32 - bits) for top, dtype in zip(tops, dtypes))
        if is_float:
            x, y = (text.compute(f"bitcast {words} {shifted('shl', part, 16)} to {total}") for part in (x, y))
        prefix = "f" if is_float else ""
        result = text.compute(f"{prefix}add {total} {result}, {text.compute(f'{prefix}mul {total} {x}, {y}')}")
    return result
