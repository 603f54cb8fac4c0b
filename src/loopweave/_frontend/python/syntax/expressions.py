"""Evaluates the expressions of one call."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from loopweave._frontend.python.arrays.elementwise import kept
from loopweave._frontend.python.library.attributes import attribute, call_method
from loopweave._frontend.python.library.iteration import static_items
from loopweave._frontend.python.library.operators import binary, contains, is_same, subscripted, truth, unary
from loopweave._frontend.python.syntax.frames import Closure, Definition, Frame, Keywords, value_of
from loopweave._frontend.python.syntax.generators import is_reduction, reducing_function, single_item_function
from loopweave._frontend.python.syntax.liveness import names_assigned
from loopweave._frontend.python.tracing.branching import conditional, for_each_option
from loopweave._frontend.python.tracing.checks import fail
from loopweave._frontend.python.tracing.logic import negate
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    FALSE,
    NONE,
    TRUE,
    Choice,
    Refusal,
    Scalar,
    Span,
    Static,
    Tuple,
    Value,
    describe,
    is_none,
)

OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder", ast.Pow: "power", ast.MatMult: "matmul", ast.LShift: "left_shift",
    ast.RShift: "right_shift", ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor",
    ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal",
    ast.Eq: "equal", ast.NotEq: "not_equal", ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "invert",
}  # fmt: skip
_REFUSED = {
    ast.Dict: "a dict",
    ast.Set: "a set",
    ast.DictComp: "a dict",
    ast.SetComp: "a set",
    ast.JoinedStr: "a formatted string",
    ast.Yield: "'yield'",
    ast.YieldFrom: "'yield'",
}


def _is_mixed(choice: Choice) -> bool:
    return not choice.is_numeric


class Expressions:
    def __init__(self, b: Tracer, frame: Frame) -> None:
        self.b, self.frame = b, frame
        self.definition = frame.closure.definition
        self.liveness = self.definition.liveness

    def locate(self, node: ast.AST) -> None:
        if self.definition.file is not None:
            self.b.location = self.definition.location(node)

    def applied(self, compute: Callable[..., Value], *values: Value) -> Value:
        """For each of the options that the values have, unless those are all numbers."""
        b = self.b

        def attempt(*chosen: Value) -> Value:
            try:
                return compute(*chosen)
            except Refusal as refusal:
                # A variable that starts as None is as a rule not used while it is.
                if b.depth > b.top and any(map(is_none, chosen)):
                    fail(b, TypeError, str(refusal))
                raise

        if not any(isinstance(value, Choice) and _is_mixed(value) for value in values):
            return attempt(*values)
        return for_each_option(b, values, lambda *chosen: kept(b, attempt(*chosen)), _is_mixed)

    def kept(self, node: ast.expr) -> Value:
        return kept(self.b, self.evaluate(node))

    def evaluate(self, node: ast.expr) -> Value:
        b = self.b
        self.locate(node)
        match node:
            case ast.Constant(value=value):
                return value_of(b, value)
            case ast.Name(id=name):
                return self.frame.look_up(b, name)
            case ast.BinOp(left=left, op=op, right=right):
                return self._at(node, lambda *pair: binary(b, OPERATORS[type(op)], *pair), left, right)
            case ast.UnaryOp(op=ast.Not()):
                return self.condition(node)
            case ast.UnaryOp(op=op, operand=operand):
                return self._at(node, lambda value: unary(b, OPERATORS[type(op)], value), operand)
            case ast.Compare():
                return self._comparisons(node, self.evaluate(node.left), 0)
            case ast.BoolOp(op=op, values=values):
                return self._short_circuit(isinstance(op, ast.And), values)
            case ast.IfExp(test=test, body=yes, orelse=no):
                condition = self.condition(test)
                self._refuse_assignments(yes, no)
                return conditional(b, condition, lambda: self.kept(yes), lambda: self.kept(no), is_written=True)
            case ast.Subscript(value=base, slice=inner):
                operands = self.evaluate(base), self.subscript(inner)
                self.locate(node)
                return self.applied(lambda *pair: subscripted(b, *pair), *operands)
            case ast.Attribute(value=base, attr=name):
                return self._at(node, lambda value: attribute(b, value, name, value_of), base)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return Tuple(tuple(self._items(items, self.kept)), is_list=isinstance(node, ast.List))
            case ast.Slice(lower=lower, upper=upper, step=step):
                return Span(slice, *(NONE if part is None else self.evaluate(part) for part in (lower, upper, step)))
            case ast.Call():
                return self._call(node)
            case ast.NamedExpr(target=target, value=inner):
                self.frame.variables[target.id] = found = self.kept(inner)
                return found
            case ast.Lambda():
                return self.closure(node)
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node)
        raise Refusal(f"{_REFUSED.get(type(node), 'this expression')} is not supported in a kernel")

    def _at(self, node: ast.expr, compute: Callable[..., Value], *operands: ast.expr) -> Value:
        values = [self.evaluate(operand) for operand in operands]
        self.locate(node)
        return self.applied(compute, *values)

    def subscript(self, node: ast.expr, *, is_kept: bool = False) -> Value:
        evaluate = self.kept if is_kept else self.evaluate
        return Tuple(tuple(self._items(node.elts, evaluate))) if isinstance(node, ast.Tuple) else evaluate(node)

    def _items(self, nodes: Sequence[ast.expr], evaluate: Callable[[ast.expr], Value]) -> list[Value]:
        items: list[Value] = []
        for node in nodes:
            items += static_items(self.b, self.kept(node.value)) if isinstance(node, ast.Starred) else [evaluate(node)]
        return items

    def _refuse_assignments(self, *nodes: ast.expr) -> None:
        if names_assigned(*nodes):
            raise Refusal("':=' is not supported in a part of an expression that may be skipped")

    def _truth(self, value: Value) -> Scalar:
        found = self.applied(lambda chosen: truth(self.b, chosen), value)
        assert isinstance(found, Scalar)
        return found

    def condition(self, node: ast.expr) -> Scalar:
        """Whether an expression is true."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return negate(self.b, self.condition(node.operand))
        if isinstance(node, ast.BoolOp):
            self._refuse_assignments(*node.values[1:])
            return self._all_or_any(isinstance(node.op, ast.And), node.values)
        value = self.evaluate(node)
        self.locate(node)
        return self._truth(value)

    def _all_or_any(self, is_and: bool, nodes: Sequence[ast.expr]) -> Scalar:
        first = self.condition(nodes[0])
        if len(nodes) == 1:
            return first
        arms = [lambda: self._all_or_any(is_and, nodes[1:]), lambda: FALSE if is_and else TRUE]
        return self._truth(conditional(self.b, first, *(arms if is_and else arms[::-1]), is_written=True))

    def _short_circuit(self, is_and: bool, nodes: Sequence[ast.expr]) -> Value:
        first = self.kept(nodes[0])
        if len(nodes) == 1:
            return first
        self._refuse_assignments(*nodes[1:])
        test = self._truth(first)
        decided = Scalar(first.kind, not is_and) if isinstance(first, Scalar) and first.dtype.kind == "b" else first
        arms = [lambda: self._short_circuit(is_and, nodes[1:]), lambda: decided]
        return conditional(self.b, test, *(arms if is_and else arms[::-1]), is_written=True)

    def _comparisons(self, node: ast.Compare, left: Value, number: int) -> Value:
        b, op, is_last = self.b, node.ops[number], number + 1 == len(node.ops)
        right = self.evaluate(node.comparators[number]) if is_last else self.kept(node.comparators[number])
        self.locate(node)
        if isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
            if isinstance(op, ast.Is | ast.IsNot):
                test = self._truth(for_each_option(b, [left, right], lambda *pair: is_same(b, *pair)))
            else:
                test = self._truth(self.applied(lambda *pair: contains(b, *pair), right, left))
            outcome: Value = negate(b, test) if isinstance(op, ast.IsNot | ast.NotIn) else test
        else:
            outcome = self.applied(lambda *pair: binary(b, OPERATORS[type(op)], *pair), left, right)
        if is_last:
            return outcome
        self._refuse_assignments(*node.comparators[number + 1 :])
        failed = Scalar(outcome.kind, False) if isinstance(outcome, Scalar) else FALSE

        def rest() -> Value:
            return kept(b, self._comparisons(node, right, number + 1))

        return conditional(b, self._truth(outcome), rest, lambda: failed, is_written=True)

    def closure(self, node: Any) -> Static:
        """A function that is defined here."""
        parameters, defaults = [*node.args.posonlyargs, *node.args.args], node.args.defaults
        pairs = [*zip(parameters[len(parameters) - len(defaults) :], defaults)]
        pairs += zip(node.args.kwonlyargs, node.args.kw_defaults)
        values = {parameter.arg: self.kept(default) for parameter, default in pairs if default is not None}
        definition = Definition(node, self.definition.file, self.definition.lines)
        return Static(Closure(definition, values, self.frame.closure.globals, outer=self.frame))

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        """One that is not reduced at once is unrolled."""
        if len(node.generators) > 1 or node.generators[0].ifs:
            raise Refusal("this comprehension is supported only in sum, min, max, any and all", "write a loop")
        source = self.kept(node.generators[0].iter)
        function = self.closure(single_item_function(node))
        self.locate(node)
        items = static_items(self.b, source)
        return Tuple(tuple(self.b.unit.call(self.b, function, [item], {}) for item in items), is_list=True)

    def _keywords(self, nodes: Sequence[ast.keyword]) -> dict[str, Value]:
        found: dict[str, Value] = {}
        for node in nodes:
            value = self.evaluate(node.value)
            if node.arg is not None:
                found[node.arg] = value
            elif isinstance(value, Static) and isinstance(value.value, Keywords):
                found.update(value.value.values)
            else:
                raise Refusal("'**' can only pass on what the function's own '**' took")
        return found

    def _call(self, node: ast.Call) -> Value:
        b, method = self.b, node.func.attr if isinstance(node.func, ast.Attribute) else None
        callee = self.evaluate(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        if method is not None and isinstance(callee, Static | Tuple):
            self.locate(node.func)
            callee, method = attribute(b, callee, method, value_of), None
        nodes, is_reduced = node.args, method is None and is_reduction(callee, len(node.args))
        generator = nodes[0] if is_reduced and isinstance(nodes[0], ast.GeneratorExp | ast.ListComp) else None
        arguments = self._items(
            nodes if generator is None else [generator.generators[0].iter, *nodes[1:]], self.evaluate
        )
        keywords = self._keywords(node.keywords)
        if (
            is_reduced
            and len(arguments) == len(nodes)
            and (generator is not None or not isinstance(arguments[0], Tuple))
        ):
            if unknown := set(keywords) - {"start", "default"}:
                raise Refusal(f"the argument '{unknown.pop()}' is not supported here")
            callee = self.closure(reducing_function(callee, node, generator))
            keywords = {f"_{name}_": value for name, value in keywords.items()}
        self.locate(node)

        def call(chosen: Value) -> Value:
            if method is not None:
                return call_method(b, chosen, method, arguments, keywords)
            if not isinstance(chosen, Static):
                raise Refusal(f"{describe(chosen)} cannot be called")
            return b.unit.call(b, chosen, arguments, keywords)

        return self.applied(call, callee)
