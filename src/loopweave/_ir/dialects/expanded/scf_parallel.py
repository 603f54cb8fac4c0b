"""`scf.parallel` and `scf.forall`, whose syntax xDSL lacks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, i32, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_region_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects.affine_ops import ensure_terminator, parse_indices, parse_result_types
from loopweave._ir.dialects.expanded.loop_syntax import check_counts, parse_variables, print_body, print_variables
from loopweave._ir.text.syntax import expect, parse_typed_operands, print_typed_operands, write

_PAREN = Parser.Delimiter.PAREN


def _segments(*groups: Sequence[object]) -> dict[str, Attribute]:
    return {"operandSegmentSizes": DenseArrayBase.from_list(i32, [*map(len, groups)])}


@irdl_op_definition
class ReduceReturnOp(IRDLOperation):
    name = "scf.reduce.return"
    value = operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "$value attr-dict `:` type($value)"

    def verify_(self) -> None:
        if not isinstance(self.parent_op(), ReduceOp):
            raise VerifyException("it may only end a region of 'scf.reduce'")


@irdl_op_definition
class ReduceOp(IRDLOperation):
    name = "scf.reduce"
    terms = var_operand_def()
    combiners = var_region_def("single_block")
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if not parser.parse_optional_punctuation("("):
            return cls.create()
        terms = parse_typed_operands(parser)
        expect(parser, ")")
        regions = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_region)
        return cls.create(operands=terms, regions=regions)

    def print(self, printer: Printer) -> None:
        if self.terms:
            with printer.in_parens():
                print_typed_operands(printer, self.terms)
            printer.print_string(" ")
            printer.print_list(self.combiners, printer.print_region)

    def verify_(self) -> None:
        loop = self.parent_op()
        if not isinstance(loop, ParallelOp) or loop.result_types != self.operand_types:
            raise VerifyException("it must end an 'scf.parallel', with a value for each of its results")
        if len(self.combiners) != len(self.terms):
            raise VerifyException("it needs a region for each value")
        for term, region in zip(self.terms, self.combiners):
            last = region.block.last_op
            is_ended = isinstance(last, ReduceReturnOp) and last.value.type == term.type
            if not is_ended or region.block.arg_types != (term.type, term.type):
                raise VerifyException(f"a region must take two values of type {term.type}, and return one")


@irdl_op_definition
class ParallelOp(IRDLOperation):
    name = "scf.parallel"
    lowers = var_operand_def(IndexType)
    uppers = var_operand_def(IndexType)
    steps = var_operand_def(IndexType)
    initial = var_operand_def()
    totals = var_result_def()
    body = region_def("single_block")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        indices, groups, initial = parse_variables(parser), [], []
        for word in ("=", "to", "step"):
            expect(parser, word)
            groups.append(parse_indices(parser, _PAREN))
        position = parser.pos
        if parser.parse_optional_keyword("init"):
            initial = parser.parse_comma_separated_list(_PAREN, parser.parse_unresolved_operand)
        results = parse_result_types(parser) if parser.parse_optional_punctuation("->") else []
        groups.append([*parser.resolve_operands(initial, results, position)])
        ensure_terminator(body := parser.parse_region(indices), ReduceOp)
        return cls.create(
            operands=[*itertools.chain(*groups)],
            result_types=results,
            properties=_segments(*groups),
            attributes=parser.parse_optional_attr_dict(),
            regions=[body],
        )

    def print(self, printer: Printer) -> None:
        print_variables(printer, self.body)
        write(printer, " = (", [*self.lowers], ") to (", [*self.uppers], ") step (", [*self.steps], ")")
        if self.initial:
            write(printer, " init (", [*self.initial], ")")
        print_body(printer, self)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        check_counts(self.body, len(self.lowers), len(self.uppers), len(self.steps))
        if self.initial.types != self.result_types or not isinstance(self.body.block.last_op, ReduceOp):
            raise VerifyException("it needs an initial value for each result, and must end with 'scf.reduce'")


@irdl_op_definition
class InParallelOp(IRDLOperation):
    name = "scf.forall.in_parallel"
    body = region_def()
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(regions=[parser.parse_region([])])

    def verify_(self) -> None:
        if not isinstance(self.parent_op(), ForallOp) or any(self.body.walk()):
            raise VerifyException("it may only end an 'scf.forall', and must be empty")


@irdl_op_definition
class ForallOp(IRDLOperation):
    """Only on memrefs, so it has no results."""

    name = "scf.forall"
    lowers = var_operand_def(IndexType)
    uppers = var_operand_def(IndexType)
    steps = var_operand_def(IndexType)
    outputs = var_operand_def()
    staticLowerBound = prop_def(DenseArrayBase)
    staticUpperBound = prop_def(DenseArrayBase)
    staticStep = prop_def(DenseArrayBase)
    body = region_def("single_block")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @property
    def ranges(self) -> list[list[SSAValue | int]]:
        """The lower bounds, the upper bounds and the steps."""
        dynamic, groups = iter(self.operands), (self.staticLowerBound, self.staticUpperBound, self.staticStep)
        return [[next(dynamic) if n == DYNAMIC_INDEX else int(n) for n in group.get_values()] for group in groups]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def listed(word: str) -> list[SSAValue | int]:
            expect(parser, word)
            return parser.parse_comma_separated_list(
                _PAREN, lambda: parser.parse_optional_operand(types.INDEX) or parser.parse_integer()
            )

        indices = parse_variables(parser)
        if parser._current_token.text == "in":
            groups: list[Sequence[SSAValue | int]] = [[0] * len(indices), listed("in"), [1] * len(indices)]
        else:
            groups = [listed("="), listed("to"), listed("step")]
        if parser._current_token.text == "shared_outs":
            parser.raise_error("'scf.forall' cannot have 'shared_outs': store to a memref instead")
        body = parser.parse_region(indices)
        if not isinstance(body.block.last_op, InParallelOp):
            body.block.add_op(InParallelOp.create(regions=[Region(Block())]))
        dynamic = [[value for value in group if isinstance(value, SSAValue)] for group in groups]
        static = {
            name: DenseArrayBase.from_list(i64, [n if isinstance(n, int) else DYNAMIC_INDEX for n in group])
            for name, group in zip(("staticLowerBound", "staticUpperBound", "staticStep"), groups)
        }
        return cls.create(
            operands=[*itertools.chain(*dynamic)],
            properties={**static, **_segments(*dynamic, [])},
            attributes=parser.parse_optional_attr_dict(),
            regions=[body],
        )

    def print(self, printer: Printer) -> None:
        print_variables(printer, self.body)
        for word, group in zip(("=", "to", "step"), self.ranges):
            write(printer, f" {word} (", [str(n) if isinstance(n, int) else n for n in group], ")")
        print_body(printer, self)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        check_counts(self.body, *map(len, self.ranges))
        if self.outputs or not isinstance(self.body.block.last_op, InParallelOp):
            raise VerifyException("it cannot have 'shared_outs', and must end with 'scf.forall.in_parallel'")


OPS: tuple[type[Operation], ...] = (ParallelOp, ReduceOp, ReduceReturnOp, ForallOp, InParallelOp)
