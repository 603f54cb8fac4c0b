"""Branches and loops. Their bodies are given as Python functions over tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from loopweave._graph.build.scope import Scope, building, current_scope, invalid, require_equal, require_storable
from loopweave._graph.build.tensor import Tensor, constant, copy, full, in_memory
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import (
    BOOL,
    COMPUTED,
    KNOWN,
    Body,
    Branch,
    Control,
    Loop,
    Node,
    Outcome,
    Parameter,
    Shape,
    View,
    topological_order,
)
from loopweave._runtime.signature import Guard, format_shape
from loopweave._support.errors import ModelError
from loopweave._support.symbolic import Dim, Measured, leaves, minimum, symbol

Arm = Callable[[], Sequence[Tensor]]


class ArmsDiffer(Exception):
    """No one tensor can stand for what the two arms give."""


@dataclass(frozen=True)
class Iteration:
    """What one iteration of a loop gives."""

    carried: Sequence[Tensor]
    stacked: Sequence[Tensor] = ()
    goes_on: Tensor | None = None


def own_buffers(tensors: Sequence[Tensor]) -> tuple[Node, ...]:
    """For each, a node of this scope that holds just its elements, in order."""
    nodes: dict[Node, None] = {}
    for tensor in tensors:
        node = tensor.node
        is_usable = isinstance(node, COMPUTED) and node.level == current_scope().level and node not in nodes
        nodes[node if is_usable and tensor.is_whole else copy(tensor).node] = None
    return tuple(nodes)


def close_body(scope: Scope, outputs: tuple[Node, ...], checks: Sequence[Guard], sizes: Sequence[Dim] = ()) -> Body:
    # A kernel may rely on any check that was asked for before it, so the sizes for those are found first.
    return Body(topological_order([*scope.controls, *outputs], scope.level), outputs, tuple(checks), tuple(sizes))


def _closed(scope: Scope, tensors: Sequence[Tensor], sizes: Sequence[Dim]) -> Body:
    with building(scope):
        outputs = own_buffers(tensors)
    return close_body(scope, outputs, list(scope.guards.values()), sizes)


def captured_by(bodies: Sequence[Body]) -> list[View]:
    read = (operand.node for body in bodies for node in body.nodes for operand in node.operands)
    level = current_scope().level
    return [View.of(node) for node in dict.fromkeys(read) if node.level <= level and not isinstance(node, KNOWN)]


def _is_local(size: Dim, scope: Scope, others: Sequence[Measured] = ()) -> bool:
    own = {*others, *(name for control in scope.controls for name in control.symbols)}
    return not own.isdisjoint(leaves(size))


def _outcomes(control: Control, tensors: Sequence[Tensor], shapes: Sequence[Shape]) -> list[Tensor]:
    scope = current_scope()
    scope.add(control, None)
    nodes = (Outcome(t.dtype, s, (View.of(control),), position=n) for n, (t, s) in enumerate(zip(tensors, shapes)))
    return [Tensor.of(scope.add(node, None)) for node in nodes]


def _build_arms(arms: Sequence[Arm]) -> list[tuple[Scope, Sequence[Tensor]]]:
    """An arm may be invalid at the sizes for which the other is taken. It then fails only if it runs."""
    scopes, given, errors = [current_scope().inner() for _ in arms], {}, {}
    for number, arm in enumerate(arms):
        try:
            with building(scopes[number]):
                given[number] = arm()
        except ModelError as error:
            errors[number] = error
    for number, failure in errors.items():
        if not given:
            raise failure
        with building(current_scope().inner()) as scopes[number]:
            scopes[number].guards[-1, False] = Guard(-1, False, str(failure), assumed=False)
            shapes = ([0 if _is_local(n, scopes[1 - number]) else n for n in t.shape] for t in given[1 - number])
            given[number] = [full(shape, 0, t.dtype) for shape, t in zip(shapes, given[1 - number])]
    return [(scope, given[number]) for number, scope in enumerate(scopes)]


def branch(condition: Tensor, then: Arm, otherwise: Arm) -> list[Tensor]:
    """Raises `ArmsDiffer` if a result's rank would depend on the condition."""
    (first, firsts), (second, seconds) = _build_arms([then, otherwise])
    if [t.dtype for t in firsts] != [t.dtype for t in seconds]:
        raise invalid("its branches give different types")
    if [t.rank for t in firsts] != [t.rank for t in seconds]:
        raise ArmsDiffer
    merged: dict[tuple[Dim, Dim], Measured] = {}

    def merge(one: Dim, other: Dim) -> Dim:
        if one != other and (one, other) not in merged:
            merged[one, other] = current_scope().new_symbol()
        return one if one == other else symbol(merged[one, other])

    shapes = [tuple(map(merge, one.shape, other.shape)) for one, other in zip(firsts, seconds)]
    bodies = (_closed(first, firsts, [one for one, _ in merged]), _closed(second, seconds, [n for _, n in merged]))
    operands = (in_memory(condition), *captured_by(bodies))
    return _outcomes(Branch(BOOL, (), operands, symbols=tuple(merged.values()), bodies=bodies), firsts, shapes)


