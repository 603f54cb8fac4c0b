"""Compiles both arms of a condition, and merges the values that they give."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from xdsl.ir import Block, Operation, Region, SSAValue

from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.tracing.checks import may_trap, require
from loopweave._frontend.python.tracing.forms import (
    Slot,
    SlotKind,
    flatten,
    form_of,
    machine_type,
    machine_value,
    rebuild,
    select_slot,
    slot_kinds,
)
from loopweave._frontend.python.tracing.logic import chosen, decide, implied, key_of, learn, narrowed, negate
from loopweave._frontend.python.tracing.prover import Role
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    NONE,
    Absent,
    Choice,
    Constraints,
    DeadPath,
    Origin,
    Scalar,
    Value,
    arrays_in,
    identity,
)
from loopweave._ir.indexing import build_set, is_affine
from loopweave._support.symbolic import maximum

Record: TypeAlias = dict[str, Value]
_MAX_SPECULATED_OPS = 16
_COSTLY = ("arith.remf",)
_CHEAP_MATH = ("math.absf", "math.absi", "math.copysign", "math.floor", "math.ceil", "math.trunc")


@dataclass
class _Arm:
    block: Block
    record: Record | None = None
    """None if it always fails."""
    slots: list[Slot] = field(default_factory=list)

    def get(self, name: str) -> Value:
        return (self.record or {}).get(name, Absent.UNUSED)


def branch(
    b: Tracer, condition: Scalar, yes: Callable[[], Record], no: Callable[[], Record], *, is_written: bool = False
) -> Record:
    """`is_written` says that the condition is the program's own, and so guards no value that is garbage."""
    if (verdict := decide(b, condition)) is not None:
        return yes() if verdict else no()
    location, tests = b.location, (condition, negate(b, condition))
    arms = [_trace(b, test, body) for test, body in zip(tests, (yes, no))]
    b.location = location
    for arm in arms:
        _hoist_allocations(b, arm)
    names = dict.fromkeys(name for arm in arms for name in arm.record or ())
    forms = {name: form_of(b, [arm.get(name) for arm in arms]) for name in names}
    depth = b.depth
    for arm in arms:
        with b.within(arm.block):
            arm.slots = [slot for name, form in forms.items() for slot in flatten(b, arm.get(name), form, depth)]
    may_load = is_written and _guards_no_access(b, condition)
    if all(_can_speculate(arm.block, may_load, isinstance(condition.data, Constraints)) for arm in arms):
        for op in [op for arm in arms for op in arm.block.ops]:
            op.detach()
            b.insert(op)
        slots = [select_slot(b, condition, *pair) for pair in zip(*(arm.slots for arm in arms))]
    else:
        slots = _emit(b, condition, arms, [kind for form in forms.values() for kind in slot_kinds(form)])
    alive = [test for test, arm in zip(tests, arms) if arm.record is not None]
    if not alive:
        raise DeadPath
    if len(alive) == 1:
        learn(b, alive[0])
    rest = iter(slots)
    return {name: rebuild(b, form, rest) for name, form in forms.items()}


def conditional(
    b: Tracer, condition: Scalar, yes: Callable[[], Value], no: Callable[[], Value], *, is_written: bool = False
) -> Value:
    return branch(b, condition, lambda: {"": yes()}, lambda: {"": no()}, is_written=is_written)[""]


def when(b: Tracer, condition: Scalar, effect: Callable[[], object]) -> None:
    def run() -> Value:
        effect()
        return NONE

    conditional(b, condition, run, lambda: NONE)


def _trace(b: Tracer, condition: Scalar, body: Callable[[], Record]) -> _Arm:
    arm = _Arm(Block())
    with b.within(arm.block):
        learn(b, condition)
        b.guards += [fact for fact in condition.when_true if b.prover.depth_of(fact) == 0]
        try:
            arm.record = body()
        except DeadPath:
            arm.record = None
    return arm


def _hoist_allocations(b: Tracer, arm: _Arm) -> None:
    """An array that leaves the arm is allocated ahead of it, since a memref among its results would be untraceable."""
    for value in (arm.record or {}).values():
        for buffer in (array.buffer for array in arrays_in(value)):
            op, sizes = buffer.memref.owner, buffer.sizes or ()
            if buffer.origin is not Origin.LOCAL or buffer.source or op.parent is not arm.block:
                continue
            assert isinstance(op, Operation)
            if op.name == "memref.alloc" and b.visible(sizes) == sizes:
                dynamic = [size for size in sizes if not isinstance(size, int)]
                op.operands = [b.index(size if b.prover.holds(size) else maximum(size, 0)) for size in dynamic]
                op.detach()
                b.insert(op)


