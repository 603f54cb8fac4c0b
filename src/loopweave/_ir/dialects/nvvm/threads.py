"""The nvvm ops by which threads learn their places, wait for each other, and exchange values."""

from __future__ import annotations

from typing import Any, Self

from xdsl.dialects.builtin import DenseArrayBase, f32, i32, i64
from xdsl.dialects.llvm import LLVMStructType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects.llvm_ops import Range
from loopweave._ir.dialects.nvvm.attributes import (
    GridAction,
    MatchKind,
    Reduction,
    ReduxKind,
    RegisterAction,
    ShuffleKind,
    VoteKind,
    is_set,
    literal,
)
from loopweave._ir.text.syntax import Field, Op, choice, define, expect, write

REGISTER = "nvvm.read.ptx.sreg."
_GRIDS = ("tid", "ntid", "ctaid", "nctaid", "clusterid", "nclusterid", "cluster.ctaid", "cluster.nctaid")
_NARROW = (
    *(f"{name}.{axis}" for name in _GRIDS for axis in "xyz"),
    *(f"lanemask.{relation}" for relation in ("eq", "le", "lt", "ge", "gt")),
    *(f"envreg{number}" for number in range(32)),
    *("laneid", "warpsize", "warpid", "nwarpid", "smid", "nsmid", "gridid", "cluster.ctarank", "cluster.nctarank"),
    *("clock", "globaltimer.lo", "total.smem.size", "dynamic.smem.size"),
)
REGISTERS = {REGISTER + name: i32 for name in _NARROW} | {REGISTER + name: i64 for name in ("clock64", "globaltimer")}
WITH_VALIDITY = "return_value_and_is_valid"
_BOOL = types.integer(1)
_REDUCTIONS = [Reduction(name) for name in ("and", "or", "popc")]


def _parse_named(parser: Parser, name: str) -> list[SSAValue]:
    if not parser.parse_optional_keyword(name):
        return []
    expect(parser, "=")
    return [parser.parse_operand(i32)]


