"""Branches and loops. Their bodies are given as Python functions over tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from loopweave._graph.build.primitives import concatenate
from loopweave._graph.build.scope import Scope, building, current_scope, invalid, require_equal, require_storable
from loopweave._graph.build.tensor import Tensor, constant, copy, in_memory
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import (
    BOOL,
    COMPUTED,
    KNOWN,
    Body,
    Branch,
    Control,
    InsertSlices,
    Loop,
    Map,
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
_Given = TypeVar("_Given")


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


def build_arms(arms: Sequence[Callable[[], _Given]]) -> list[tuple[Scope, _Given | None]]:
    """An arm may be invalid at the sizes for which the other is taken. It gives None, and fails only if it runs."""
    built: list[tuple[Scope, _Given | None]] = []
    errors = []
    for arm in arms:
        try:
            with building(current_scope().inner()) as scope:
                built.append((scope, arm()))
        except ModelError as error:
            errors.append(error)
            built.append((scope := current_scope().inner(), None))
            scope.guards[-1, False] = Guard(-1, False, str(error), assumed=False)
    if len(errors) == len(arms):
        raise errors[0]
    return built


def branch(condition: Tensor, then: Arm, otherwise: Arm) -> list[Tensor]:
    """For arms that are valid at all sizes."""
    arms = []
    for arm in (then, otherwise):
        with building(current_scope().inner()) as scope:
            arms.append((scope, arm()))
    return join_arms(condition, arms)


def join_arms(condition: Tensor, arms: Sequence[tuple[Scope, Sequence[Tensor]]]) -> list[Tensor]:
    """The arms give tensors of the same types and ranks.

    Where both add to the end of one tensor, the branch gives only what they add, so that a loop can append in place.
    """
    level, columns = current_scope().level, zip(*(tensors for _, tensors in arms), strict=True)
    bases, rests = [], []
    for column in columns:
        (base, *added), (other, *more) = pieces = [_pieces(tensor, level + 1) for tensor in column]
        is_extended = base == other and bool(added or more) and base.node.level <= level
        bases.append(base if is_extended and not any(_is_local(n, s) for n in base.shape for s, _ in arms) else None)
        rest = list(column)
        for number, (scope, _) in enumerate(arms if bases[-1] is not None else ()):
            with building(scope):
                rest[number] = concatenate([base.slice(0, 0, 0), *pieces[number][1:]], 0)
        rests.append(rest)
    results = _branch(condition, [(scope, [rest[n] for rest in rests]) for n, (scope, _) in enumerate(arms)])
    return [result if base is None else concatenate([base, result], 0) for base, result in zip(bases, results)]


def _pieces(tensor: Tensor, level: int) -> list[Tensor]:
    """What the scope at `level` has joined along axis 0 to make it."""
    node, found = tensor.node, []
    if not isinstance(node, InsertSlices) or node.level != level or tensor != Tensor.of(node):
        return [tensor]
    start: Dim = 0
    for part, offset in zip(node.operands, node.offsets):
        if offset != start or part.shape[1:] != node.shape[1:] or not _is_copy(part.node):
            return [tensor]
        source = part.node.operands[0]
        found.append(Tensor(source.node, source.shape, source.strides, source.offset))
        start = start + part.size
    return [*_pieces(found[0], level), *found[1:]]


def _is_copy(node: Node) -> bool:
    return isinstance(node, Map) and node.op == "cast" and node.operands[0].dtype == node.dtype


def _branch(condition: Tensor, arms: Sequence[tuple[Scope, Sequence[Tensor]]]) -> list[Tensor]:
    (first, firsts), (second, seconds) = arms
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
        appends = []
        for number, parameter in enumerate(parameters):
            base, *added = _pieces(results[number], scope.level)
            if added and base == Tensor.of(parameter):
                appends.append(number)
                results[number] = copy(concatenate(added, 0))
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
        appends=tuple(appends),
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
