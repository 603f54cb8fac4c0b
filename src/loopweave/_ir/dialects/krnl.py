"""The krnl dialect: loop nests whose schedule is stated apart from what they compute."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from xdsl.dialects.builtin import (
    I32,
    I64,
    AffineMapAttr,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    SymbolRefAttr,
    i64,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Dialect, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.ir.affine import AffineConstantExpr, AffineMap, AffineSymExpr
from xdsl.irdl import (
    IRDLOperation,
    attr_def,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, SymbolTable
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects.affine_ops import (
    ensure_terminator,
    parse_map_operands,
    parse_result_types,
    print_map_operands,
)
from loopweave._ir.text.affine_syntax import ValueExpressions, print_expressions

FINAL = "krnl.final"
"""Marks a function that only calls kernels, which passes leave alone."""
EXACT = "krnl.exact"
"""Marks a function whose floats must round as written, so its sums keep their order."""
OVERLAPPING = "krnl.overlapping"
"""Marks a function whose arguments may share memory, so its accesses keep their order."""
DISTINCT = "krnl.distinct"
"""Marks a function whose arguments, whatever their strides, have no element twice if they are written."""
# What a schedule leaves on an `affine.for`.
SCHEDULED = "krnl.scheduled"
"""It was tiled or given its depth. Fusion may bring other work into it, but does not take it apart.

On a function, it keeps the automatic schedules away."""
PARALLEL = "krnl.parallel"
UNROLL = "krnl.unroll"
VECTOR = "krnl.vector"
"""Its iterations are to be the lanes of a vector."""
AUTOMATIC = "krnl.automatic"
"""An automatic schedule made it, or made it parallel. It gets threads only where there is much work."""
SCALAR = "krnl.scalar"
"""It has few iterations, so vector code for it is not worth compiling."""
COLLAPSED = "krnl.collapsed"
"""The loop inside it runs past the end of an axis, so only that loop's dependences can be analysed."""
MAPPING = "krnl.mapping"
"""On a `krnl.parallel` and its loops: whether they are the `BLOCKS` of a launch, or the `THREADS` of one block."""
BLOCKS, THREADS = "blocks", "threads"
MAX_LOOPS = 64


@irdl_attr_definition
class LoopType(ParametrizedAttribute, TypeAttribute):
    name = "krnl.loop"


LOOP = LoopType()


def _parse_loops(parser: Parser) -> list[SSAValue]:
    return parser.parse_comma_separated_list(Parser.Delimiter.PAREN, lambda: parser.parse_operand(LOOP))


def _print_operands(printer: Printer, operands: Sequence[SSAValue]) -> None:
    with printer.in_parens():
        printer.print_list(operands, printer.print_operand)


@irdl_op_definition
class DefineLoopsOp(IRDLOperation):
    name = "krnl.define_loops"
    loops = var_result_def(LoopType)
    num_loops = attr_def(IntegerAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, count = parser.pos, parser.parse_integer(allow_boolean=False)
        if not 0 <= count <= MAX_LOOPS:
            parser.raise_error(f"the number of loops must not be negative, nor above {MAX_LOOPS}", position)
        return cls.create(result_types=[LOOP] * count, attributes={"num_loops": IntegerAttr(count, i64)})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {len(self.loops)}")

    def verify_(self) -> None:
        if (count := self.num_loops.value.data) != len(self.loops):
            problem = "must not be negative" if count < 0 else f"differs from its {len(self.loops)} results"
            raise VerifyException(f"the number of loops, {count}, {problem}")


@irdl_op_definition
class ReturnLoopsOp(IRDLOperation):
    name = "krnl.return_loops"
    loops = var_operand_def(LoopType)
    traits = traits_def(IsTerminator())
    assembly_format = "$loops attr-dict"

    def verify_(self) -> None:
        if not isinstance(self.parent_op(), OptimizeLoopsOp):
            raise VerifyException("it may only end a 'krnl.optimize_loops'")


@irdl_op_definition
class OptimizeLoopsOp(IRDLOperation):
    """A region of schedule ops that yields the scheduled loops."""

    name = "krnl.optimize_loops"
    loops = var_result_def(LoopType)
    body = region_def("single_block")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.body)
        printer.print_string(" : ")
        printer.print_operation_type(self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        body = parser.parse_region([])
        parser.parse_punctuation(":")
        return cls.create(result_types=parser.parse_function_type().outputs.data, regions=[body])

    def verify_(self) -> None:
        last = self.body.block.last_op
        if not isinstance(last, ReturnLoopsOp) or len(last.loops) != len(self.loops):
            raise VerifyException(f"it must end with a 'krnl.return_loops' of {len(self.loops)} loops")
        if self.body.block.args or not all(op is last or isinstance(op, SCHEDULE_OPS) for op in self.body.ops):
            raise VerifyException("it may hold only schedule ops")


@irdl_op_definition
class BlockOp(IRDLOperation):
    """Splits a loop into one over tiles and one over the points of a tile."""

    name = "krnl.block"
    loop = operand_def(LoopType)
    tile_size = attr_def(IntegerAttr[I64])
    tiles = result_def(LoopType)
    points = result_def(LoopType)
    assembly_format = "$loop $tile_size attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        if not 0 < self.tile_size.value.data < 2**31:
            raise VerifyException("the tile size must be positive, and below 2^31")


@irdl_op_definition
class PermuteOp(IRDLOperation):
    """Puts each loop at the depth that `map` gives for it."""

    name = "krnl.permute"
    loops = var_operand_def(LoopType)
    map = attr_def(ArrayAttr[IntegerAttr[I64]])

    @property
    def depths(self) -> list[int]:
        return [depth.value.data for depth in self.map]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        loops = _parse_loops(parser)
        depths = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parser.parse_integer)
        parser.parse_punctuation(":")
        position = parser.pos
        if parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type) != [LOOP] * len(loops):
            parser.raise_error("expected '!krnl.loop' for each loop", position)
        return cls.create(operands=loops, attributes={"map": ArrayAttr(IntegerAttr(depth, i64) for depth in depths)})

    def print(self, printer: Printer) -> None:
        _print_operands(printer, self.loops)
        printer.print_string(f" {self.depths} : ")
        printer.print_list(self.loops.types, printer.print_attribute)

    def verify_(self) -> None:
        if not self.loops or sorted(self.depths) != list(range(len(self.loops))):
            raise VerifyException(f"{self.depths} is not a permutation of {len(self.loops)} loops")
        if len(set(self.loops)) != len(self.loops):
            raise VerifyException("a loop is listed twice")


