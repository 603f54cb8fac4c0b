"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from loopweave._frontend.onnx.operands import as_int64, known_numbers, normal_axis, only, require_count, to_rank
from loopweave._frontend.onnx.registry import moves
from loopweave._frontend.onnx.structures.flow import KindsDiverge, Step, join_values, kinds_of_arms, repeat
from loopweave._frontend.onnx.values import Subgraph, Value
from loopweave._graph.build.control import Iteration, build_arms, loop
from loopweave._graph.build.primitives import concatenate, pad
from loopweave._graph.build.scope import MAX_RANK, invalid, require_equal, require_le
from loopweave._graph.build.sizing import fixed_size, formula_of, measure
from loopweave._graph.build.tensor import Tensor, constant
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import BOOL, INT64
from loopweave._runtime.boundary.kinds import ChoiceKind
from loopweave._support.symbolic import MAX_DIMENSION, Dim, estimate, is_measured

_FEW_ITERATIONS = 16


def _test(condition: Value) -> Tensor:
    if not isinstance(condition, Tensor) or condition.dtype != BOOL:
        raise invalid("the condition is not a bool")
    return only(condition, "the condition")


@moves("If")
def conditional(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> Sequence[Value]:
    if (taken := scalar_of(test := _test(condition))) is None:
        arms = build_arms([then_branch, else_branch])
        kinds, formula = kinds_of_arms(arms), formula_of(test)
        if formula is None or is_measured(formula) or not any(isinstance(kind, ChoiceKind) for kind in kinds):
            return join_values(test, arms, kinds)
        # Code for one rank is much better. A test of sizes is assumed to go the way that it does for large ones.
        require_equal(formula, estimate(formula), "the rank of a result depends on the condition", assumed=True)
        taken = estimate(formula)
    return then_branch() if taken else else_branch()


@moves("Loop")
def run_loop(
    count: Tensor | None = None, condition: Tensor | None = None, *initial: Value, body: Subgraph
) -> Sequence[Value]:
    limit = MAX_DIMENSION if count is None else measure(only(count, "M").cast(INT64).clamp(0, MAX_DIMENSION), "M")
    starts = constant(True) if condition is None else _test(condition)

    def step(index: Dim, carried: Sequence[Value]) -> tuple[list[Value], list[Any], Tensor]:
        counters = (to_rank(*pair) for pair in zip((as_int64(index), constant(True)), body.input_ranks))
        goes_on, *results = body(*counters, *carried)
        if limit == MAX_DIMENSION and scalar_of(_test(goes_on)):
            raise invalid("the loop never ends")
        if len(results) < len(initial):
            raise invalid(f"its body gives {len(results)} values for the {len(initial)} that are carried")
        return results[: len(initial)], results[len(initial) :], _test(goes_on)

    is_short = isinstance(limit, int) and 0 < limit <= _FEW_ITERATIONS
    # Written out, a sequence keeps its shapes and costs nothing.
    if is_short and not all(isinstance(value, Tensor) for value in initial):
        with suppress(_NotKnown):
            return _unrolled(limit, starts, initial, step, may_specialise=False)
    try:
        return repeat(limit, initial, step, starts)
    except KindsDiverge:
        return _unrolled(limit, starts, initial, step, may_specialise=True)


class _NotKnown(Exception):
    """Whether a loop goes on."""


def _unrolled(limit: Dim, goes_on: Tensor, values: Sequence[Value], step: Step, *, may_specialise: bool) -> list[Value]:
    rows: list[Sequence[Any]] = []
    while len(rows) < fixed_size(limit, "the trip count, since a carried value's rank keeps changing,"):
        if scalar_of(goes_on) is None and not may_specialise:
            raise _NotKnown
        if not known_numbers(goes_on, "the condition")[0]:
            break
        if len(rows) == MAX_RANK:
            raise invalid("a carried value's rank keeps changing")
        values, stacked, goes_on = step(len(rows), values)
        rows.append(stacked)
    if not may_specialise and not (rows and all(isinstance(part, Tensor) for part in rows[0])):
        raise _NotKnown
    return [*values, *(concatenate([part.unsqueeze(0) for part in parts], 0) for parts in zip(*rows))]


def _directed(x: Tensor, is_reversed: int) -> Tensor:
    return x.slice(0, x.shape[0] - 1, x.shape[0], -1) if is_reversed else x


@moves("Scan", since=9)
def scan(
    *operands: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] | None = None,
    scan_input_directions: Sequence[int] | None = None,
    scan_output_axes: Sequence[int] | None = None,
    scan_output_directions: Sequence[int] | None = None,
) -> list[Tensor]:
    if not 1 <= num_scan_inputs <= len(operands):
        raise invalid(f"num_scan_inputs is {num_scan_inputs}")
    for values, what in ((scan_input_axes, "scan_input_axes"), (scan_input_directions, "scan_input_directions")):
        if values:
            require_count(values[:num_scan_inputs], num_scan_inputs, what)
    states, scanned = operands[:-num_scan_inputs], []
    for n, x in enumerate(operands[-num_scan_inputs:]):
        axis = normal_axis(scan_input_axes[n] if scan_input_axes else 0, x.rank)
        x = x.permute([axis, *range(axis), *range(axis + 1, x.rank)])
        scanned.append(_directed(x, scan_input_directions[n] if scan_input_directions else 0))
        require_equal(x.shape[0], scanned[0].shape[0], "the scanned inputs differ in length")

    def iteration(index: Dim, carried: Sequence[Value]) -> Iteration:
        found = body(*carried, *(x.select(0, index) for x in scanned))
        results = [value for value in found if isinstance(value, Tensor)]
        if len(results) < len(found):
            raise invalid("its body must give tensors of numbers, each of one rank")
        return Iteration(results[: len(states)], results[len(states) :])

    results = loop(scanned[0].shape[0], states, iteration)
    count = len(results[len(states) :])
    for values, what in ((scan_output_axes, "scan_output_axes"), (scan_output_directions, "scan_output_directions")):
        if values:
            require_count(values[:count], count, what)
    for n, x in enumerate(results[len(states) :]):
        axis = normal_axis(scan_output_axes[n] if scan_output_axes else 0, x.rank)
        x = _directed(x, scan_output_directions[n] if scan_output_directions else 0)
        results[len(states) + n] = x.permute([*range(1, axis + 1), 0, *range(axis + 1, x.rank)])
    return results


