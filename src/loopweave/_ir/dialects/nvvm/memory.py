"""The nvvm ops that copy asynchronously, or order accesses to memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

from xdsl.dialects.builtin import IntegerAttr, i32, i64
from xdsl.dialects.llvm import LLVMPointerType
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir.dialects.nvvm.attributes import (
    CLUSTER,
    GENERIC,
    GLOBAL,
    SHARED,
    CacheModifier,
    Scope,
    bracketed,
    is_set,
    literal,
    number_of,
    space_of,
    word_of,
)
from loopweave._ir.text.syntax import Op, define, expect, write

_COUNTS = range(2**31)


class CopyOp(Op):
    """Operands: the target, the source, and perhaps how many bytes to read, where the rest are to be zeros."""

    name = "nvvm.cp.async.shared.global"
    READS = ("size", "modifier")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, operands = parser.pos, []
        for _ in ("target", "source"):
            operands.append(parser.parse_unresolved_operand())
            expect(parser, ",")
        size = IntegerAttr(parser.parse_integer(allow_boolean=False), i32)
        expect(parser, ", cache =")
        properties = {"size": size, "modifier": CacheModifier(parser.parse_identifier())}
        if parser.parse_optional_punctuation(","):
            operands.append(parser.parse_unresolved_operand())
        attributes = parser.parse_optional_attr_dict()
        expect(parser, ":")
        kinds = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        resolved = parser.resolve_operands(operands, kinds, position)
        return cls.create(operands=resolved, properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        how = f"{number_of(self, 'size')}, cache = {word_of(self, 'modifier')}"
        write(printer, " ", [*self.operands[:2], how, *self.operands[2:]])
        self.print_others(printer, *self.READS)
        write(printer, " : ", self.operand_types)

    def verify_(self) -> None:
        kinds = self.operand_types
        if self.results or [*map(space_of, kinds[:2])] != [SHARED, GLOBAL] or kinds[2:] not in ((), (i32,)):
            raise VerifyException("it copies to a pointer into shared memory, from one into global memory")
        if (word_of(self, "modifier"), number_of(self, "size")) not in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
            raise VerifyException("it copies 4, 8 or 16 bytes with the cache 'ca', or 16 with 'cg'")


def _points_into(*spaces: int) -> Callable[[Op], bool]:
    return lambda op: space_of(op.operands[0].type) in spaces


def _is_plain_use(op: Op) -> bool:
    """Of a barrier in the block's own shared memory."""
    return _points_into(SHARED)(op) and word_of(op, "scope", "cta") == "cta" and not is_set(op, "relaxed")


def _is_for_tensor_maps(op: Op) -> bool:
    is_generic = all(space_of(kind) == GENERIC for kind in op.operand_types[:1])
    proxies = word_of(op, "fromProxy", "generic"), word_of(op, "toProxy", "tensormap")
    return is_generic and proxies == ("generic", "tensormap")


def _is_valid_mapping(op: Op) -> bool:
    return (space_of(op.operands[0].type), space_of(op.results[0].type)) in ((GENERIC, GENERIC), (SHARED, CLUSTER))


_SCOPE = bracketed("scope", Scope, ("cta", "cluster", "gpu", "sys"))
_NEAR, _PROXIES, _ORDER = _points_into(GENERIC, SHARED), ("fromProxy", "toProxy"), ("scope", "relaxed")
_BARE = (
    "cp.async.commit.group", "cp.async.bulk.commit.group", "fence.sc.cluster", "fence.mbarrier.init",
    "wgmma.fence.aligned", "wgmma.commit.group.sync.aligned",
)  # fmt: skip
OPS: tuple[type[Operation], ...] = (
    CopyOp,
    *(define(f"nvvm.{name}", ["{}"], "->") for name in _BARE),
    define("nvvm.cp.async.wait.group", [literal("n", i32, _COUNTS), "{}"], "->"),
    define("nvvm.cp.async.bulk.wait_group", [literal("group", i32, _COUNTS), "{}"], "->", reads=("read",)),
    define("nvvm.wgmma.wait.group.sync.aligned", ["{}", literal("group", i64, _COUNTS)], "->"),
    define("nvvm.cp.async.mbarrier.arrive", ["% {} : A"], "A ->", _NEAR, reads=("noinc",)),
    define("nvvm.mbarrier.init", ["% , % {} : A , i32"], "A i32 ->", _NEAR),
    define("nvvm.mbarrier.inval", ["% {} : A"], "A ->", _NEAR),
    define("nvvm.mbarrier.arrive", ["% {} : A -> i64"], "A -> i64", _is_plain_use, reads=_ORDER),
    define("nvvm.mbarrier.arrive.nocomplete", ["% , % {} : A , i32 -> i64"], "A i32 -> i64", _NEAR),
    define("nvvm.mbarrier.test.wait", ["% , % {} : A , i64 -> i1"], "A i64 -> i1", _is_plain_use, reads=_ORDER),
    define("nvvm.memory.barrier", [_SCOPE, "{}"], "->"),
    define("nvvm.fence.proxy.release", [_SCOPE, "{}"], "->", _is_for_tensor_maps, reads=_PROXIES),
    define(
        "nvvm.fence.proxy.acquire",
        [_SCOPE, "% , % {}"],
        "ptr i32 ->",
        _is_for_tensor_maps,
        reads=_PROXIES,
        ptr=lambda _: LLVMPointerType(),
    ),
    define("nvvm.mapa", ["% , % {} : A -> B"], "A i32 -> B", _is_valid_mapping),
    define("nvvm.st.bulk", ["% , size = %", literal("initVal", i64, [0], key=", init"), "{} : A"], "A i64 ->", _NEAR),
)