def _guards_no_access(b: Tracer, condition: Scalar) -> bool:
    """Whether an affine access in an arm is sure to have been proved in range without the condition."""
    key, _ = key_of(condition)
    if any(part in b.tags for truth in (True, False) for part, _ in implied(key, truth)):
        return False
    for fact in (*condition.when_true, *condition.when_false):
        leaf = None if isinstance(fact, int) else b.prover.leaves.get(b.prover.innermost(fact))
        if leaf is None or leaf.role is not Role.DATA or leaf.depth <= b.top:
            return False
    return True


def _can_speculate(block: Block, may_load: bool, is_affine_test: bool) -> bool:
    """Whether running it always is harmless, and cheaper than a branch. Passes reason about an affine test."""
    cost = 0
    for op in block.ops:
        if op.name == "affine.apply" or op.name.startswith("arith.index_cast"):
            continue
        is_arithmetic = op.name.startswith("arith.") and not may_trap(op) and op.name not in _COSTLY
        if not (is_arithmetic or op.name in _CHEAP_MATH or (may_load and op.name == "affine.load")):
            return False
        cost += 1
    return cost <= (_MAX_SPECULATED_OPS // 2 if is_affine_test else _MAX_SPECULATED_OPS)


def _is_outside(b: Tracer, slot: Slot) -> bool:
    return slot is None or (b.sees(slot) if isinstance(slot, Scalar) else b.depth_of(slot) <= b.depth)


def _emit(b: Tracer, condition: Scalar, arms: Sequence[_Arm], kinds: Sequence[SlotKind]) -> list[Slot]:
    def key(pair: Sequence[Slot]) -> Hashable:
        return tuple(identity(slot) if isinstance(slot, Scalar) else slot for slot in pair)

    pairs = list(zip(*(arm.slots for arm in arms)))
    passed = {key(pair): (pair, kind) for pair, kind in zip(pairs, kinds) if not all(_is_outside(b, s) for s in pair)}
    blocks, data = [arm.block for arm in arms], condition.data
    result_types = [machine_type(kind) for _, kind in passed.values()]
    constraints = [b.for_map(dim) for dim in data.dims] if isinstance(data, Constraints) else []
    if constraints and all(map(is_affine, constraints)):
        if data.is_negated and len(constraints) == 1:
            constraints = [-constraints[0] - 1]
        elif data.is_negated:
            blocks.reverse()
        test, operands = build_set(constraints)
        dialect, properties = "affine", {"condition": test}
    else:
        dialect, properties, operands = "scf", {}, [b.machine(condition)]
    if not passed and blocks[0].first_op is None and dialect == "affine" and len(constraints) == 1:
        blocks.reverse()
        properties["condition"], operands = build_set([-constraints[0] - 1])
    has_else = bool(passed) or blocks[1].first_op is not None
    for side, arm in enumerate(arms):
        with b.within(arm.block):
            b.create(f"{dialect}.yield", [machine_value(b, pair[side], kind) for pair, kind in passed.values()])
    regions = [Region(blocks[0]), Region(blocks[1]) if has_else else Region()]
    op = b.create(f"{dialect}.if", operands, result_types, properties, regions)
    results = {name: _result(b, value, condition, *passed[name]) for name, value in zip(passed, op.results)}
    return [results[key(p)] if key(p) in results else _select_outside(b, condition, *p) for p in pairs]


def _select_outside(b: Tracer, condition: Scalar, yes: Slot, no: Slot) -> Slot:
    return select_slot(b, condition, _stripped(b, yes), _stripped(b, no))


def _stripped(b: Tracer, slot: Slot) -> Slot:
    """Without what is said of it in terms that are out of sight."""
    if not isinstance(slot, Scalar):
        return slot
    meaning = slot.meaning if slot.meaning is not None and b.visible([slot.meaning]) else None
    return Scalar(slot.kind, slot.data, meaning, b.visible(slot.when_true), b.visible(slot.when_false))


def _result(b: Tracer, value: SSAValue, condition: Scalar, pair: Sequence[Any], kind: SlotKind) -> Slot:
    if not isinstance(kind, ScalarKind):
        return value
    return Scalar(kind, value) if None in pair else chosen(b, kind, value, condition, *pair)


def bound(b: Tracer, value: Value, name: str) -> Value:
    """A variable's value, after a check that it has one."""
    value = narrowed(b, value)
    if isinstance(value, Choice) and Absent.UNBOUND in value.options:
        test = negate(b, value.tests[value.options.index(Absent.UNBOUND)])
        require(b, test, UnboundLocalError, f"the variable '{name}' has no value yet")
        return narrowed(b, value)
    return value


def for_each_option(
    b: Tracer, values: Sequence[Value], compute: Callable[..., Value], splits: Callable[[Choice], bool] | None = None
) -> Value:
    """Compiles `compute` for each combination of the options. It leaves the choices that `splits` turns down."""
    values = [narrowed(b, value) for value in values]
    for value in values:
        if isinstance(value, Choice) and (splits is None or splits(value)):

            def again() -> Value:
                return for_each_option(b, values, compute, splits)

            return conditional(b, value.tests[0], again, again)
    return compute(*values)
