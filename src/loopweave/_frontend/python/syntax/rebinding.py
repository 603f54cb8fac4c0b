"""Variables that name another array after an iteration. No memref is carried for them if that can be avoided."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from loopweave._frontend.python.arrays.elementwise import assign, has_shape
from loopweave._frontend.python.arrays.memory import allocate, is_whole, whole
from loopweave._frontend.python.tracing.branching import Record, for_each_option
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    Absent,
    Array,
    Buffer,
    Choice,
    Origin,
    Tuple,
    Value,
    arrays_in,
    options_of,
    parts_of,
)
from loopweave._support.symbolic import maximum

_GROUP = "the arrays"
_MAX_HOMES = 2
_MAX_PERIOD = 4


def names_arrays(value: Value) -> bool:
    return any(isinstance(option, Array) for option in options_of(value))


def _roots(values: Iterable[Value]) -> list[Buffer]:
    return [array.buffer.root for value in values for array in arrays_in(value)]


class Rebinding:
    """Arrays that change places are one choice. One that an iteration makes is copied to a home outside the loop."""

    def __init__(self, b: Tracer, initial: Record, others: Sequence[Value]) -> None:
        """`others` are all further values that may be used from here on."""
        self._b, self._depth, self._initial = b, b.depth, initial
        self._group = [name for name, value in initial.items() if names_arrays(value)]
        self._homes: dict[str, list[Array]] = {name: [] for name in initial}
        roots = _roots([*initial.values(), *others]) if self._group else []
        for name, value in initial.items():
            if not isinstance(value, Array) or value.buffer.origin is not Origin.LOCAL or not is_whole(value):
                continue
            if roots.count(value.buffer) == 1 and not value.buffer.frozen_because:
                self._homes[name].append(value)

    def packed(self, record: Record) -> Record:
        if not self._group:
            return record
        values = [record.get(name, Absent.UNUSED) for name in self._group]
        values = [self._initial[n] if v is Absent.UNUSED else v for n, v in zip(self._group, values)]
        group = for_each_option(self._b, values, lambda *items: Tuple(items))
        return {name: value for name, value in record.items() if name not in self._group} | {_GROUP: group}

    def unpacked(self, record: Record) -> Record:
        if _GROUP not in record:
            return record
        group, found = record[_GROUP], {name: value for name, value in record.items() if name != _GROUP}
        for number, name in enumerate(self._group):
            items = tuple(parts_of(option)[number] for option in options_of(group))
            if any(isinstance(item, Choice) for item in items) and len(items) > 1:
                found[name] = for_each_option(self._b, [group], lambda chosen, n=number: parts_of(chosen)[n])
            elif isinstance(group, Choice) and len(set(items)) > 1:
                found[name] = Choice(items, group.tests)
            else:
                found[name] = items[0]
        return found

    def period(self, record: Record) -> int | None:
        """After how many iterations the arrays are back in their places, if one only permutes them."""
        before = [self._initial[name] for name in self._group]
        after = [record.get(name) for name in self._group]
        if before == after or not all(isinstance(value, Array) and value in before for value in after):
            return None
        sources, current = [before.index(value) for value in after if value is not None], before
        for period in range(1, _MAX_PERIOD + 1):
            if (current := [current[source] for source in sources]) == before:
                return period
        return None

    def _is_fresh(self, buffer: Buffer) -> bool:
        return self._b.depth_of(buffer.root.memref) > self._depth

    def at_home(self, record: Record) -> Record:
        """At the end of an iteration."""
        if not any(map(self._is_fresh, _roots(record.values()))):
            return record
        names = [name for name, value in record.items() if any(arrays_in(value))]

        def move(*values: Value) -> Value:
            return Tuple(tuple(self._moved(dict(zip(names, values))).values()))

        moved = for_each_option(self._b, [record[name] for name in names], move, names_arrays)
        return record | {
            name: for_each_option(self._b, [moved], lambda chosen, n=number: parts_of(chosen)[n])
            for number, name in enumerate(names)
        }

    def _moved(self, record: Record) -> Record:
        """It stays as it is unless no variable could tell the copies from the arrays."""
        moves: dict[Buffer, tuple[Array, Array]] = {}
        pending = [root for root in _roots(record.values()) if self._is_fresh(root)]
        while pending:
            if (root := pending.pop()) in moves:
                continue
            holders = {name: value for name, value in record.items() if root in _roots([value])}
            if not holders:
                continue
            name, array = next(iter(holders.items()))
            if (
                not isinstance(array, Array)
                or root.origin is not Origin.LOCAL
                or any(v != array for v in holders.values())
            ):
                return record
            if (home := self._home_for(name, array)) is None:
                return record
            moves[root] = array, home
            pending.append(home.buffer)
        order: list[Buffer] = []
        while len(order) < len(moves):
            ready = [root for root, (_, home) in moves.items() if home.buffer in order or home.buffer not in moves]
            if not (ready := [root for root in ready if root not in order]):
                return record
            order += ready
        for root in order:
            assign(self._b, moves[root][1], moves[root][0])
        homes = dict(moves.values())
        return {name: homes.get(value, value) if isinstance(value, Array) else value for name, value in record.items()}

    def _home_for(self, name: str, array: Array) -> Array | None:
        b, homes = self._b, self._homes.setdefault(name, [])
        for home in homes:
            if home.dtype == array.dtype and has_shape(b, array, home.shape):
                return home
        with b.at(self._depth):
            if len(homes) >= _MAX_HOMES or b.visible(array.shape) != array.shape:
                return None
            sizes = [size if b.prover.interval(size)[0] >= 0 else maximum(size, 0) for size in array.shape]
            buffer = allocate(b, array.dtype, sizes).buffer
        buffer.sizes = array.shape
        homes.append(whole(buffer))
        return homes[-1]
