"""The ops of the gpu dialect that threads run: ids, barriers, shuffles and reductions."""

from __future__ import annotations

from typing import Any, Self

from xdsl.dialects.builtin import IntegerAttr, MemRefType, i32
from xdsl.ir import Attribute, Dialect
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects import gpu
from loopweave._ir.text.syntax import Field, Op, choice, define, expect, flag, text_attribute, write

SUBGROUP_SIZE = 32
Dimension = text_attribute("gpu.dim", spaced=True)
ShuffleMode = text_attribute("gpu.shuffle_mode", spaced=True)
Reduction = text_attribute("gpu.all_reduce_op", spaced=True)
_Broadcast = text_attribute("gpu.broadcast", spaced=True)
SUBGROUP_IDS = ("gpu.lane_id", "gpu.subgroup_id", "gpu.num_subgroups", "gpu.subgroup_size")
IDS = (*gpu.ID_OPS, "gpu.global_id", *SUBGROUP_IDS)
# The arith op for each kind of reduction, on integers and on floats.
_COMBINERS = {
    "add": ("addi", "addf"), "mul": ("muli", "mulf"), "and": ("andi", ""), "or": ("ori", ""), "xor": ("xori", ""),
    **{kind: (kind, "") for kind in ("minsi", "minui", "maxsi", "maxui")},
    **{kind: ("", kind) for kind in ("minnumf", "maxnumf", "minimumf", "maximumf")},
}  # fmt: skip
_KIND = choice("op", Reduction, list(_COMBINERS), optional=True)
_UNIFORM = flag("uniform")
_UPPER_BOUND = Field(
    "upper_bound",
    lambda p: IntegerAttr(p.parse_integer(), types.INDEX) if p.parse_optional_keyword("upper_bound") else None,
    lambda bound: f"upper_bound {bound.value.data}",
    lambda bound: isinstance(bound, IntegerAttr | None),
)


def combiner_of(reduction: Op) -> str | None:
    """The name of the op that combines two values. None if a region does that, or the kind does not suit the type."""
    kind = reduction.get("op")
    name = kind and _COMBINERS[kind.data][types.is_float(reduction.results[0].type)]
    return f"arith.{name}" if name else None


def _moves_numbers(op: Op) -> bool:
    return types.is_number_or_vector(op.results[0].type) and op.results[0].type != types.INDEX


class _Reduce(Op):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Any] = {"op": _KIND.parse(parser)}
        position, operand = parser.pos, parser.parse_unresolved_operand()
        properties["uniform"] = _UNIFORM.parse(parser)
        regions = [parser.parse_region()] if cls is AllReduceOp else []
        if not regions and parser.parse_optional_keyword("cluster"):
            expect(parser, "( size =")
            properties["cluster_size"] = IntegerAttr(parser.parse_integer(), i32)
            if parser.parse_optional_punctuation(","):
                expect(parser, "stride =")
                properties["cluster_stride"] = IntegerAttr(parser.parse_integer(), i32)
            expect(parser, ")")
        expect(parser, ":")
        kind = parser.parse_function_type()
        return cls.create(
            operands=parser.resolve_operands([operand], kind.inputs.data, position),
            result_types=kind.outputs.data,
            properties={key: value for key, value in properties.items() if value is not None},
            regions=regions,
        )

    @property
    def cluster(self) -> tuple[int, int]:
        """How many lanes take part in one result, and how far apart they are."""
        size, stride = self.get("cluster_size"), self.get("cluster_stride")
        return SUBGROUP_SIZE if size is None else size.value.data, 1 if stride is None else stride.value.data

    def print(self, printer: Printer) -> None:
        write(printer, f" {self.get('op').data} " if self.get("op") else " ", self.operands[0])
        printer.print_string(" uniform" if self.get("uniform") is not None else "")
        if self.get("cluster_size") is not None:
            printer.print_string(" cluster(size = {}, stride = {})".format(*self.cluster))
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region)
        printer.print_string(" : ")
        printer.print_operation_type(self)

    def verify_(self) -> None:
        if len(self.operands) != 1 or self.operand_types != self.result_types or not _moves_numbers(self):
            raise VerifyException("it takes a number, and gives one of the same type")
        kind, (size, stride) = self.results[0].type, self.cluster
        if min(size, stride) < 1 or SUBGROUP_SIZE % (size * stride):
            raise VerifyException(f"a cluster's size and stride are powers of two, and span at most {SUBGROUP_SIZE}")
        if len(self.regions) != isinstance(self, AllReduceOp) or not _KIND.is_valid(self.get("op")):
            raise VerifyException("its kind or its region is wrong")
        if self.regions and self.regions[0].blocks:
            last = self.regions[0].block.last_op
            is_yield = last is not None and last.name == "gpu.yield" and last.operand_types == (kind,)
            if self.get("op") or self.regions[0].block.arg_types != (kind, kind) or not is_yield:
                raise VerifyException("a region, in place of a kind, takes two values and ends with a 'gpu.yield'")
        elif combiner_of(self) is None:
            raise VerifyException(f"it needs a kind of reduction that suits {kind}")


