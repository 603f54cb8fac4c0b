"""The nvvm ops that only compute."""

from __future__ import annotations

from xdsl.ir import Operation

from loopweave._ir import types
from loopweave._ir.dialects.nvvm.attributes import Signedness, bracketed, is_set, word_of
from loopweave._ir.text.syntax import Op, define

_BYTES, _SHORTS = types.vector(types.integer(8), 4), types.vector(types.integer(16), 2)


def _is_valid_rounding(op: Op) -> bool:
    modes = ("rn", "rz") if is_set(op, "relu") else ("rn", "rz", "rna")
    return word_of(op, "rnd") in modes and word_of(op, "sat", "none") in ("none", "satfinite")


def _dot(ways: int) -> type[Op]:
    first, second = (bracketed(f"{n}_type", Signedness, ("signed", "unsigned"), is_short=True) for n in "ab")
    return define(
        f"nvvm.dot.accumulate.{ways}way",
        ["%", first, ", %", second, ", % {} : A , B"],
        "A B i32 -> i32",
        lambda op: op.operand_types[:2] == (_BYTES if ways == 4 else _SHORTS, _BYTES),
        reads=("b_hi",) if ways == 2 else (),
    )


OPS: tuple[type[Operation], ...] = (
    define("nvvm.convert.float.to.tf32", ["% {}"], "f32 -> i32", _is_valid_rounding, reads=("rnd", "sat", "relu")),
    define("nvvm.rcp.approx.ftz.f", ["% {} : f32"], "f32 -> f32"),
    *map(_dot, (2, 4)),
)
