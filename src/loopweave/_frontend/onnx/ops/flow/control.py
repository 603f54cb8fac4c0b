"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from loopweave._frontend.onnx.operands import as_int64, known_numbers, normal_axis, only, require_count, to_rank
from loopweave._frontend.onnx.registry import moves
from loopweave._frontend.onnx.values import Subgraph, Value
from loopweave._graph.build.control import ArmsDiffer, Iteration, branch, loop
from loopweave._graph.build.primitives import concatenate
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.sizing import fixed_size, formula_of, measure
from loopweave._graph.build.tensor import Tensor, constant
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import BOOL, INT64
from loopweave._support.symbolic import MAX_DIMENSION, Dim, estimate

MAX_UNROLLED_ITERATIONS = 1024


def _test(condition: Value) -> Tensor:
    if not isinstance(condition, Tensor) or condition.dtype != BOOL:
        raise invalid("the condition is not a bool")
    return only(condition, "the condition")


def _tensors(values: Sequence[Value]) -> list[Tensor]:
    if len(tensors := [value for value in values if isinstance(value, Tensor)]) < len(values):
        raise ArmsDiffer
    return tensors


@moves("If")
def conditional(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> Sequence[Value]:
    if (taken := scalar_of(test := _test(condition))) is None:
        try:
            return branch(test, lambda: _tensors(then_branch()), lambda: _tensors(else_branch()))
        except ArmsDiffer:
            taken = _decided(test)
    return then_branch() if taken else else_branch()


def _decided(test: Tensor) -> bool:
    """A test of sizes is assumed to go the way that it does for large ones."""
    if (formula := formula_of(test)) is None:
        return bool(known_numbers(test, "the condition, since the branches give different ranks,")[0])
    require_equal(formula, estimate(formula), "the rank of a result depends on the condition", assumed=True)
    return bool(estimate(formula))


@moves("Loop")
def repeat(
    count: Tensor | None = None, condition: Tensor | None = None, *initial: Value, body: Subgraph
) -> Sequence[Value]:
    limit = MAX_DIMENSION if count is None else measure(only(count, "M").cast(INT64).clamp(0, MAX_DIMENSION), "M")
    starts = constant(True) if condition is None else _test(condition)

    def run(index: Dim, carried: Sequence[Value]) -> tuple[Tensor, list[Value]]:
        counters = (to_rank(*pair) for pair in zip((as_int64(index), constant(True)), body.input_ranks))
        goes_on, *results = body(*counters, *carried)
        if limit == MAX_DIMENSION and scalar_of(_test(goes_on)):
            raise invalid("the loop never ends")
        return _test(goes_on), results

    def iteration(index: Dim, carried: Sequence[Value]) -> Iteration:
        goes_on, results = run(index, carried)
        return Iteration(_tensors(results[: len(initial)]), _tensors(results[len(initial) :]), goes_on)

    try:
        return loop(limit, _tensors(initial), iteration, starts)
    except ArmsDiffer:
        pass
    # Sequences exist only while compiling, so a loop that carries one is written out.
    values, iterations = list(initial), list[Sequence[Value]]()
    while len(iterations) < fixed_size(limit, "the trip count") and known_numbers(starts, "the condition")[0]:
        if len(iterations) == MAX_UNROLLED_ITERATIONS:
            raise invalid(f"a loop that carries a sequence may have at most {MAX_UNROLLED_ITERATIONS} iterations")
        starts, results = run(len(iterations), values)
        values = results[: len(initial)]
        iterations.append(results[len(initial) :])
    return [*values, *(concatenate([part.unsqueeze(0) for part in parts], 0) for parts in zip(*iterations))]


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
    if lengths is not None:
        raise invalid("sequence_lens is not supported", hint="convert the model to opset 9 or later")
    if not operands or any(x.rank == 0 for x in operands):
        raise invalid("it needs inputs that have an axis for the batch")
    for x in operands:
        require_equal(x.shape[0], operands[0].shape[0], "the inputs differ in batch size")
    one = partial(scan, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions)
    return loop(operands[0].shape[0], [], lambda row, _: Iteration([], one(*(x.select(0, row) for x in operands))))