class SubgroupReduceOp(_Reduce):
    name = "gpu.subgroup_reduce"


class AllReduceOp(_Reduce):
    name = "gpu.all_reduce"


class SubgroupBroadcastOp(Op):
    name = "gpu.subgroup_broadcast"
    _SOURCES = ("first_active_lane", "specific_lane")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value = parser.parse_unresolved_operand()
        expect(parser, ",")
        source = parser.parse_keyword_in(cls._SOURCES)
        lane = [parser.parse_operand(i32)] if source == "specific_lane" else []
        expect(parser, ":")
        kind = parser.parse_type()
        operands = [parser.resolve_operand(value, kind), *lane]
        return cls.create(operands=operands, result_types=[kind], properties={"broadcast_type": _Broadcast(source)})

    def print(self, printer: Printer) -> None:
        write(printer, " ", self.operands[0], f", {self.get('broadcast_type').data} ", [*self.operands[1:]])
        write(printer, (" " if len(self.operands) > 1 else ""), ": ", self.results[0].type)

    def verify_(self) -> None:
        lanes = self._SOURCES.index(self.get("broadcast_type").data)
        if self.operand_types != (*self.result_types, *[i32] * lanes) or not _moves_numbers(self):
            raise VerifyException("it takes a number, and an i32 for a specific lane")


def _is_dynamic_bytes(kind: Attribute) -> bool:
    is_bytes = isinstance(kind, MemRefType) and kind.element_type == types.integer(8) and types.is_dense(kind)
    return is_bytes and types.shape_of(kind) == [None] and gpu.is_workgroup(kind)


_AXIS = choice("dimension", Dimension, gpu.AXES)
_MODE = choice("mode", ShuffleMode, ("xor", "up", "down", "idx"))
GPU = Dialect(
    "gpu",
    [
        *gpu.OPS,
        *(define(name, [_AXIS, _UPPER_BOUND, "{}"], "-> index") for name in (*gpu.ID_OPS, "gpu.global_id")),
        *(
            define(name, [_UPPER_BOUND, "{}", (": index" if name != "gpu.lane_id" else "")], "-> index")
            for name in SUBGROUP_IDS
        ),
        define("gpu.barrier", ["{}"], "->"),
        define("gpu.shuffle", [_MODE, "% , % , % {} : A"], "A i32 i32 -> A i1", _moves_numbers),
        define("gpu.dynamic_shared_memory", ["{} : A"], "-> A", lambda op: _is_dynamic_bytes(op.results[0].type)),
        SubgroupReduceOp,
        AllReduceOp,
        SubgroupBroadcastOp,
    ],
    [gpu.AddressSpace, Dimension, ShuffleMode, Reduction, _Broadcast],
)
