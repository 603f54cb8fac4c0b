"""Packed dot products, of low-precision numbers that lie side by side in 32-bit units, and their instructions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from loopweave._target.cpu import Target


@dataclass(frozen=True)
class DotProduct:
    dtypes: tuple[type[np.generic], type[np.generic]]
    """A bfloat16 is held as its bits."""
    instructions: tuple[tuple[str, int, str], ...]
    """The feature, the lanes and LLVM's name, best first."""
    spare_registers: int = 0
    """What it needs without a fused instruction."""


DOT_PRODUCTS = {
    "u8s8": DotProduct((np.uint8, np.int8), (
        ("avx512vnni", 16, "x86.avx512.vpdpbusd.512"), ("avxvnni", 8, "x86.avx512.vpdpbusd.256"),
    )),
    "s8s8": DotProduct((np.int8, np.int8), (("dotprod", 4, "aarch64.neon.sdot.v4i32.v16i8"),)),
    # As u8s8, where no two neighbouring products add up to more than 16 bits hold.
    "u8s7": DotProduct((np.uint8, np.int8), (
        ("avx512bw", 16, "x86.avx512.pmaddubs.w.512"), ("avx2", 8, "x86.avx2.pmadd.ub.sw"),
        ("sse4.2", 4, "x86.ssse3.pmadd.ub.sw.128"),
    ), 2),
    # The same instruction alone. Each half of a word is the sum for its own two bytes, and wraps at 16 bits.
    "u8s7.pairs": DotProduct((np.uint8, np.int8), (
        ("avx512bw", 16, "x86.avx512.pmaddubs.w.512"), ("avx2", 8, "x86.avx2.pmadd.ub.sw"),
        ("sse4.2", 4, "x86.ssse3.pmadd.ub.sw.128"),
    ), 1),
    "s16": DotProduct((np.int16, np.int16), (
        ("avx512vnni", 16, "x86.avx512.vpdpwssd.512"), ("avxvnni", 8, "x86.avx512.vpdpwssd.256"),
        ("avx512bw", 16, "x86.avx512.pmaddw.d.512"), ("avx2", 8, "x86.avx2.pmadd.wd"),
        ("sse4.2", 4, "x86.sse2.pmadd.wd"),
    ), 1),
    # One number fills a unit, so a plain multiplication and addition do.
    "s32": DotProduct((np.int32, np.int32), ()),
    "bf16": DotProduct((np.uint16, np.uint16), (
        ("avx512bf16", 16, "x86.avx512bf16.dpbf16ps.512"), ("bf16", 4, "aarch64.neon.bfdot.v4f32.v8bf16"),
    )),
}  # fmt: skip


def instruction_for(kind: str, target: Target) -> str | None:
    """At the target's full width."""
    options = DOT_PRODUCTS[kind].instructions
    return next(
        (name for need, lanes, name in options if f"+{need}" in target.features and lanes == target.lanes(4)), None
    )


def has_dot_product(kind: str, target: Target) -> bool:
    return instruction_for(kind, target) is not None