@irdl_op_definition
class UnrollOp(IRDLOperation):
    name = "krnl.unroll"
    loop = operand_def(LoopType)
    assembly_format = "$loop attr-dict `:` type($loop)"


@irdl_op_definition
class VectorizeOp(IRDLOperation):
    name = "krnl.vectorize"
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

    def verify_(self) -> None:
        if len(self.loops) != len(self.indices):
            raise VerifyException("it must have a result for each loop")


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

    @staticmethod
    def parse(parser: Parser, combiner: str) -> Bound:
        position, is_combined = parser.pos, parser.parse_optional_keyword(combiner) is not None
        if not (token := parser._current_token.text).startswith("#") and (token == "symbol" or not token[:1].isalpha()):
            reader = ValueExpressions(parser, any_product=True)
            return Bound(reader.map_of([reader.parse()]), reader.operands)
        found = parser.parse_optional_attribute()
        if not isinstance(found, AffineMapAttr):
            parser.raise_error(
                f"expected an integer, an index or an affine map, with '{combiner}' if it needs one", position
            )
        if len(found.data.results) > 1 and not is_combined:
            side = "lower" if combiner == "max" else "upper"
            parser.raise_error(
                f"{side} loop bound affine map with multiple results requires '{combiner}' prefix", position
            )
        return Bound(found.data, parse_map_operands(parser, found.data.num_dims, found.data.num_symbols))

    def print(self, printer: Printer, combiner: str) -> None:
        first, *others = self.map.results
        if not others and isinstance(first, AffineConstantExpr) and not self.operands:
            printer.print_string(str(first.value))
        elif not others and isinstance(first, AffineSymExpr) and len(self.operands) == 1:
            printer.print_operand(self.operands[0])
        else:
            printer.print_string(f"{combiner} " if others else "")
            printer.print_attribute(AffineMapAttr(self.map))
            print_map_operands(printer, self.operands, self.map.num_dims)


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
    num_optimized_loops = attr_def(IntegerAttr)
    bounds = attr_def(ArrayAttr[AffineMapAttr])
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

        return [Range(next(rest), index, bound(), bound()) for index in self.body.block.args[: len(self.bounds) // 2]]

    def verify_(self) -> None:
        scheduled, rest = self.num_optimized_loops.value.data, self.arguments.types[: -len(self.finals) or None]
        loops = rest.count(LOOP) - scheduled
        if scheduled < 0 or loops < 0:
            raise VerifyException(f"it has no {scheduled} loops to schedule")
        if len(self.bounds) != 2 * loops:
            raise VerifyException(f"expected two bounds for each of its {loops} loops, but found {len(self.bounds)}")
        wanted: list[object] = [LOOP] * scheduled
        for number, bound in enumerate(self.bounds):
            if not bound.data.results:
                raise VerifyException("a bound's map must have a result")
            if number % 2 == 0:
                wanted.append(LOOP)
            wanted += [types.INDEX] * (bound.data.num_dims + bound.data.num_symbols)
        if list(self.arguments.types) != [*wanted, *self.finals.types]:
            raise VerifyException("its operands differ from the dims and symbols of its bounds and from its results")
        if list(self.body.block.arg_types) != [types.INDEX] * loops + list(self.finals.types):
            raise VerifyException("its body must take an index for each loop, and then the carried values")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = _parse_loops(parser)
        scheduled, maps, arguments = len(operands), [], []
        initial = []

        def parse_range() -> None:
            operands.append(parser.parse_operand(LOOP))
            parser.parse_punctuation("->")
            arguments.append(parser.parse_argument(expect_type=False).resolve(types.INDEX))
            for token, combiner in (("=", "max"), ("to", "min")):
                parser.parse_characters(token)
                bound = Bound.parse(parser, combiner)
                maps.append(AffineMapAttr(bound.map))
                operands.extend(bound.operands)

        def parse_carried() -> Parser.UnresolvedArgument:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            initial.append(parser.parse_unresolved_operand())
            return argument

        parser.parse_keyword("with")
        parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parse_range)
        position, results = parser.pos, []
        if parser.parse_optional_keyword("iter_args"):
            carried = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parse_carried)
            parser.parse_punctuation("->")
            results = parse_result_types(parser)
            operands += parser.resolve_operands(initial, results, position)
            arguments += [argument.resolve(kind) for argument, kind in zip(carried, results)]
        body = parser.parse_region(arguments)
        ensure_terminator(body, YieldOp)
        attributes = {"num_optimized_loops": IntegerAttr(scheduled, i64), "bounds": ArrayAttr(maps)}
        return cls.create(operands=operands, result_types=results, attributes=attributes, regions=[body])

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

        _print_operands(printer, self.scheduled)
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
        printer.print_region(self.body, print_entry_block_args=False, print_block_terminators=bool(self.finals))


