"""Symbolic expressions against Python's integers."""

import operator
import random

from loopweave._support import symbolic
from loopweave._support.symbolic import evaluate, exact_quotient, from_json, maximum, minimum, symbol, to_json

a, b = symbol("a"), symbol("b")
OPS = [(operator.add,) * 2, (operator.sub,) * 2, (operator.mul,) * 2, (minimum, min), (maximum, max)]


def random_expression(generator, values, depth):
    """An expression, and its value computed on integers."""
    if depth == 0:
        name, number = generator.choice("ab"), generator.randint(-9, 9)
        return generator.choice([(symbol(name), values[name]), (number, number)])
    lhs, left = random_expression(generator, values, depth - 1)
    if generator.random() < 0.3:
        op, number = generator.choice([operator.floordiv, operator.mod]), generator.randint(1, 8)
        divisor, value = generator.choice([(number, number), (b + number, values["b"] + number)])
        return op(lhs, divisor), op(left, value)
    rhs, right = random_expression(generator, values, generator.randrange(depth))
    on_symbols, on_numbers = generator.choice(OPS)
    return on_symbols(lhs, rhs), on_numbers(left, right)


def test_simplification_keeps_values():
    generator = random.Random(0)
    for _ in range(3000):
        values = {name: generator.randint(0, 12) for name in "ab"}
        expression, value = random_expression(generator, values, 4)
        low, high = symbolic.bounds(expression)
        assert evaluate(expression, values.get) == value and low <= value <= high
        assert from_json(to_json(expression)) == expression
        assert not symbolic.provably_different(expression, value)


def test_equal_sizes_are_seen_to_be_equal():
    assert (a + b) * 64 * a // (a * (a + b)) == 64
    assert (a * 6 + 7) // 3 == a * 2 + 2
    assert minimum(minimum(a, 512), a) == minimum(a, 512)
    assert exact_quotient(a * 6 + 1, 3) is None
    assert str(a * b * 2 - 1) == "2*a*b - 1"
