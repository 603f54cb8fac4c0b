"""Branches and loops over values of any kind."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from loopweave._frontend.onnx.structures.flattening import Part, filled, flatten, join_parts, rebuild
from loopweave._frontend.onnx.structures.kinds import common_kind, kind_of
from loopweave._frontend.onnx.values import Choice, Value
from loopweave._graph.build.control import Iteration, build_arms, loop
from loopweave._graph.build.scope import Scope, building, invalid, require_equal
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.tensor import Tensor
from loopweave._graph.folding import scalar_of
from loopweave._runtime.boundary.kinds import Kind
from loopweave._support.symbolic import Dim

MAX_CASES = 64
# A carried value whose rank grows without end has no kind.
_MAX_WIDENINGS = 6
Arm = Callable[[], Sequence[Any]]
Arms = Sequence[tuple[Scope, Sequence[Any] | None]]


class KindsDiverge(Exception):
    """No kind holds what a loop carries in all of its iterations."""


def choose(test: Tensor, then: Arm, otherwise: Arm, *, keeps_lengths: bool = False) -> Sequence[Any]:
    if (taken := scalar_of(test)) is not None:
        return then() if taken else otherwise()
    arms = build_arms([then, otherwise])
    return join_values(test, arms, kinds_of_arms(arms, keeps_lengths=keeps_lengths))


def kinds_of_arms(arms: Arms, *, keeps_lengths: bool = False) -> list[Kind | None]:
    """None for a result that an op leaves out."""
    given = [values for _, values in arms if values is not None]
    if len({len(values) for values in given}) > 1:
        raise invalid("its branches give different numbers of results")
    return [
        None if any(value is None for value in column) else common_kind(column, keeps_lengths=keeps_lengths)
        for column in zip(*given)
    ]


def join_values(test: Tensor, arms: Arms, kinds: Sequence[Kind | None]) -> list[Any]:
    flat: list[tuple[Scope, list[Part] | None]] = []
    for scope, values in arms:
        with building(scope):
            flat.append((scope, None if values is None else _flatten_all(values, kinds)))
    tensors = map(filled, join_parts(test, flat))
    return [None if kind is None else rebuild(kind, tensors) for kind in kinds]


def _flatten_all(values: Sequence[Value], kinds: Sequence[Kind | None]) -> list[Part]:
    return [part for value, kind in zip(values, kinds) if kind is not None for part in flatten(value, kind)]


def switch(selector: Tensor, arms: Sequence[tuple[int, Arm]]) -> Sequence[Any]:
    """The arm for the selector's value, which is sure to be among them."""
    (number, first), *others = arms
    if not others:
        return first()
    return choose(selector.equals(number), first, partial(switch, selector, others), keeps_lengths=True)


def for_each_option(values: Sequence[Any], build: Callable[[list[Any]], Sequence[Any]]) -> Sequence[Any]:
    """Builds once for each way in which the choices among `values` can turn out."""
    choices = {value.selector: value for value in values if isinstance(value, Choice)}
    if not choices:
        return build(list(values))
    if math.prod(len(choice.options) for choice in choices.values()) > MAX_CASES:
        raise invalid(f"the ranks of its inputs depend on data, in more than {MAX_CASES} ways")
    selector, choice = choices.popitem()

    def arm(number: int) -> Sequence[Any]:
        decided = [v.options[number] if isinstance(v, Choice) and v.selector == selector else v for v in values]
        return for_each_option(decided, build)

    return switch(selector, [(number, partial(arm, number)) for number in range(len(choice.options))])


class _Widened(Exception):
    def __init__(self, kinds: list[Kind]) -> None:
        self.kinds = kinds


Step = Callable[[Dim, Sequence[Any]], tuple[Sequence[Value], Sequence[Any], Tensor]]
"""Gives the values that are carried on, those that are stacked, and whether to go on."""


def _stackable(value: Value) -> Tensor:
    """Of a choice, the highest rank: a carried value gains axes by broadcasting, and never loses them so."""
    if isinstance(value, Choice) and all(isinstance(option, Tensor) for option in value.options):
        ranks = [cast(Tensor, option).rank for option in value.options]
        number = ranks.index(max(ranks))
        problem = "the rank of a stacked output changes between iterations"
        require_equal(measure(value.selector, "a rank"), number, problem)
        value = value.options[number]
    if not isinstance(value, Tensor):
        raise invalid("only tensors of numbers can be stacked")
    return value


def repeat(limit: Dim, initial: Sequence[Value], step: Step, starts: Tensor | None = None) -> list[Any]:
    """The body is built again until the kinds that it takes can hold what it gives."""
    kinds = [kind_of(value) for value in initial]

    def iteration(index: Dim, tensors: list[Tensor]) -> Iteration:
        remaining = iter(tensors)
        values = [rebuild(kind, remaining) for kind in kinds]
        following, stacked, goes_on = step(index, values)
        if (wider := [*map(common_kind, zip(values, following, strict=True))]) != kinds:
            raise _Widened(wider)
        return Iteration([*map(filled, _flatten_all(following, kinds), tensors)], [*map(_stackable, stacked)], goes_on)

    for _ in range(_MAX_WIDENINGS):
        try:
            results = iter(loop(limit, [*map(filled, _flatten_all(initial, kinds))], iteration, starts))
        except _Widened as widened:
            kinds = widened.kinds
        else:
            return [*(rebuild(kind, results) for kind in kinds), *results]
    raise KindsDiverge
