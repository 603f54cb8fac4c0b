"""The nvvm dialect: special registers, the barrier, warp-wide ops, and tensor cores in tf32."""

from __future__ import annotations

from typing import Any, Self

from xdsl.dialects.builtin import DenseArrayBase, f32, i32
from xdsl.dialects.llvm import LLVMStructType
from xdsl.ir import Attribute, Dialect
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects.llvm_ops import Range
from loopweave._ir.text.syntax import Field, Op, choice, define, expect, text_attribute, write

REGISTER = "nvvm.read.ptx.sreg."
_ALONG_AXES = (f"{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz")
_MASKS = (f"lanemask.{relation}" for relation in ("eq", "le", "lt", "ge", "gt"))
REGISTERS = tuple(REGISTER + name for name in (*_ALONG_AXES, "laneid", "warpsize", *_MASKS))
LAUNCH_BOUNDS = {"nvvm.maxntid": 3, "nvvm.reqntid": 3, "nvvm.minctasm": 1, "nvvm.maxnreg": 1}
"""A kernel's attributes, and how many numbers each may have."""
WITH_VALIDITY = "return_value_and_is_valid"
ShuffleKind = text_attribute("nvvm.shfl_kind", spaced=True)
VoteKind = text_attribute("nvvm.vote_sync_kind", spaced=True)
_Layout, _MmaType, _Shape, Rounding, Saturation, _Target = (
    text_attribute(f"nvvm.{name}") for name in ("mma_layout", "mma_type", "shape", "fp_rnd_mode", "sat_mode", "target")
)
TF32_SUMS = LLVMStructType.from_type_list([f32] * 4)


def mma_properties(depth: int = 8) -> dict[str, Attribute]:
    """Of a 16 x 8 product in tf32, whose operands are `depth` long."""
    return {
        "layoutA": _Layout("row"),
        "layoutB": _Layout("col"),
        "multiplicandAPtxType": _MmaType("tf32"),
        "multiplicandBPtxType": _MmaType("tf32"),
        "shape": _Shape(f"m = 16, n = 8, k = {depth}"),
        "operandSegmentSizes": DenseArrayBase.from_list(i32, [depth // 2, depth // 4, 4]),
    }


class MmaOp(Op):
    name = "nvvm.mma.sync"

    @property
    def groups(self) -> list[list[Any]]:
        operands = iter(self.operands)
        return [[next(operands) for _ in range(count)] for count in self.get("operandSegmentSizes").get_values()]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        groups = []
        for name in "ABC":
            parser.parse_keyword(name)
            groups.append(parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parser.parse_unresolved_operand))
        properties = parser.parse_optional_attr_dict()
        expect(parser, ":")
        kind = parser.parse_function_type()
        pairs = zip(groups, kind.inputs, strict=True)
        operands = [parser.resolve_operand(operand, element) for group, element in pairs for operand in group]
        properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, [*map(len, groups)])
        return cls.create(operands=operands, result_types=kind.outputs.data, properties=properties)

    def print(self, printer: Printer) -> None:
        for name, group in zip("ABC", self.groups):
            write(printer, f" {name}[", group, "]")
        self.print_others(printer)
        write(printer, " : (", [group[0].type for group in self.groups], ") -> ", self.results[0].type)

    def verify_(self) -> None:
        groups = self.groups
        if len(groups) != 3 or not all(groups) or sum(map(len, groups)) != len(self.operands) or len(self.results) != 1:
            raise VerifyException("it takes the operands A, B and C, and has one result")


def _parse_range(parser: Parser) -> Attribute | None:
    return Range(Range.parse_parameter(parser)) if parser.parse_optional_keyword("range") else None


def _is_valid_shuffle(op: Op) -> bool:
    kind = op.operands[1].type
    paired = LLVMStructType.from_type_list([kind, types.integer(1)])
    return kind in (i32, f32) and op.results[0].type == (kind if op.get(WITH_VALIDITY) is None else paired)


_RANGE = Field("range", _parse_range, lambda a: f"range <{a.data}>", lambda a: a is None or isinstance(a, Range))
NVVM = Dialect(
    "nvvm",
    [
        *(define(name, [_RANGE, "{} : A"], "-> A", lambda op: op.results[0].type == i32) for name in REGISTERS),
        define("nvvm.barrier0", ["{}"], "->"),
        define("nvvm.barrier", ["{}"], "->"),
        define("nvvm.bar.warp.sync", ["% {} : i32"], "i32 ->"),
        define(
            "nvvm.shfl.sync",
            [choice("kind", ShuffleKind, ("bfly", "up", "down", "idx")), "% , % , % , % {} : A -> B"],
            "i32 A i32 i32 -> B",
            _is_valid_shuffle,
        ),
        define(
            "nvvm.vote.sync",
            [choice("kind", VoteKind, ("any", "all", "ballot", "uni")), "% , % {} -> A"],
            "i32 i1 -> A",
            lambda op: op.results[0].type == types.integer(32 if op.get("kind").data == "ballot" else 1),
        ),
        define("nvvm.convert.float.to.tf32", ["% {}"], "f32 -> i32"),
        MmaOp,
    ],
    [ShuffleKind, VoteKind, _Layout, _MmaType, _Shape, Rounding, Saturation, _Target],
)
