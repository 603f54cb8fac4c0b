"""Builds loops around bodies that take and give compile-time values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from xdsl.dialects import scf
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Block, Operation, Region, SSAValue

from loopweave._frontend.python.interface import Mode
from loopweave._frontend.python.tracing.branching import Record, branch
from loopweave._frontend.python.tracing.carrying import Carried
from loopweave._frontend.python.tracing.checks import assume, conditions_of
from loopweave._frontend.python.tracing.forms import Slot
from loopweave._frontend.python.tracing.logic import all_hold, choose
from loopweave._frontend.python.tracing.prover import Role, conjuncts
from loopweave._frontend.python.tracing.tracer import Assumptions, Tracer
from loopweave._frontend.python.tracing.values import FALSE, INT, NONE, TRUE, DeadPath, Scalar, Value, integer
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import build_map, is_affine
from loopweave._ir.types import INDEX
from loopweave._support.symbolic import Dim, as_atom, leaves, substitute, symbol

NAME = "python.variable"
"""On a loop, until the schedule has been applied."""
Body: TypeAlias = Callable[[Dim, Record], Record]


@contextmanager
def _in_loop(b: Tracer, block: Block) -> Iterator[None]:
    location = b.location
    b.loop_depth += 1
    try:
        with b.within(block):
            yield
    finally:
        b.loop_depth -= 1
    b.location = location


def _define_index(b: Tracer, value: SSAValue, lower: Dim, upper: Dim) -> Dim:
    index = b.leaf(value, Role.INDEX, (b.prover.interval(lower)[0], b.prover.interval(upper)[1] - 1))
    b.prover.learn([index - lower, upper - 1 - index, upper - 1 - lower])
    return index


def _create(b: Tracer, lower: Dim, upper: Dim, initial: Sequence[SSAValue]) -> Operation:
    """A loop that is not inserted yet."""
    kinds = [value.type for value in initial]
    regions = [Region(Block(arg_types=[INDEX, *kinds]))]
    lowers, uppers = [b.for_map(-end) for end in conjuncts(-lower)], [b.for_map(end) for end in conjuncts(upper)]
    if not all(map(is_affine, (*lowers, *uppers))):
        operands = [b.index(lower), b.index(upper), b.index(1), *initial]
        return scf.ForOp.create(operands=operands, result_types=kinds, regions=regions, location=b.location)
    (handle,) = b.create("krnl.define_loops", [], [krnl.LOOP], {"num_loops": IntegerAttr(1, i64)}).results
    (lower_map, lower_operands), (upper_map, upper_operands) = build_map(lowers), build_map(uppers)
    return krnl.IterateOp.create(
        operands=[handle, handle, *lower_operands, *upper_operands, *initial],
        result_types=kinds,
        attributes={"num_optimized_loops": IntegerAttr(1, i64), "bounds": ArrayAttr([lower_map, upper_map])},
        regions=regions,
        location=b.location,
    )


def _run(body: Callable[[], Record]) -> Record:
    try:
        return body()
    except DeadPath:
        return {}


def counted(
    b: Tracer, lower: Dim, upper: Dim, initial: Record, body: Body, *, name: str = "", has_versions: bool = False
) -> Record:
    """A loop over a range. With `has_versions`, checks may be left to a second copy of it that seldom runs."""
    if b.prover.holds(lower - upper):
        return initial
    carried = Carried(b, initial)
    scope = Assumptions(b.depth, needs_data=b.unit.mode is Mode.FAST or not has_versions)
    scopes = [scope] if b.makes_versions and (has_versions or b.depth == b.top) else []
    while True:
        first = carried.flatten(initial)
        op = _create(b, lower, upper, carried.send(first))
        block = op.regions[0].block
        outer, b.assumptions = b.assumptions, [*b.assumptions, *scopes]
        try:
            with _in_loop(b, block):
                index = _define_index(b, block.args[0], lower, upper)
                given = carried.rebuild(carried.receive(block.args[1:]))
                carried.learn_bounds(given)
                outcome = _run(functools.partial(body, index, dict(given)))
                carried.find_bounds(given, outcome)
        except BaseException:
            op.drop_all_references()
            raise
        finally:
            b.assumptions = outer
        is_settled = carried.holds(given, outcome)
        strides = _strides(b, initial, given, outcome) if is_settled else {}
        is_settled = is_settled and (bool(strides) or not carried.gains_from_bounds())
        if is_settled and not strides and not scope.conditions:
            break
        op.drop_all_references()
        if strides:
            return _with_closed_forms(b, lower, upper, initial, body, strides, name, has_versions)
        if is_settled:
            return _in_two_versions(b, scope, lambda: counted(b, lower, upper, initial, body, name=name))
    if name.isascii() and name:
        block.args[0].name_hint = name
    if name and b.unit.is_scheduled:
        op.attributes[NAME] = StringAttr(name)
    with b.within(block):
        last = carried.flatten(outcome)
        b.create("krnl.yield" if isinstance(op, krnl.IterateOp) else "scf.yield", carried.send(last))
    b.insert(op)
    slots = zip(first, last, carried.receive(op.results))
    final = carried.rebuild([_after_loop(b, upper - lower, *three) for three in slots])
    carried.learn_bounds(final)
    return final


def _after_loop(b: Tracer, count: Dim, first: Slot, last: Slot, result: Slot) -> Slot:
    """A truth that each iteration sets alike, such as the type of a sum, need not be carried."""
    if not (isinstance(first, Scalar) and isinstance(last, Scalar) and isinstance(last.data, bool)):
        return result
    if first.data is last.data or assume(b, count - 1, for_function_only=True):
        return last
    return choose(b, all_hold(b, [count - 1]), last, first)


def _in_two_versions(b: Tracer, scope: Assumptions, build: Callable[[], Record]) -> Record:
    def with_checks() -> Record:
        b.makes_versions = False
        try:
            return build()
        finally:
            b.makes_versions = True

    test = all_hold(b, conditions_of(b, scope))
    # An arm is deeper than the top, so that a loop in it is not given versions again.
    return with_checks() if test.is_constant else branch(b, test, build, with_checks)


def _strides(b: Tracer, initial: Record, given: Record, outcome: Record) -> dict[str, Dim]:
    """The counters that grow by the same amount in each iteration."""
    found = {}
    for name in initial:
        values = [record.get(name) for record in (initial, given, outcome)]
        scalars = [value for value in values if isinstance(value, Scalar) and value.kind == INT]
        if len(scalars) == 3 and not scalars[2].is_constant:
            stride = b.dim(scalars[2]) - b.dim(scalars[1])
            if b.visible([stride]) and b.is_symbolic(integer(stride)):
                found[name] = stride
    return found


def _with_closed_forms(
    b: Tracer, lower: Dim, upper: Dim, initial: Record, body: Body, strides: dict[str, Dim], name: str, versions: bool
) -> Record:
    """A counter that follows from the index keeps subscripts affine, and iterations independent."""
    starts = {key: b.dim(value) for key, value in initial.items() if key in strides and isinstance(value, Scalar)}

    def after(count: Dim) -> Record:
        return {key: integer(starts[key] + count * stride) for key, stride in strides.items()}

    def step(index: Dim, record: Record) -> Record:
        return body(index, record | after(index - lower))

    others = {key: value for key, value in initial.items() if key not in strides}
    final = counted(b, lower, upper, others, step, name=name, has_versions=versions)
    assume(b, upper - lower, for_function_only=True)
    return final | after(b.greatest(upper - lower, 0))


def repeated(
    b: Tracer,
    initial: Record,
    test: Callable[[Record], tuple[Scalar, Record]],
    body: Body,
    span: tuple[Dim, Dim] | None = None,
) -> Record:
    """A loop that runs while `test` holds, and with a `span` also counts through that."""
    carried, counter = Carried(b, initial), [] if span is None else [b.index(span[0])]
    while True:
        operands = [*counter, *carried.send(carried.flatten(initial))]
        kinds = [value.type for value in operands]
        before, after = Block(arg_types=kinds), Block(arg_types=kinds)
        regions = [Region(before), Region(after)]
        op = scf.WhileOp.create(operands=operands, result_types=kinds, regions=regions, location=b.location)
        try:
            with _in_loop(b, before):
                given = carried.rebuild(carried.receive(before.args[len(counter) :]))
                carried.learn_bounds(given)
                try:
                    condition, tested = test(dict(given))
                except DeadPath:
                    condition, tested = FALSE, {}
            if not carried.holds(given, tested):
                op.drop_all_references()
                continue
            with b.within(before):
                passed = carried.flatten(tested)
            with _in_loop(b, after):
                index = 0 if span is None else _define_index(b, after.args[0], *span)
                slots = _unless_constant(passed, carried.receive(after.args[len(counter) :]))
                b.prover.learn(_facts_passed_on(b, condition, passed, slots))
                carried.learn_bounds(entered := carried.rebuild(slots))
                outcome = {} if condition.data is False else _run(functools.partial(body, index, dict(entered)))
                # A variable that the test itself changes is given no bounds.
                carried.find_bounds({n: v for n, v in entered.items() if tested.get(n) is given[n]}, outcome)
        except BaseException:
            op.drop_all_references()
            raise
        if carried.holds(given, outcome) and not carried.gains_from_bounds():
            break
        op.drop_all_references()
    with b.within(before):
        goes_on = b.machine(condition)
        if span is not None:
            remains = b.compare("slt", before.args[0], b.index(span[1]))
            goes_on = remains if condition is TRUE else b.value("arith.andi", remains, goes_on)
        b.create("scf.condition", [goes_on, *before.args[: len(counter)], *carried.send(passed)])
    with b.within(after):
        b.create("scf.yield", [*(b.index(index + 1) for _ in counter), *carried.send(carried.flatten(outcome))])
    b.insert(op)
    final = carried.rebuild(_unless_constant(passed, carried.receive(op.results[len(counter) :])))
    carried.learn_bounds(final)
    return final


def _unless_constant(sent: Sequence[Slot], slots: Sequence[Slot]) -> list[Slot]:
    return [old if isinstance(old, Scalar) and old.is_constant else new for old, new in zip(sent, slots)]


def _facts_passed_on(b: Tracer, condition: Scalar, sent: Sequence[Slot], slots: Sequence[Slot]) -> list[Dim]:
    """What the test of a loop says, in terms of the values that its body takes."""
    renamed: dict[object, Dim] = {}
    for old, new in zip(sent, slots) if condition.when_true else ():
        if isinstance(old, Scalar) and isinstance(new, Scalar) and old.dtype.kind == "i":
            renamed[as_atom(b.dim(old))] = b.dim(new)
    return [
        substitute(fact, lambda leaf: renamed.get(leaf, symbol(leaf)))
        for fact in condition.when_true
        if all(leaf in renamed or b.prover.leaves[leaf].depth < b.depth for leaf in leaves(fact))
    ]


def fold(b: Tracer, shape: Sequence[Dim], initial: Value, step: Callable[[Sequence[Dim], Value], Value]) -> Value:
    """A nest over a box, which carries one value."""

    def level(indices: Sequence[Dim], value: Value) -> Value:
        if len(indices) == len(shape):
            return step(indices, value)
        if shape[len(indices)] == 1:
            return level([*indices, 0], value)

        def body(index: Dim, record: Record) -> Record:
            return {"": level([*indices, index], record[""])}

        is_innermost = all(size == 1 for size in shape[len(indices) + 1 :])
        return counted(b, 0, shape[len(indices)], {"": value}, body, has_versions=is_innermost)[""]

    return level([], initial)


def nest(b: Tracer, shape: Sequence[Dim], effect: Callable[[Sequence[Dim]], object]) -> None:
    def step(indices: Sequence[Dim], value: Value) -> Value:
        effect(indices)
        return value

    fold(b, shape, NONE, step)
