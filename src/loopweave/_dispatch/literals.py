"""Lets kernels that differ only in some numbers, such as the scales of quantised layers, share a function.

Those numbers are then read from the weights, which costs no more than reading them from beside the code.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loopweave._dispatch.kernels import Buffer, HostStep, Kernel, Launch, Literal, Load
from loopweave._graph.nodes import Constant, View

# Other ops, such as a shift, a maximum or an integer division, get better code for a number that is known.
_ON_FLOATS, _ON_INTEGERS = ("add", "sub", "mul", "div", "lt", "select"), ("add", "sub")
_Place = tuple[int, int]
"""A step, and one of its arguments."""


def load_differing_literals(items: Sequence[Launch | HostStep]) -> list[Launch | HostStep]:
    blanks = {item.kernel: _blanked(item.kernel) for item in items if isinstance(item, Launch)}
    values: dict[Kernel, dict[_Place, set[Literal]]] = defaultdict(lambda: defaultdict(set))
    for kernel, blank in blanks.items():
        for place, literal in _literals(kernel).items():
            values[blank][place].add(literal)

    def shared(launch: Launch) -> Launch:
        return _loading(launch, [place for place, seen in values[blanks[launch.kernel]].items() if len(seen) > 1])

    return [shared(item) if isinstance(item, Launch) else item for item in items]


def _literals(kernel: Kernel) -> dict[_Place, Literal]:
    return {
        (number, position): argument
        for number, step in enumerate(kernel.steps)
        for position, argument in enumerate(step.arguments)
        if isinstance(argument, Literal)
        and not step.reduces
        and step.op in (_ON_FLOATS if argument.dtype.kind == "f" else _ON_INTEGERS)
    }


def _with_arguments(kernel: Kernel, arguments: dict[_Place, Literal] | dict[_Place, Load]) -> Kernel:
    steps = (
        replace(step, arguments=tuple(arguments.get((number, n), old) for n, old in enumerate(step.arguments)))
        for number, step in enumerate(kernel.steps)
    )
    return replace(kernel, steps=tuple(steps))


def _blanked(kernel: Kernel) -> Kernel:
    return _with_arguments(kernel, {place: Literal(old.dtype, b"") for place, old in _literals(kernel).items()})


def _loading(launch: Launch, places: Sequence[_Place]) -> Launch:
    if not places:
        return launch
    kernel, literals = launch.kernel, [*map(_literals(launch.kernel).__getitem__, places)]
    loads = {place: Load(number) for number, place in enumerate(places, len(kernel.buffers))}
    buffers = (Buffer(literal.dtype, (0,) * len(kernel.extents), prepacked=True) for literal in literals)
    views = (View.of(Constant(n.dtype, (), data=np.frombuffer(n.data, n.dtype))) for n in literals)
    kernel = replace(_with_arguments(kernel, loads), buffers=(*kernel.buffers, *buffers))
    return replace(launch, kernel=kernel, buffers=(*launch.buffers, *views))
