"""The form of a value that comes from several places: which parts are fixed, and which pass through slots."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, SSAValue

from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.tracing.casts import cast_to, complex_of, part_kind, real_and_imaginary, zero
from loopweave._frontend.python.tracing.logic import choose, either, key_of, narrowed
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    BOOL,
    FALSE,
    INT,
    TRUE,
    Absent,
    Array,
    Buffer,
    Choice,
    DType,
    Origin,
    Refusal,
    Scalar,
    Span,
    Tuple,
    Value,
    describe,
    identity,
    integer,
    options_of,
    parts_of,
)
from loopweave._ir import types
from loopweave._support.symbolic import Dim, symbol

_MAX_CONSTANTS = 3
_MAX_OPTIONS = 64
SlotKind: TypeAlias = ScalarKind | Attribute
Slot: TypeAlias = Scalar | SSAValue | None
"""A real scalar, a memref, or nothing that is ever read."""


@dataclass(frozen=True)
class Fixed:
    identity: Hashable
    value: Value = field(compare=False)


@dataclass(frozen=True)
class Parts:
    """Of a tuple, a range or a slice."""

    forms: tuple[Form, ...]
    example: Tuple | Span = field(compare=False)


@dataclass(frozen=True)
class Elements:
    buffer: Buffer | tuple[Attribute, DType]
    """Or the type of a memref that takes a slot."""
    rank: int
    dims: tuple[Dim | None, ...]
    """None for each that takes a slot."""


@dataclass(frozen=True)
class Options:
    keys: tuple[Hashable, ...]
    forms: tuple[Form, ...]


Form: TypeAlias = Fixed | ScalarKind | Parts | Elements | Options


def _passed_type(array: Array) -> Attribute:
    """Its sizes are dynamic, or an array that grows would have a new type in each iteration."""
    kind: Any = array.buffer.memref.type
    sizes = [DYNAMIC_INDEX] * len(array.starts)
    return MemRefType(kind.element_type, [*sizes, *kind.get_shape()[len(sizes) :]], memory_space=kind.memory_space)


def _memory(b: Tracer, array: Array) -> Buffer | tuple[Attribute, DType]:
    return array.buffer if b.depth_of(array.buffer.memref) <= b.depth else (_passed_type(array), array.dtype)


def _key(b: Tracer, value: Value) -> Hashable:
    """Values with equal keys share an option."""
    if isinstance(value, Scalar):
        return value.kind
    if isinstance(value, Array):
        return _memory(b, value), len(value.shape)
    if isinstance(value, Tuple):
        # Arrays that change places together are then told apart by one test.
        return value.fields, value.is_list, *(_key(b, i) if isinstance(i, Array) else None for i in value.items)
    return value.kind if isinstance(value, Span) else identity(value)


def form_of(b: Tracer, values: Sequence[Value]) -> Form:
    """`values` come from blocks inside the current one."""
    values = [value for value in values if value is not Absent.UNUSED] or [Absent.UNUSED]
    first = identity(values[0])
    if all(identity(value) == first for value in values[1:]) and b.sees(values[0]):
        return Fixed(first, values[0])
    groups: dict[Hashable, list[Any]] = {}
    for option in (option for value in values for option in options_of(value)):
        groups.setdefault(_key(b, option), []).append(option)
    kinds = [key for key in groups if isinstance(key, ScalarKind)]
    forms: dict[Hashable, Form] = {}
    for key, group in groups.items():
        constants = {identity(o): o for o in group} if key in kinds and all(o.is_constant for o in group) else {}
        if 0 < len(constants) <= (_MAX_CONSTANTS if len(kinds) > 1 else 1):
            forms |= {name: Fixed(name, option) for name, option in constants.items()}
        else:
            forms[key] = _shared_form(b, group)
    if len(forms) > _MAX_OPTIONS:
        raise Refusal("a variable here may be any of too many arrays or types")
    return Options(tuple(forms), tuple(forms.values())) if len(forms) > 1 else next(iter(forms.values()))


def _shared_form(b: Tracer, group: Sequence[Any]) -> Form:
    first = group[0]
    if isinstance(first, Scalar):
        return first.kind
    if isinstance(first, Tuple | Span):
        return Parts(tuple(form_of(b, parts) for parts in zip(*map(parts_of, group))), first)
    if isinstance(first, Array):
        columns = zip(*(array.dims for array in group))
        dims = tuple(column[0] if len(set(column)) == 1 and b.visible(column[:1]) else None for column in columns)
        buffer, rank = _memory(b, first), len(first.shape)
        if not isinstance(buffer, Buffer) and any(a.buffer.source or a.buffer.frozen_because for a in group):
            raise Refusal("a reshaped array cannot outlive the branch or the iteration that makes it", "use .copy()")
        return Elements(buffer, rank, dims)
    if not b.sees(first):
        raise Refusal(f"{describe(first)} cannot outlive the branch or the iteration that makes it")
    return Fixed(identity(first), first)


def slot_kinds(form: Form) -> list[SlotKind]:
    if isinstance(form, ScalarKind):
        return [part_kind(form)] * 2 if form.dtype.kind == "c" else [form]
    if isinstance(form, Fixed):
        return []
    if isinstance(form, Elements):
        memref: list[SlotKind] = [] if isinstance(form.buffer, Buffer) else [form.buffer[0]]
        return [*memref, *[INT] * form.dims.count(None)]
    tests = [BOOL] * len(form.forms) if isinstance(form, Options) else []
    return [*tests, *(kind for part in form.forms for kind in slot_kinds(part))]


def machine_type(kind: SlotKind) -> Attribute:
    return types.from_dtype(kind.dtype) if isinstance(kind, ScalarKind) else kind


def machine_value(b: Tracer, slot: Slot, kind: SlotKind) -> SSAValue:
    if isinstance(kind, ScalarKind):
        assert not isinstance(slot, SSAValue)
        return b.machine(slot or zero(kind))
    if isinstance(slot, SSAValue):
        return slot
    sizes = [symbol(b.index(0)) if size is None else size for size in types.shape_of(kind)]
    return b.alloc(types.element_of(kind), sizes)


def received(value: SSAValue, kind: SlotKind) -> Slot:
    return Scalar(kind, value) if isinstance(kind, ScalarKind) else value


def flatten(b: Tracer, value: Any, form: Form, depth: int) -> list[Slot]:
    """`depth` is where the form was found."""
    if value is Absent.UNUSED:
        return [None] * len(slot_kinds(form))
    if isinstance(form, Fixed):
        return []
    if isinstance(form, ScalarKind):
        scalar = cast_to(b, value, form)
        return [*real_and_imaginary(scalar)] if form.dtype.kind == "c" else [scalar]
    if isinstance(form, Options) or isinstance(value, Choice):
        return _flatten_options(b, value, form, depth)
    if isinstance(form, Parts):
        return [slot for part, inner in zip(parts_of(value), form.forms) for slot in flatten(b, part, inner, depth)]
    memref = [] if isinstance(form.buffer, Buffer) else [value.buffer.memref]
    if not isinstance(form.buffer, Buffer) and memref[0].type != form.buffer[0]:
        memref = [b.value("memref.cast", memref[0], to=form.buffer[0])]
    return [*memref, *(integer(dim) for dim, known in zip(value.dims, form.dims) if known is None)]


def _flatten_options(b: Tracer, value: Value, form: Form, depth: int) -> list[Slot]:
    pairs = list(zip(options_of(value), value.tests if isinstance(value, Choice) else [TRUE]))
    with b.at(depth):
        keys = [_key(b, option) for option, _ in pairs]
    numbers = [(option, test) for option, test in pairs if isinstance(option, Scalar)]
    tests: list[Slot] = []
    slots: list[Slot] = []
    for key, inner in zip(form.keys, form.forms) if isinstance(form, Options) else [(keys[0], form)]:
        matches = [pair for pair, own in zip(pairs, keys) if key in (own, identity(pair[0]))]
        chosen = FALSE
        for _, test in matches:
            chosen = either(b, chosen, test)
        tests.append(chosen)
        if isinstance(inner, ScalarKind) and numbers:
            number = numbers[0][0] if len(numbers) == 1 else Choice(*map(tuple, zip(*numbers)))
            slots += flatten(b, number, inner, depth)
            continue
        merged = flatten(b, matches[0][0] if matches else Absent.UNUSED, inner, depth)
        for option, test in matches[1:]:
            merged = [select_slot(b, test, *pair) for pair in zip(flatten(b, option, inner, depth), merged)]
        slots += merged
    return [*tests, *slots] if isinstance(form, Options) else slots


def select_slot(b: Tracer, condition: Scalar, yes: Slot, no: Slot) -> Slot:
    if yes is None or no is None or yes is no:
        return no if yes is None else yes
    if isinstance(yes, Scalar) and isinstance(no, Scalar):
        return choose(b, condition, yes, no)
    assert isinstance(yes, SSAValue) and isinstance(no, SSAValue)
    return b.select(b.machine(condition), yes, no)


def rebuild(b: Tracer, form: Form, slots: Iterator[Any]) -> Value:
    if isinstance(form, Fixed):
        return form.value
    if isinstance(form, ScalarKind):
        parts = [next(slots) or zero(kind) for kind in slot_kinds(form) if isinstance(kind, ScalarKind)]
        return complex_of(form, *parts) if form.dtype.kind == "c" else replace(parts[0], kind=form)
    if isinstance(form, Elements):
        return _rebuild_array(b, form, slots)
    if isinstance(form, Parts):
        items = tuple(rebuild(b, part, slots) for part in form.forms)
        return (
            replace(form.example, items=items) if isinstance(form.example, Tuple) else Span(form.example.kind, *items)
        )
    tests = tuple(next(slots) or FALSE for _ in form.forms)
    choice = Choice(tuple(rebuild(b, option, slots) for option in form.forms), tests)
    if not choice.is_numeric:
        b.tags.update(key_of(test)[0] for test in tests if not test.is_constant)
    return narrowed(b, choice)


def _rebuild_array(b: Tracer, form: Elements, slots: Iterator[Any]) -> Array:
    buffer = form.buffer
    if not isinstance(buffer, Buffer):
        buffer = Buffer(machine_value(b, next(slots), buffer[0]), buffer[1], None, Origin.PASSED)
    dims = [b.dim(next(slots) or zero(INT)) if known is None else known for known in form.dims]
    axes = (len(dims) - form.rank) // (form.rank + 1)
    steps = (tuple(dims[form.rank + axes * n :][:axes]) for n in range(1, form.rank + 1))
    return Array(buffer, tuple(dims[: form.rank]), tuple(dims[form.rank :][:axes]), tuple(steps))
