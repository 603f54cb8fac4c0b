"""Affine expressions as MLIR spells them. xDSL's own syntax lacks symbols in subscripts and as factors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

Kind = AffineBinaryOpKind
_PRODUCTS = {"*": Kind.Mul, "floordiv": Kind.FloorDiv, "ceildiv": Kind.CeilDiv, "mod": Kind.Mod}
MAX_EXPRESSION_OPS = 128


def _uses_dims(expr: AffineExpr) -> bool:
    return any(isinstance(part, AffineDimExpr) for part in expr.dfs())


def _negated(expr: AffineExpr) -> AffineExpr:
    if isinstance(expr, AffineConstantExpr):
        return AffineConstantExpr(-expr.value)
    if isinstance(expr, AffineBinaryOpExpr) and expr.kind == Kind.Mul and isinstance(expr.rhs, AffineConstantExpr):
        return AffineBinaryOpExpr(Kind.Mul, expr.lhs, _negated(expr.rhs))
    return AffineBinaryOpExpr(Kind.Mul, expr, AffineConstantExpr(-1))


def parse_expression(parser: Parser, parse_name: Callable[[], AffineExpr | None]) -> AffineExpr:
    budget = MAX_EXPRESSION_OPS

    def factor() -> AffineExpr:
        nonlocal budget
        if (budget := budget - 1) < 0:
            parser.raise_error(f"an affine expression may have at most {MAX_EXPRESSION_OPS} parts")
        if parser.parse_optional_punctuation("-"):
            return _negated(factor())
        if parser.parse_optional_punctuation("("):
            inner = total()
            parser.parse_punctuation(")")
            return inner
        if (name := parse_name()) is not None:
            return name
        number = parser.parse_integer(allow_boolean=False, context_msg=" or a name in an affine expression")
        if number >= 2**63:
            parser.raise_error("the constant is too large for an index")
        return AffineConstantExpr(number)

    def term() -> AffineExpr:
        lhs = factor()
        while token := next((token for token in _PRODUCTS if parser.parse_optional_characters(token)), None):
            position, kind, rhs = parser.pos, _PRODUCTS[token], factor()
            if _uses_dims(rhs) and (kind != Kind.Mul or _uses_dims(lhs)):
                parser.raise_error(
                    f"not affine: the right operand of '{token}' must be a constant or a symbol", position
                )
            if kind != Kind.Mul and not any(isinstance(p, AffineSymExpr) for p in rhs.dfs()) and rhs.eval([], []) <= 0:
                parser.raise_error(f"the right operand of '{token}' must be positive", position)
            if isinstance(lhs, AffineConstantExpr) and isinstance(rhs, AffineConstantExpr):
                lhs = AffineExpr.binary(kind, lhs, rhs)
            elif kind == Kind.Mul and isinstance(lhs, AffineConstantExpr):
                lhs = AffineBinaryOpExpr(kind, rhs, lhs)
            else:
                lhs = AffineBinaryOpExpr(kind, lhs, rhs)
        return lhs

    def total() -> AffineExpr:
        lhs = term()
        while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
            lhs = AffineBinaryOpExpr(Kind.Add, lhs, term() if sign == "+" else _negated(term()))
        return lhs

    return total()


class ValueExpressions:
    """Reads expressions over SSA values, as in `%i + symbol(%n)`, and gathers the values.

    With `any_product` all count as symbols, so that one may multiply another.
    """

    def __init__(self, parser: Parser, *, any_product: bool = False) -> None:
        self._parser = parser
        self._symbols: dict[SSAValue, int] = {}
        self._dims: dict[SSAValue, int] = {}
        self._any_product = any_product

    @property
    def operands(self) -> list[SSAValue]:
        return [*self._dims, *self._symbols]

    def map_of(self, results: Sequence[AffineExpr]) -> AffineMap:
        return AffineMap(len(self._dims), len(self._symbols), tuple(results))

    def parse(self) -> AffineExpr:
        return parse_expression(self._parser, self._parse_name)

    def _parse_name(self) -> AffineExpr | None:
        if self._parser.parse_optional_keyword("symbol"):
            with self._parser.in_parens():
                return self._symbol(self._parser.parse_operand(IndexType()))
        if (value := self._parser.parse_optional_operand(IndexType())) is None:
            return None
        if self._any_product:
            return self._symbol(value)
        return AffineDimExpr(self._dims.setdefault(value, len(self._dims)))

    def _symbol(self, value: SSAValue) -> AffineExpr:
        return AffineSymExpr(self._symbols.setdefault(value, len(self._symbols)))


def print_expressions(
    printer: Printer, affine_map: AffineMap, operands: Sequence[SSAValue], *, any_product: bool = False
) -> None:
    """What `ValueExpressions` reads."""
    dims = affine_map.num_dims
    # The printer names a value only by printing it, so the text is cut at placeholders.
    names = [f"\0{n}\0" if n < dims or any_product else f"symbol(\0{n}\0)" for n in range(len(operands))]
    text = ", ".join(format_expression(result, names[:dims], names[dims:]) for result in affine_map.results)
    for position, part in enumerate(text.split("\0")):
        printer.print_operand(operands[int(part)]) if position % 2 else printer.print_string(part)


def format_expression(expr: AffineExpr, dims: Sequence[str], symbols: Sequence[str]) -> str:
    def show(part: AffineExpr, tight: bool) -> str:
        if isinstance(part, AffineConstantExpr):
            return str(part.value)
        if isinstance(part, AffineDimExpr | AffineSymExpr):
            return (dims if isinstance(part, AffineDimExpr) else symbols)[part.position]
        assert isinstance(part, AffineBinaryOpExpr)
        if part.kind == Kind.Add:
            text = show(part.lhs, False) + addend(part.rhs)
        elif part.kind == Kind.Mul and part.rhs == AffineConstantExpr(-1):
            text = f"-{show(part.lhs, True)}"
        else:
            text = f"{show(part.lhs, True)} {part.kind.get_token()} {show(part.rhs, True)}"
        return f"({text})" if tight else text

    def addend(part: AffineExpr) -> str:
        if isinstance(part, AffineConstantExpr) and part.value < 0:
            return f" - {-part.value}"
        if isinstance(part, AffineBinaryOpExpr) and part.kind == Kind.Mul and isinstance(part.rhs, AffineConstantExpr):
            if part.rhs.value == -1:
                return f" - {show(part.lhs, is_sum(part.lhs))}"
            if part.rhs.value < 0:
                return f" - {show(part.lhs, True)} * {-part.rhs.value}"
        return f" + {show(part, is_sum(part))}"

    def is_sum(part: AffineExpr) -> bool:
        return isinstance(part, AffineBinaryOpExpr) and part.kind == Kind.Add

    return show(expr, False)


def _space(shape: AffineMap | AffineSet) -> tuple[str, list[str], list[str]]:
    dims, symbols = [f"d{n}" for n in range(shape.num_dims)], [f"s{n}" for n in range(shape.num_symbols)]
    return f"({', '.join(dims)})" + (f"[{', '.join(symbols)}]" if symbols else ""), dims, symbols


def format_map(affine_map: AffineMap) -> str:
    space, *names = _space(affine_map)
    return f"{space} -> ({', '.join(format_expression(result, *names) for result in affine_map.results)})"


def format_set(affine_set: AffineSet) -> str:
    space, *names = _space(affine_set)
    constraints = (
        f"{format_expression(c.lhs, *names)} {c.kind.value} {format_expression(c.rhs, *names)}"
        for c in affine_set.constraints
    )
    return f"{space} : ({', '.join(constraints)})"