@moves("Scan", since=8)
def batched_scan(
    lengths: Tensor | None,
    *operands: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Sequence[int] | None = None,
) -> list[Tensor]:
    if not operands or any(x.rank == 0 for x in operands):
        raise invalid("it needs inputs that have an axis for the batch")
    for x in (*operands, *([] if lengths is None else [lengths])):
        require_equal(x.shape[0] if x.rank else 0, operands[0].shape[0], "the inputs differ in batch size")
    one = partial(scan, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions)
    states = len(operands) - num_scan_inputs

    def of_row(row: Dim, _: object) -> Iteration:
        parts = [x.select(0, row) for x in operands]
        if lengths is None or not 0 <= states < len(parts) or any(x.rank == 0 for x in parts[states:]):
            return Iteration([], one(*parts))
        length, longest = measure(only(lengths.select(0, row), "sequence_lens"), "a length"), parts[-1].shape[0]
        for x in parts[states:]:
            require_equal(x.shape[0], longest, "the scanned inputs differ in length")
        require_le(length, longest, "a length is greater than the scanned inputs'")
        results = one(*parts[:states], *(x.slice(0, 0, length) for x in parts[states:]))
        for number, x in enumerate(results[states:], states):
            results[number] = pad(x, [(0, longest - length), *[(0, 0)] * (x.rank - 1)], constant(0, x.dtype))
        return Iteration([], results)

    return loop(operands[0].shape[0], [], of_row)
