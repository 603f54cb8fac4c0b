"""The simt dialect: the markers between which the execution mask is ignored."""

from __future__ import annotations

from typing import Self

from xdsl.ir import Dialect, Operation
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from loopweave._ir.text.syntax import Op

BEGIN, END = MARKERS = ("simt.unmasked_begin", "simt.unmasked_end")
HAS_REGIONS = "simt.has_unmasked_regions"


def is_unmasked(function: Operation | None) -> bool:
    return function is not None and not function.attributes.keys().isdisjoint(("unmasked", "sycl-unmasked"))


class _Marker(Op):
    """It is printed in the generic form, which MLIR's tools can read."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create()

    def verify_(self) -> None:
        if self.operands or self.results or self.regions or self.successors:
            raise VerifyException("a marker takes and gives nothing")
        depth, op = 1, self.next_op if self.name == BEGIN else self.prev_op
        while op is not None and (depth := depth + (op.name in MARKERS) * (1 if op.name == self.name else -1)):
            op = op.next_op if self.name == BEGIN else op.prev_op
        if op is None:
            raise VerifyException("its block has no marker to pair it with")


SIMT = Dialect("simt", [type("Marker", (_Marker,), {"name": name}) for name in MARKERS], [])
