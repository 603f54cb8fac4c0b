"""`affine.parallel`, whose syntax xDSL lacks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, region_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects.affine_ops import ensure_terminator, parse_result_types
from loopweave._ir.dialects.expanded.loop_syntax import check_counts, parse_variables, print_body, print_variables
from loopweave._ir.dialects.memref_ops import ATOMIC_KINDS
from loopweave._ir.text.affine_syntax import ValueExpressions, print_expressions
from loopweave._ir.text.syntax import expect, write

_PAREN = Parser.Delimiter.PAREN


def _parse_bounds(parser: Parser, side: str, combiner: str) -> tuple[dict[str, Attribute], list[SSAValue]]:
    reader = ValueExpressions(parser)

    def group() -> list[AffineExpr]:
        if parser.parse_optional_keyword(combiner):
            return parser.parse_comma_separated_list(_PAREN, reader.parse)
        return [reader.parse()]

    groups = parser.parse_comma_separated_list(_PAREN, group)
    sizes = DenseIntOrFPElementsAttr.from_list(TensorType(i32, [len(groups)]), [*map(len, groups)])
    affine_map = AffineMapAttr(reader.map_of([*itertools.chain(*groups)]))
    return {f"{side}BoundsMap": affine_map, f"{side}BoundsGroups": sizes}, reader.operands


@irdl_op_definition
class AffineParallelOp(IRDLOperation):
    name = "affine.parallel"
    arguments = var_operand_def(IndexType)
    totals = var_result_def()
    reductions = prop_def(ArrayAttr[IntegerAttr])
    lowerBoundsMap = prop_def(AffineMapAttr)
    lowerBoundsGroups = prop_def(DenseIntOrFPElementsAttr)
    upperBoundsMap = prop_def(AffineMapAttr)
    upperBoundsGroups = prop_def(DenseIntOrFPElementsAttr)
    steps = prop_def(ArrayAttr[IntegerAttr])
    body = region_def("single_block")

    @property
    def kinds(self) -> list[str]:
        return [ATOMIC_KINDS[kind.value.data] for kind in self.reductions]

    @property
    def sides(self) -> list[tuple[list[AffineMap], Sequence[SSAValue]]]:
        """For the lower bounds and then the upper: a map for each index, and the operands of them all."""
        count = self.lowerBoundsMap.data.num_dims + self.lowerBoundsMap.data.num_symbols
        return [
            (_split(self.lowerBoundsMap.data, self.lowerBoundsGroups), self.arguments[:count]),
            (_split(self.upperBoundsMap.data, self.upperBoundsGroups), self.arguments[count:]),
        ]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def reduction() -> Attribute:
            position, kind = parser.pos, parser.parse_str_literal()
            if kind not in ATOMIC_KINDS:
                parser.raise_error(f"expected one of {', '.join(ATOMIC_KINDS)}", position)
            return IntegerAttr(ATOMIC_KINDS.index(kind), i64)

        indices = parse_variables(parser)
        expect(parser, "=")
        lowers, lower_operands = _parse_bounds(parser, "lower", "max")
        expect(parser, "to")
        uppers, upper_operands = _parse_bounds(parser, "upper", "min")
        steps, kinds = [1] * len(indices), []
        if parser.parse_optional_keyword("step"):
            steps = parser.parse_comma_separated_list(_PAREN, parser.parse_integer)
        if parser.parse_optional_keyword("reduce"):
            kinds = parser.parse_comma_separated_list(_PAREN, reduction)
        results = parse_result_types(parser) if parser.parse_optional_punctuation("->") else []
        ensure_terminator(body := parser.parse_region(indices), affine.YieldOp)
        lists = {"steps": ArrayAttr(IntegerAttr(step, i64) for step in steps), "reductions": ArrayAttr(kinds)}
        return cls.create(
            operands=lower_operands + upper_operands,
            result_types=results,
            properties={**lowers, **uppers, **lists},
            attributes=parser.parse_optional_attr_dict(),
            regions=[body],
        )

    def print(self, printer: Printer) -> None:
        print_variables(printer, self.body)
        for word, combiner, (maps, operands) in zip(("=", "to"), ("max", "min"), self.sides):
            printer.print_string(f" {word} (")
            for number, bound in enumerate(maps):
                write(printer, ", " if number else "", f"{combiner}(" if len(bound.results) > 1 else "")
                print_expressions(printer, bound, operands)
                printer.print_string(")" if len(bound.results) > 1 else "")
            printer.print_string(")")
        if any(step.value.data != 1 for step in self.steps):
            write(printer, " step (", [str(step.value.data) for step in self.steps], ")")
        if self.totals:
            write(printer, " reduce (", [f'"{kind}"' for kind in self.kinds], ")")
        print_body(printer, self)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        check_counts(self.body, len(self.steps), *(len(maps) for maps, _ in self.sides))
        if not all(0 < step.value.data < 2**62 for step in self.steps):
            raise VerifyException("its steps must be positive")
        if len(self.reductions) != len(self.totals):
            raise VerifyException("it needs a reduction for each result")
        for kind, total in zip(self.kinds, self.totals):
            if kind == "assign" or kind.endswith("f") != types.is_float(total.type):
                raise VerifyException(f"'{kind}' cannot reduce values of type {total.type}")


def _split(whole: AffineMap, groups: DenseIntOrFPElementsAttr) -> list[AffineMap]:
    sizes, rest = list(cast(Sequence[int], groups.get_values())), iter(whole.results)
    if sum(sizes) != len(whole.results) or min(sizes, default=1) < 1:
        raise VerifyException("its groups must share out the results of its maps")
    return [AffineMap(whole.num_dims, whole.num_symbols, tuple(itertools.islice(rest, size))) for size in sizes]