class _Access(IRDLOperation):
    """It has a map only if a subscript is an expression."""

    map = opt_prop_def(AffineMapAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        *stored, memref = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        reader = ValueExpressions(parser, any_product=True)
        subscripts = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, reader.parse)
        indices, properties = [reader.operands[s.position] for s in subscripts if isinstance(s, AffineSymExpr)], {}
        if len(indices) != len(subscripts):
            indices, properties = reader.operands, {"map": AffineMapAttr(reader.map_of(subscripts))}
        parser.parse_punctuation(":")
        element = types.element_of(kind := parser.parse_type())
        leading = [*(parser.resolve_operand(value, element) for value in stored), parser.resolve_operand(memref, kind)]
        results = [element] if cls.name == "krnl.load" else []
        return cls.create(operands=leading + indices, result_types=results, properties=properties)

    def verify_(self) -> None:
        count = len(self.operands) - (1 if self.results else 2)
        if self.map is not None and count != self.map.data.num_dims + self.map.data.num_symbols:
            raise VerifyException("it needs an operand for each dim and symbol")

    def print(self, printer: Printer) -> None:
        count = 1 if self.results else 2
        printer.print_string(" ")
        printer.print_list(self.operands[:count], printer.print_operand)
        with printer.in_square_brackets():
            if self.map is None:
                printer.print_list(self.operands[count:], printer.print_operand)
            else:
                print_expressions(printer, self.map.data, self.operands[count:], any_product=True)
        printer.print_string(" : ")
        printer.print_attribute(self.operands[count - 1].type)


@irdl_op_definition
class LoadOp(_Access):
    name = "krnl.load"
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    result = result_def()


@irdl_op_definition
class StoreOp(_Access):
    name = "krnl.store"
    value = operand_def()
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)


@irdl_op_definition
class EntryPointOp(IRDLOperation):
    """Exports a function that takes its inputs and returns its outputs as memrefs."""

    name = "krnl.entry_point"
    func = attr_def(SymbolRefAttr)
    numInputs = attr_def(IntegerAttr[I32])
    numOutputs = attr_def(IntegerAttr[I32])

    @property
    def function(self) -> FuncOp:
        found = SymbolTable.lookup_symbol(self, self.func)
        if not isinstance(found, FuncOp):
            raise VerifyException(f"there is no function {self.func}")
        return found

    def verify_(self) -> None:
        kind = self.function.function_type
        for role, stated, found in (
            ("inputs", self.numInputs, kind.inputs),
            ("outputs", self.numOutputs, kind.outputs),
        ):
            if stated.value.data != len(found):
                raise VerifyException(f"it states {stated.value.data} {role}, but {self.func} has {len(found)}")


SCHEDULE_OPS = (DefineLoopsOp, OptimizeLoopsOp, BlockOp, PermuteOp, UnrollOp, VectorizeOp, ParallelOp)
KRNL = Dialect(
    "krnl",
    [*SCHEDULE_OPS, ReturnLoopsOp, GetInductionVarValueOp, YieldOp, IterateOp, LoadOp, StoreOp, EntryPointOp],
    [LoopType],
)
