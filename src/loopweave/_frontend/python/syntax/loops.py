"""`for` and `while` statements."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from loopweave._frontend.python.library.iteration import Iteration, iteration_of
from loopweave._frontend.python.syntax.assignments import Assignments
from loopweave._frontend.python.syntax.frames import RESULT, RETURNS, RUNNING, SKIPS, STOPS
from loopweave._frontend.python.syntax.liveness import Loop, has, has_break, names_assigned
from loopweave._frontend.python.syntax.rebinding import Rebinding
from loopweave._frontend.python.tracing.branching import Record, branch
from loopweave._frontend.python.tracing.checks import assume
from loopweave._frontend.python.tracing.logic import all_hold, narrowed, negate
from loopweave._frontend.python.tracing.looping import counted, repeated
from loopweave._frontend.python.tracing.values import FALSE, TRUE, Absent, Scalar, Tuple, Value
from loopweave._support.symbolic import Dim


class _Rotates(Exception):
    def __init__(self, rebinding: Rebinding, period: int) -> None:
        self.rebinding, self.period = rebinding, period


def flag(record: Record, name: str) -> Scalar:
    value = record.get(name, FALSE)
    return value if isinstance(value, Scalar) else FALSE


class Loops(Assignments):
    def run(self, statements: Sequence[ast.stmt]) -> None:
        raise NotImplementedError

    def split(
        self, condition: Scalar, yes: Callable[[], None], no: Callable[[], None], *, is_written: bool = False
    ) -> None:
        """Runs each arm on its own copy of the variables."""
        frame, before = self.frame, self.frame.variables

        def arm(body: Callable[[], None]) -> Record:
            frame.variables = dict(before)
            body()
            return frame.variables

        frame.variables = branch(self.b, condition, lambda: arm(yes), lambda: arm(no), is_written=is_written)

    def unless(self, name: str, body: Callable[[], None]) -> None:
        """Runs `body` if a jump was not taken."""

        def running() -> None:
            self.frame.variables.update(RUNNING)
            body()

        self.split(flag(self.frame.variables, name), lambda: None, running)

    def _carried(self, loop: Loop) -> Record:
        live = self.liveness.at_head[loop] | self.liveness.after[loop]
        names = sorted(names_assigned(loop.target if isinstance(loop, ast.For) else loop.test, *loop.body) & live)
        if has(ast.Return, loop.body):
            names += [STOPS, RETURNS, RESULT]
        elif has_break(loop.body):
            names.append(STOPS)
        return {name: narrowed(self.b, self.frame.variables.get(name, Absent.UNUSED)) for name in names}

    def _rebinding(self, loop: Loop, initial: Record) -> Rebinding:
        live = self.liveness.at_head[loop] | self.liveness.after[loop]
        others = [value for name, value in self.frame.variables.items() if name in live and name not in initial]
        for frame in self.b.unit.frames:
            others += frame.held if frame is self.frame else [*frame.held, *frame.variables.values()]
        return Rebinding(self.b, initial, others)

    def _iteration(self, loop: Loop, outer: Record, given: Record, item: Callable[[], Value] | None) -> Record:
        self.frame.variables = outer | given | RUNNING
        if item is not None and isinstance(loop, ast.For):
            self.locate(loop)
            self.assign(loop.target, item())
        self.run(loop.body)
        return {name: self.frame.variables.get(name, Absent.UNUSED) for name in given}

    def _leave(self, loop: Loop, variables: Record) -> None:
        self.frame.variables = variables
        has_stopped, returns = flag(variables, STOPS), variables[RETURNS]
        variables[SKIPS] = variables[STOPS] = returns

        def otherwise() -> None:
            self.frame.variables.update(RUNNING)
            self.run(loop.orelse)

        if loop.orelse:
            self.split(has_stopped, lambda: None, otherwise)

    def run_while(self, loop: ast.While) -> None:
        b, outer, initial = self.b, self.frame.variables, self._carried(loop)
        rebinding, is_endless = self._rebinding(loop, initial), isinstance(loop.test, ast.Constant) and loop.test.value
        assigned = names_assigned(loop.test)

        def test(packed: Record) -> tuple[Scalar, Record]:
            def evaluate() -> Record:
                self.frame.variables = outer | rebinding.unpacked(packed)
                truth = self.condition(loop.test)
                return {"": truth} | {name: self.frame.variables[name] for name in assigned if name in packed}

            found = branch(b, negate(b, flag(packed, STOPS)), evaluate, lambda: packed | {"": FALSE})
            passed = {name: found[name] for name in assigned if name in packed}
            return flag(found, ""), packed | passed

        def body(_: Dim, packed: Record) -> Record:
            return rebinding.packed(rebinding.at_home(self._iteration(loop, outer, rebinding.unpacked(packed), None)))

        self.locate(loop)
        final = outer | rebinding.unpacked(repeated(b, rebinding.packed(initial), test, body))
        if is_endless and not has_break(loop.body):
            final |= {STOPS: TRUE, RETURNS: TRUE}
        self._leave(loop, final)

    def run_for(self, loop: ast.For) -> None:
        source = self.kept(loop.iter)
        self.locate(loop.iter)
        items = iteration_of(self.b, source)
        self.frame.held.append(items if isinstance(items, Tuple) else items.sources)
        self.locate(loop)
        try:
            if isinstance(items, Tuple):
                self._unrolled(loop, items.items)
            else:
                outer = self.frame.variables
                self.frame.variables = outer | self._counted(loop, items, outer)
        finally:
            self.frame.held.pop()
        self._leave(loop, self.frame.variables)

    def _unrolled(self, loop: ast.For, items: Sequence[Value]) -> None:
        for item in items:

            def iteration(item: Value = item) -> None:
                self.assign(loop.target, item)
                self.run(loop.body)

            self.unless(STOPS, iteration)

    def _counted(self, loop: ast.For, items: Iteration, outer: Record) -> Record:
        b, initial = self.b, self._carried(loop)
        rebinding, has_versions = self._rebinding(loop, initial), not has((ast.For, ast.While), loop.body)
        names = [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)]

        def step(indices: Sequence[Dim], given: Record) -> Record:
            return self._iteration(loop, outer, given, lambda: items.at(indices))

        def level(indices: Sequence[Dim], packed: Record) -> Record:
            if len(indices) == len(items.axes):
                outcome = step(indices, rebinding.unpacked(packed))
                if STOPS not in initial and len(indices) == 1 and (period := rebinding.period(outcome)):
                    raise _Rotates(rebinding, period)
                return rebinding.packed(rebinding.at_home(outcome))

            def body(index: Dim, record: Record) -> Record:
                return level([*indices, index], record)

            span, name = items.axes[len(indices)], names[min(len(indices), len(names) - 1)] if names else ""
            if STOPS in initial:
                return repeated(b, packed, lambda record: (negate(b, flag(record, STOPS)), record), body, span)
            is_innermost = has_versions and len(indices) + 1 == len(items.axes)
            return counted(b, *span, packed, body, name=name, has_versions=is_innermost)

        location = b.location
        try:
            return rebinding.unpacked(level([], rebinding.packed(initial)))
        except _Rotates as rotation:
            if rotation.rebinding is not rebinding:
                raise
            period = rotation.period

        def rounds(index: Dim, packed: Record) -> Record:
            record = rebinding.unpacked(packed)
            for turn in range(period):
                record = step([lower + index * period + turn], record)
            return rebinding.packed(rebinding.at_home(record))

        def last_turns(turn: int, record: Record) -> Record:
            if turn == period - 1:
                return record
            index = lower + count // period * period + turn
            remains = all_hold(b, [upper - 1 - index, upper - lower])
            return branch(b, remains, lambda: last_turns(turn + 1, step([index], record)), lambda: record)

        # With the body repeated until the arrays are back in their places, each access names one buffer.
        ((lower, upper),), b.location = items.axes, location
        count = upper - lower if assume(b, upper - lower, for_function_only=True) else b.greatest(upper - lower, 0)
        final = counted(b, 0, count // period, rebinding.packed(initial), rounds, name=names[0] if names else "")
        return last_turns(0, rebinding.unpacked(final))