def loop(
    limit: Dim,
    initial: Sequence[Tensor],
    iteration: Callable[[Dim, list[Tensor]], Iteration],
    starts: Tensor | None = None,
) -> list[Tensor]:
    """At most `limit` iterations. Gives the last carried values, then each stacked value along a new axis 0."""
    outer, index = current_scope(), current_scope().new_symbol()
    carried: dict[tuple[int, int], Measured] = {}
    while True:
        shapes = [
            tuple(symbol(carried[n, axis]) if (n, axis) in carried else size for axis, size in enumerate(t.shape))
            for n, t in enumerate(initial)
        ]
        with building(outer.inner()) as scope:
            parameters = tuple(scope.add(Parameter(t.dtype, shape), None) for t, shape in zip(initial, shapes))
            given = iteration(symbol(index), [*map(Tensor.of, parameters)])
        if not (changing := [place for place in _changing_sizes(parameters, given.carried) if place not in carried]):
            break
        carried |= {place: outer.new_symbol() for place in changing}

    ends_early = given.goes_on is not None and not scalar_of(given.goes_on)
    has_fixed_count = not ends_early and (starts is None or bool(scalar_of(starts)))
    sizes = {name: (initial[n].shape[axis], given.carried[n].shape[axis]) for (n, axis), name in carried.items()}
    for tensor in given.stacked:
        shape: list[Dim] = [limit if has_fixed_count else symbol(index)]
        with building(scope):
            for size in tensor.shape:
                if _is_local(size, scope, [index, *carried.values()]):
                    sizes[name := outer.new_symbol()] = (0, size)
                    problem = "the shape of a stacked output changes between iterations"
                    require_equal(minimum(symbol(index), 1) * (size - symbol(name)), 0, problem)
                    size = symbol(name)
                shape.append(size)
            require_storable((symbol(index) + 1 if ends_early else limit, *tensor.shape), "a stacked output")
        shapes.append(tuple(shape))
    with building(scope):
        # Kernels rely on aligned operands, and a slice of the stack starts anywhere, so it is only ever written.
        results = [*given.carried, *map(copy, given.stacked)]
    tests = [given.goes_on] if given.goes_on is not None and ends_early else []
    body = _closed(scope, results + tests, [following for _, following in sizes.values()])
    first = in_memory(constant(True) if starts is None else starts)
    node = Loop(
        BOOL,
        (),
        (first, *map(View.of, own_buffers(initial)), *captured_by([body])),
        symbols=(index, *sizes),
        bodies=(body,),
        parameters=parameters,
        limit=limit,
        initial_sizes=tuple(size for size, _ in sizes.values()),
        ends_early=ends_early,
    )
    return _outcomes(node, results, shapes)


def _changing_sizes(parameters: Sequence[Node], following: Sequence[Tensor]) -> list[tuple[int, int]]:
    places = []
    for number, (old, new) in enumerate(zip(parameters, following, strict=True)):
        if old.dtype != new.dtype or len(old.shape) != new.rank:
            before, after = (f"{value.dtype}{format_shape(value.shape)}" for value in (old, new))
            raise invalid(f"a carried value changes from {before} to {after}; only its sizes may change")
        places += [(number, axis) for axis, size in enumerate(new.shape) if size != old.shape[axis]]
    return places
