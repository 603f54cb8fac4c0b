"""The exact products of one block of unsigned codes with signed bytes, in the best instructions that there are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from loopweave._ir.build.krnl_builder import KrnlBuilder
from loopweave._ir.build.number import Number
from loopweave._lowering.kernels.scalars import packed_dot
from loopweave._lowering.kernels.vectors import fold
from loopweave._support.symbolic import Dim
from loopweave._target.cpu import Target
from loopweave._target.dot_products import has_dot_product

_EACH_BYTE, _EACH_HALF = 0x01010101, 0x00010001
_SIGN_BITS = -0x7F7F7F80


class BlockDots:
    """Without VNNI, x86 sums in 16 bits, which a block of 32 digits of 4 bits cannot overflow. A byte is two digits."""

    def __init__(self, b: KrnlBuilder, bits: int, target: Target) -> None:
        self._b, self._bits, self._target = b, bits, target
        self._kind = next((k for k in ("u8s8", "s8s8", "u8s7.pairs") if has_dot_product(k, target)), "u8s8")
        self.bias = 128 if (self._kind, bits) == ("s8s8", 8) else 0
        """What it takes from each code."""

    def _dot(self, kind: str, x: Number, y: Number, total: Number) -> Number:
        return Number(self._b, packed_dot(self._b, kind, [x.value, y.value], total.value, self._target))

    def products(
        self,
        count: int,
        codes_at: Callable[[Dim], Sequence[Number]],
        bytes_at: Callable[[int, Dim], Number],
        starts: Sequence[Number],
        columns: int,
    ) -> list[Number]:
        """For each row, added to its start, and each vector of columns.

        `codes_at` loads one of `count` words for all columns, and `bytes_at` one word of a row.
        """
        in_pairs, fields = self._kind == "u8s7.pairs", 8 // self._bits
        width = min(self._bits, 4) if in_pairs else self._bits

        def step(digit: int, number: Dim, sums: list[Number]) -> list[Number]:
            words = codes_at(number)
            for field in range(fields):
                codes = [self._field(word, field * self._bits + digit, width) for word in words]
                for row in range(len(starts)):
                    factor = bytes_at(row, number * fields + field)
                    for place, own in enumerate(codes, row * columns):
                        sums[place] = self._dot(self._kind, own, factor, sums[place])
            return sums

        results = [start for start in starts for _ in range(columns)]
        for digit in range(0, self._bits, width):
            sums = [result.like(0) for result in results] if in_pairs else results
            if in_pairs and len(starts) > 1:
                # Written out, LLVM would reorder these additions and run out of registers.
                sums = fold(self._b, (0, count, 1), sums, partial(step, digit))
            else:
                for number in range(count):
                    sums = step(digit, number, sums)
            if in_pairs:
                sums = [self._dot("s16", own, own.like(_EACH_HALF << digit), old) for own, old in zip(sums, results)]
            results = sums
        return results

    def _field(self, word: Number, shift: int, width: int) -> Number:
        if width == 8:
            return word ^ _SIGN_BITS if self.bias else word
        return (word.op("arith.shrui", shift) if shift else word) & _EACH_BYTE * ((1 << width) - 1)
