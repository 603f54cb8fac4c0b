"""The host's way through a body: its kernels in order, the checks on sizes, and branches and loops."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import StringAttr, UnitAttr, i64
from xdsl.ir import SSAValue

from loopweave._dispatch.kernels import Launch
from loopweave._dispatch.memory import MARGIN
from loopweave._dispatch.plan import BodyPlan
from loopweave._dispatch.tile_groups import GroupLaunch, Item
from loopweave._graph.nodes import Body, Branch, Control, CustomCall, Draw, Loop, Measure, Node, Outcome, View
from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._ir.diagnostics import location_of
from loopweave._ir.dialects.host_ops import ASSUMED
from loopweave._lowering.host.calls import BYTE, BYTES, Assignment, Host, bytes_in
from loopweave._runtime.signature import Guard
from loopweave._support.symbolic import MAX_DIMENSION, Dim, leaves, symbol


@dataclass(frozen=True)
class Flow:
    plans: Mapping[Body, BodyPlan]

    def steps(self, host: Host, body: Body) -> Iterator[tuple[Item, str]]:
        """Emits each item, and then yields it with its function's name. The caller finds the outputs' memory."""
        items, plan = self.plans[body].items, self.plans[body].memory
        arena = functools.cache(lambda number: host.keep(plan.sizes[number] + MARGIN))

        def planned(node: Node) -> Assignment:
            return arena(plan.places[node][0]), plan.places[node][1]

        host.makers.update((node, partial(planned, node)) for node in plan.places)
        outcomes = defaultdict(list)
        for node in body.nodes:
            if isinstance(node, Outcome):
                outcomes[node.operands[0].node].append(node)
        checks = _check_known(host, body.checks)
        for item in items:
            if isinstance(item, Launch | GroupLaunch):
                yield item, host.call(item)
                continue
            host.b.location = location_of(item.node.origin)
            values, count = self._control(host, item.node), len(item.node.symbols)
            host.sizes.update(zip(item.node.symbols, map(symbol, values)))
            host.assignments.update((node, (values[count + node.position], 0)) for node in outcomes[item.node])
            checks = _check_known(host, checks)
            yield item, ""

    def _run(self, host: Host, body: Body) -> None:
        list(self.steps(host, body))

    def _control(self, host: Host, node: Control) -> Sequence[SSAValue]:
        """The values of its symbols, and then the memory of its results."""
        b = host.b
        if isinstance(node, Branch):
            kinds = [types.INDEX] * len(node.symbols) + [BYTES] * len(node.bodies[0].outputs)
            return b.choose(host.read(node.operands[0]), [partial(self._arm, host, arm) for arm in node.bodies], kinds)
        if isinstance(node, Loop):
            return self._loop(host, node)
        if isinstance(node, CustomCall):
            return host.call_custom(node)
        if isinstance(node, Measure):
            value = Number(b, host.read(node.operands[0]))
            b.require(value.compare("", "ule", MAX_DIMENSION).value, node.assert_message)
        else:
            assert isinstance(node, Draw)
            value = Number(b, b.value("host.count" if node.is_repeatable else "host.clock", to=i64)) & MAX_DIMENSION
        return [value.convert("arith.index_cast", types.INDEX).value]

    def _arm(self, host: Host, body: Body) -> list[SSAValue]:
        host.makers.update((node, partial(host.keep_for, node)) for node in body.outputs)
        self._run(host, body)
        return [*map(host.index, body.sizes), *(host.assignment(node)[0] for node in body.outputs)]

    def _loop(self, host: Host, loop: Loop) -> Sequence[SSAValue]:
        b, (body,), count = host.b, loop.bodies, len(loop.parameters)
        index, sizes = symbol(loop.symbols[0]), len(loop.symbols)
        results = body.outputs[: len(body.outputs) - loop.ends_early]

        def test(state: Sequence[SSAValue]) -> list[SSAValue]:
            goes_on, *rest = state
            return [b.value("arith.andi", goes_on, b.compare("slt", rest[0], host.index(loop.limit))), *rest]

        def alternating(node: Node) -> Assignment:
            """The last iteration's value is still being read."""
            return b.choose(b.holds([host.lowered(index % 2 - 1)]), [lambda: host.keep_for(node)[:1]] * 2, [BYTES])[
                0
            ], 0

        def stacked(node: Node, memory: SSAValue) -> Assignment:
            size = bytes_in(node)
            grown = _grown(host, memory, index * size, size) if loop.ends_early else host.keep(loop.limit * size)
            return grown, index * size

        def appended(parameter: Node, node: Node) -> Assignment:
            used = bytes_in(parameter)
            return _grown(host, host.assignment(parameter)[0], used, bytes_in(node)), used

        def step(state: Sequence[SSAValue]) -> list[SSAValue]:
            host.sizes.update(zip(loop.symbols, map(symbol, state)))
            host.assignments.update((node, (memory, 0)) for node, memory in zip(loop.parameters, state[sizes:]))
            host.makers.update((node, partial(host.keep_for, node)) for node in body.outputs)
            host.makers.update((node, partial(alternating, node)) for node in results[:count])
            host.makers.update((results[n], partial(appended, loop.parameters[n], results[n])) for n in loop.appends)
            host.makers.update((n, partial(stacked, n, m)) for n, m in zip(results[count:], state[sizes + count :]))
            self._run(host, body)
            last = body.outputs[-1] if loop.ends_early else None
            goes_on = b.constant(1, types.integer(1)) if last is None else host.read(View(last, (), ()))
            return [
                goes_on,
                *map(host.index, (index + 1, *body.sizes)),
                *(host.assignment(node)[0] for node in results),
            ]

        firsts = [host.assignment(view.node) for view in loop.operands[1 : 1 + count]]
        memories = [
            b.view(memory, symbol(host.index(start)), BYTE, [symbol(host.index(bytes_in(view.node)))])
            for (memory, start), view in zip(firsts, loop.operands[1:])
        ]
        state = [*map(host.index, (0, *loop.initial_sizes)), *memories, *(host.keep(0) for _ in results[count:])]
        return b.repeat([host.read(loop.operands[0]), *state], test, step, [value.type for value in state])


def _grown(host: Host, memory: SSAValue, used: Dim, more: Dim) -> SSAValue:
    """Memory that starts with the `used` bytes of `memory`, and has room for `more`."""
    b = host.b

    def grow() -> list[SSAValue]:
        larger = b.alloc(BYTE, [symbol(host.index(2 * (used + more)))])
        b.create("memref.copy", [b.view(buffer, 0, BYTE, [symbol(host.index(used))]) for buffer in (memory, larger)])
        return [larger]

    room = symbol(b.value("memref.dim", memory, b.index(0)))
    return b.choose(b.holds([room - host.lowered(used + more)]), [lambda: [memory], grow], [BYTES])[0]


def _check_known(host: Host, guards: Sequence[Guard]) -> list[Guard]:
    """Returns those that must wait for further sizes."""
    waiting = []
    for guard in guards:
        if not all(leaf in host.sizes for leaf in leaves(guard.constraint)):
            waiting.append(guard)
            continue
        holds = host.b.compare("eq" if guard.exact else "sge", host.index(guard.constraint), host.b.index(0))
        check = host.b.create("cf.assert", [holds], [], {"msg": StringAttr(guard.explanation)})
        if guard.assumed:
            check.attributes[ASSUMED] = UnitAttr()
    return waiting
