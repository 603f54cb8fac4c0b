"""The krnl dialect: loop nests whose schedule is stated apart from what they compute."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import I64, AffineMapAttr, ArrayAttr, IndexType, IntegerAttr, MemRefType
from xdsl.ir import BlockArgument, Dialect, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.ir.affine import AffineConstantExpr, AffineMap, AffineSymExpr
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

# What a schedule leaves on an `affine.for`.
PARALLEL = "krnl.parallel"
UNROLL = "krnl.unroll"


@irdl_attr_definition
class LoopType(ParametrizedAttribute, TypeAttribute):
    name = "krnl.loop"


LOOP = LoopType()


@irdl_op_definition
class DefineLoopsOp(IRDLOperation):
    name = "krnl.define_loops"
    loops = var_result_def(LoopType)
    num_loops = prop_def(IntegerAttr[I64])

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {len(self.loops)}")


@irdl_op_definition
class BlockOp(IRDLOperation):
    """Splits a loop into one over tiles and one over the points of a tile."""

    name = "krnl.block"
    loop = operand_def(LoopType)
    tile_size = prop_def(IntegerAttr[I64])
    tiles = result_def(LoopType)
    points = result_def(LoopType)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.loop)
        printer.print_string(f" {self.tile_size.value.data} : ")
        printer.print_operation_type(self)


@irdl_op_definition
class UnrollOp(IRDLOperation):
    name = "krnl.unroll"
    loop = operand_def(LoopType)
    assembly_format = "$loop attr-dict `:` type($loop)"


@irdl_op_definition
class ParallelOp(IRDLOperation):
    name = "krnl.parallel"
    loops = var_operand_def(LoopType)
    assembly_format = "`(` $loops `)` attr-dict `:` type($loops)"


@irdl_op_definition
class GetInductionVarValueOp(IRDLOperation):
    name = "krnl.get_induction_var_value"
    loops = var_operand_def(LoopType)
    indices = var_result_def(IndexType)
    assembly_format = "`(` $loops `)` attr-dict `:` functional-type($loops, $indices)"


@irdl_op_definition
class YieldOp(IRDLOperation):
    name = "krnl.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict ($values^ `:` type($values))?"


@dataclass(frozen=True)
class Bound:
    map: AffineMap
    operands: Sequence[SSAValue]

    def print(self, printer: Printer, combiner: str) -> None:
        first, *others = self.map.results
        if not others and isinstance(first, AffineConstantExpr) and not self.operands:
            printer.print_string(str(first.value))
        elif not others and isinstance(first, AffineSymExpr) and len(self.operands) == 1:
            printer.print_operand(self.operands[0])
        else:
            printer.print_string(f"{combiner} " if others else "")
            printer.print_attribute(AffineMapAttr(self.map))
            with printer.in_parens():
                printer.print_list(self.operands[: self.map.num_dims], printer.print_operand)
            if self.map.num_symbols:
                with printer.in_square_brackets():
                    printer.print_list(self.operands[self.map.num_dims :], printer.print_operand)


@dataclass(frozen=True)
class Range:
    """One `%loop -> %index = lower to upper`."""

    loop: SSAValue
    index: BlockArgument
    lower: Bound
    upper: Bound


@irdl_op_definition
class IterateOp(IRDLOperation):
    """Operands: the scheduled loops, each original loop with its bounds' operands, the initial values."""

    name = "krnl.iterate"
    arguments = var_operand_def()
    finals = var_result_def()
    num_optimized_loops = prop_def(IntegerAttr[I64])
    bounds = prop_def(ArrayAttr[AffineMapAttr])
    body = region_def("single_block")

    @property
    def scheduled(self) -> Sequence[SSAValue]:
        return self.arguments[: self.num_optimized_loops.value.data]

    @property
    def initial(self) -> Sequence[SSAValue]:
        return self.arguments[len(self.arguments) - len(self.finals) :]

    @property
    def carried(self) -> Sequence[BlockArgument]:
        return self.body.block.args[len(self.bounds) // 2 :]

    @property
    def ranges(self) -> list[Range]:
        rest = iter(self.arguments[len(self.scheduled) :])
        maps = iter(attribute.data for attribute in self.bounds)

        def bound() -> Bound:
            affine_map = next(maps)
            return Bound(affine_map, [next(rest) for _ in range(affine_map.num_dims + affine_map.num_symbols)])

        indices = self.body.block.args[: len(self.bounds) // 2]
        return [Range(next(rest), index, bound(), bound()) for index in indices]

    def print(self, printer: Printer) -> None:
        def print_range(entry: Range) -> None:
            printer.print_operand(entry.loop)
            printer.print_string(" -> ")
            printer.print_block_argument(entry.index, print_type=False)
            printer.print_string(" = ")
            entry.lower.print(printer, "max")
            printer.print_string(" to ")
            entry.upper.print(printer, "min")

        def print_carried(pair: tuple[BlockArgument, SSAValue]) -> None:
            printer.print_block_argument(pair[0], print_type=False)
            printer.print_string(" = ")
            printer.print_operand(pair[1])

        with printer.in_parens():
            printer.print_list(self.scheduled, printer.print_operand)
        printer.print_string(" with ")
        with printer.in_parens():
            printer.print_list(self.ranges, print_range)
        if self.finals:
            printer.print_string(" iter_args")
            with printer.in_parens():
                printer.print_list(zip(self.carried, self.initial), print_carried)
            printer.print_string(" -> ")
            with printer.in_parens():
                printer.print_list(self.finals.types, printer.print_attribute)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_block_terminators=bool(self.finals))


def _print_element(printer: Printer, memref: SSAValue, indices: Sequence[SSAValue]) -> None:
    printer.print_operand(memref)
    with printer.in_square_brackets():
        printer.print_list(indices, printer.print_operand)
    printer.print_string(" : ")
    printer.print_attribute(memref.type)


@irdl_op_definition
class LoadOp(IRDLOperation):
    name = "krnl.load"
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    result = result_def()

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        _print_element(printer, self.memref, self.indices)


@irdl_op_definition
class StoreOp(IRDLOperation):
    name = "krnl.store"
    value = operand_def()
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.value)
        printer.print_string(", ")
        _print_element(printer, self.memref, self.indices)


KRNL = Dialect(
    "krnl",
    [DefineLoopsOp, BlockOp, UnrollOp, ParallelOp, GetInductionVarValueOp, YieldOp, IterateOp, LoadOp, StoreOp],
    [LoopType],
)
