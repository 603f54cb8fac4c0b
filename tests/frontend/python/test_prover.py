"""What the prover claims, against every point of small random loop nests."""

import itertools
import random

import pytest
from tiers import draws

from loopweave._frontend.python.tracing.prover import Leaf, Prover, Role, Wanted
from loopweave._support.symbolic import evaluate, maximum, minimum


class Unknown:
    """A leaf that, unlike a name, may be negative."""


def expression(choices, unknowns, depth=2):
    if depth == 0 or choices.random() < 0.3:
        return choices.choice(unknowns) * choices.choice([1, 1, 1, -1, 2]) + choices.randint(-2, 2)
    x, y, divisor = expression(choices, unknowns, depth - 1), expression(choices, unknowns, depth - 1), unknowns[0] + 1
    options = [
        x + y,
        x - y,
        x - y,
        minimum(x, y),
        maximum(x, y),
        x // 2,
        x % 3,
        x * unknowns[0],
        x // divisor,
        x % divisor,
    ]
    return choices.choice(options)


@pytest.mark.parametrize("seed", range(draws(60)))
@pytest.mark.sampled(6)
def test_claims_hold_at_every_point(seed):
    choices, prover, leaves = random.Random(seed), Prover(), [Unknown() for _ in range(4)]
    known = [Leaf(Role.SIZE, 0, (0, 2**48)), Leaf(Role.ARGUMENT, 0), Leaf(Role.INDEX, 1), Leaf(Role.INDEX, 2)]
    unknowns = [prover.define(*pair) for pair in zip(leaves, known)]
    facts = [expression(choices, unknowns, 1)]
    for depth in (2, 3):
        lower, upper = (choices.choice([plain, expression(choices, unknowns[:depth], 1)]) for plain in (0, unknowns[0]))
        facts += [unknowns[depth] - lower, upper - 1 - unknowns[depth]]
    prover.learn(facts)
    points = (dict(zip(leaves, point)).get for point in itertools.product(range(5), range(-2, 4), *[range(-3, 6)] * 2))
    inside = [point for point in points if all(evaluate(fact, point) >= 0 for fact in facts)]
    for _ in range(30):
        goal = expression(choices, unknowns)
        if (outcome := prover.condition_for(goal, Wanted(0, lambda _: True))) is not None:
            covered = (point for point in inside if outcome is True or evaluate(outcome, point) >= 0)
            assert all(evaluate(goal, point) >= 0 for point in covered)


def test_a_flat_subscript_is_bounded_by_its_corner():
    prover, leaves = Prover(), [Unknown() for _ in range(5)]
    n, m, size = (prover.define(leaf, Leaf(Role.SIZE, 0, (0, 2**48))) for leaf in leaves[:3])
    i, j = (prover.define(leaf, Leaf(Role.INDEX, 1)) for leaf in leaves[3:])
    prover.learn([i, n - 1 - i, j, m - 1 - j])
    assert prover.holds(i * m + j) and not prover.holds(i - 1)
    assert prover.condition_for(size - 1 - (i * m + j), Wanted(0, lambda _: True)) == size - n * m
