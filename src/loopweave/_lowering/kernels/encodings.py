"""Decodes, in registers, the factors that are stored more narrowly than they are summed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import f16, f32, i32
from xdsl.ir import Attribute

from loopweave._graph.nodes import CODE_BITS
from loopweave._graph.scalar_ops import BF16_NAN
from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._support.symbolic import Dim

WORD_BITS = 32
# A small integer in the low bits of this float is added to it, which is quicker than converting it.
_WHOLE, _WHOLE_BITS = 2.0**23, 0x4B000000


def as_float32(x: Number) -> Number:
    """Integers are the bits of bfloat16."""
    return x.resized(32) if types.is_float(x.value.type) else (x.convert("arith.extui", i32) << 16).as_float()


def rounded_to(x: Number, element: Attribute) -> Number:
    if element in (f16, f32):
        return x.resized(types.bits_of(element))
    bits = x.as_integer()
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).unless(x.differs(x), BF16_NAN).convert("arith.trunci", element)


def from_code(word: Number, field: Dim, packing: str) -> Number:
    """The word, with the code at that position in its lowest bits."""
    shift = field * CODE_BITS[packing]
    if isinstance(shift, int):
        return word >> shift if shift else word
    return word >> Number(word.b, word.b.index(shift)).convert("arith.index_cast", i32)


def dequantized(words: Number, packing: str, scale: Number, zero: Number) -> Number:
    """Of the code in the lowest bits."""
    codes = ((words & (1 << CODE_BITS[packing]) - 1) | _WHOLE_BITS).as_float() - _WHOLE
    return (codes - zero) * scale


def run_of_codes(read: Callable[[Dim], Sequence[Number]], packing: str, first: Dim, count: int) -> Callable[[], Number]:
    """Loads now, and gives what decodes `count` terms of one block later. `read` gives a word, a scale and a zero."""
    bits, fields = CODE_BITS[packing], WORD_BITS // CODE_BITS[packing]
    (word, *others), later = read(first), [read(first + start)[0] for start in range(fields, count, fields)]

    def decode() -> Number:
        b, words = word.b, [from_code(word, first % fields if count < fields else 0, packing), *later]
        kind = types.vector(i32, count)
        repeated = Number(
            b, b.value("vector.from_elements", *(words[n // fields].value for n in range(count)), to=kind)
        )
        shifts = Number(b, b.constant([n % fields * bits for n in range(count)], kind))
        scale, zero = (b.value("vector.broadcast", as_float32(x).value, to=types.vector(f32, count)) for x in others)
        return dequantized(repeated >> shifts, packing, Number(b, scale), Number(b, zero))

    return decode