class BarrierOp(Op):
    """It may have a number and a count of threads, or else a predicate to reduce."""

    name = "nvvm.barrier"
    READS = ("reductionOp",)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        groups = [_parse_named(parser, "id"), _parse_named(parser, "number_of_threads"), []]
        properties: dict[str, Attribute] = {}
        if parser._current_token.text.startswith("#"):
            properties["reductionOp"] = parser.parse_attribute()
            groups[2].append(parser.parse_operand(i32))
        results = [parser.parse_type()] if parser.parse_optional_punctuation("->") else []
        properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, [*map(len, groups)])
        operands, attributes = [value for group in groups for value in group], parser.parse_optional_attr_dict()
        return cls.create(operands=operands, result_types=results, properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        if self.results:
            write(printer, " ", self.get("reductionOp"), " ", self.operands[0], " -> i32")
        else:
            for name, operand in zip(("id", "number_of_threads"), self.operands):
                write(printer, f" {name} = ", operand)
        self.print_others(printer, "reductionOp")

    def verify_(self) -> None:
        sizes = self.get("operandSegmentSizes")
        groups = [0, 0, 0] if sizes is None else [*sizes.get_values()]
        if self.get("reductionOp") is None:
            is_valid = groups in ([0, 0, 0], [1, 0, 0], [1, 1, 0]) and not self.results
        else:
            is_valid = groups == [0, 0, 1] and self.result_types == (i32,) and self.get("reductionOp") in _REDUCTIONS
        if not is_valid or self.operand_types != (i32,) * sum(groups):
            raise VerifyException("a count of threads needs an id, and a reduction a result and neither of those")


class ArriveOp(Op):
    name = "nvvm.barrier.arrive"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = _parse_named(parser, "id")
        expect(parser, "number_of_threads =")
        return cls.create(operands=[*operands, parser.parse_operand(i32)], attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        for name, operand in zip(("id", "number_of_threads")[-len(self.operands) :], self.operands):
            write(printer, f" {name} = ", operand)
        self.print_others(printer)

    def verify_(self) -> None:
        if self.results or self.operand_types not in ((i32,), (i32, i32)):
            raise VerifyException("it takes a count of threads, and perhaps an id")


def _parse_range(parser: Parser) -> Attribute | None:
    return Range(Range.parse_parameter(parser)) if parser.parse_optional_keyword("range") else None


def _paired(kind: Attribute) -> Attribute:
    return LLVMStructType.from_type_list([kind, _BOOL])


def _is_valid_shuffle(op: Op) -> bool:
    kind = op.operands[1].type
    return kind in (i32, f32) and op.results[0].type == (kind if op.get(WITH_VALIDITY) is None else _paired(kind))


def _is_valid_match(op: Op) -> bool:
    wanted = i32 if op.get("kind").data == "any" else _paired(i32)
    return op.operands[1].type in (i32, i64) and op.results[0].type == wanted


def _is_valid_redux(op: Op) -> bool:
    if op.get("kind").data.startswith("f"):
        return op.results[0].type == f32
    return op.results[0].type == i32 and not is_set(op, "abs") and not is_set(op, "nan")


def _has_its_type(op: Any) -> bool:
    return bool(op.results[0].type == REGISTERS[op.name])


_RANGE = Field("range", _parse_range, lambda a: f"range <{a.data}>", lambda a: a is None or isinstance(a, Range))
_REDUX_KINDS = ("add", "and", "max", "min", "or", "umax", "umin", "xor", "fmin", "fmax")
OPS: tuple[type[Operation], ...] = (
    *(define(name, [_RANGE, "{} : A"], "-> A", _has_its_type) for name in REGISTERS),
    BarrierOp,
    ArriveOp,
    *(define(f"nvvm.{name}", ["{}"], "->") for name in ("barrier0", "exit", "breakpoint")),
    *(define(f"nvvm.cluster.{n}", ["{}"], "->", reads=("aligned",)) for n in ("arrive", "arrive.relaxed", "wait")),
    define("nvvm.bar.warp.sync", ["% {} : i32"], "i32 ->"),
    define("nvvm.nanosleep", ["{} %"], "i32 ->"),
    define("nvvm.griddepcontrol", [choice("kind", GridAction, ("wait", "launch_dependents")), "{}"], "->"),
    define(
        "nvvm.setmaxregister",
        [choice("action", RegisterAction, ("increase", "decrease")), literal("regCount", i32, range(24, 257, 8)), "{}"],
        "->",
    ),
    define(
        "nvvm.pmevent",
        [
            "{}",
            literal("eventId", i32, range(16), key="id"),
            literal("maskedEventId", types.integer(16), range(-(2**15), 2**16), key="mask"),
        ],
        "->",
        lambda op: (op.get("eventId") is None) != (op.get("maskedEventId") is None),
    ),
    define("nvvm.elect.sync", ["%* {} -> i1"], "i32* -> i1", lambda op: len(op.operands) < 2),
    define(
        "nvvm.shfl.sync",
        [choice("kind", ShuffleKind, ("bfly", "up", "down", "idx")), "% , % , % , % {} : A -> B"],
        "i32 A i32 i32 -> B",
        _is_valid_shuffle,
        reads=(WITH_VALIDITY,),
    ),
    define(
        "nvvm.vote.sync",
        [choice("kind", VoteKind, ("any", "all", "ballot", "uni")), "% , % {} -> A"],
        "i32 i1 -> A",
        lambda op: op.results[0].type == (i32 if op.get("kind").data == "ballot" else _BOOL),
    ),
    define(
        "nvvm.match.sync",
        [choice("kind", MatchKind, ("any", "all")), "% , % {} : A -> B"],
        "i32 A -> B",
        _is_valid_match,
    ),
    define(
        "nvvm.redux.sync",
        [choice("kind", ReduxKind, _REDUX_KINDS), "% , % {} : A -> B"],
        "A i32 -> B",
        lambda op: op.operands[0].type == op.results[0].type and _is_valid_redux(op),
        reads=("abs", "nan"),
    ),
)
