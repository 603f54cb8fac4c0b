"""The dialect `host`: what CPUs offer that MLIR's portable dialects cannot say. It is printed in the generic form."""

from __future__ import annotations

from xdsl.dialects.builtin import IntegerAttr, StringAttr, f32, i32, i64
from xdsl.ir import Dialect
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.text.syntax import Op
from loopweave._target.dot_products import DOT_PRODUCTS

ASSUMED = "host.assumed"
"""Marks a `cf.assert` that may fail for a valid model, which then needs a compile for those very sizes."""


class ClockOp(Op):
    """Nanoseconds since some fixed time."""

    name = "host.clock"

    def verify_(self) -> None:
        if self.operands or self.result_types != (i64,):
            raise VerifyException("it gives an i64")


class CountOp(ClockOp):
    """How often it has run since the model was loaded."""

    name = "host.count"


class DotOp(Op):
    """Takes two words and a sum, and adds to that the products of the narrow numbers in the words.

    `kind` names their types. `intrinsic`, if there is one, does that for vectors of `lanes`.
    """

    name = "host.dot"

    def verify_(self) -> None:
        kind = self.get("kind")
        if not isinstance(kind, StringAttr) or kind.data not in DOT_PRODUCTS or len(self.results) != 1:
            raise VerifyException(f"it has one result, and a kind of {', '.join(DOT_PRODUCTS)}")
        if self.get("intrinsic") is not None:
            known = [(StringAttr(name), IntegerAttr(n, i64)) for _, n, name in DOT_PRODUCTS[kind.data].instructions]
            if (self.get("intrinsic"), self.get("lanes")) not in known:
                raise VerifyException("there is no such intrinsic for this kind and these lanes")
        lanes = types.lanes_of(self.results[0].type)
        if kind.data == "u8s7.pairs" and self.get("lanes") != IntegerAttr(lanes or 0, i64):
            raise VerifyException("this kind needs its intrinsic")
        word, total = types.vector(i32, lanes), types.vector(f32 if kind.data == "bf16" else i32, lanes)
        if (self.operand_types, self.result_types) != ((word, word, total), (total,)):
            raise VerifyException("it takes two i32 and a sum")


class OpaqueOp(Op):
    """Gives its operand, floats of which LLVM then knows nothing, so that it keeps them in that form."""

    name = "host.opaque"

    def verify_(self) -> None:
        if (
            len(self.operands) != 1
            or self.operand_types != self.result_types
            or not types.is_float(self.result_types[0])
        ):
            raise VerifyException("it takes floats, and gives the same type")


HOST = Dialect("host", [ClockOp, CountOp, DotOp, OpaqueOp], [])
