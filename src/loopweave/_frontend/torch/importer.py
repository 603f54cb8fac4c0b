"""Builds the graph for a program of ATen ops, which `_driver/pytorch/describing.py` has written as plain data.

A program has `symbols`, `inputs`, `constants`, `nodes` and `outputs`. A tensor that has `strides` arrives as the flat
range of memory that it spans. A constant's bytes are the source's external data of its name.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import loopweave._frontend.torch.ops  # noqa: F401  Fills the table of lowerings.
from loopweave._frontend.graphs import finished_graph
from loopweave._frontend.torch.registry import LOWERINGS, Call, working_type
from loopweave._graph.build.primitives import reshape
from loopweave._graph.build.scope import Scope, building, current_scope, invalid, require_equal
from loopweave._graph.build.sizing import Unresolved
from loopweave._graph.build.storage_types import convert
from loopweave._graph.build.tensor import Tensor, constant, full
from loopweave._graph.nodes import DType, Graph, Input, Shape, dense_strides
from loopweave._runtime.signature import Port, Signature, SpecialisationKey, format_shape
from loopweave._support.dtypes import dtype_named
from loopweave._support.errors import ModelError, reporting_bugs
from loopweave._support.source import Source
from loopweave._support.symbolic import Dim, as_atom, from_json, substitute, symbol

Described = Mapping[str, Any]


def import_program(source: Source, dims: Mapping[str, int], specialisation: SpecialisationKey) -> Graph:
    program, fixed = json.loads(bytes(source.data)), {**dims, **dict(specialisation.sizes)}
    with building(Scope(source.name)) as scope:
        if unknown := [name for name in dims if name not in program["symbols"]]:
            known = ", ".join(program["symbols"]) or "none"
            raise invalid(f"no input has a dimension {unknown[0]!r}", hint=f"the named dimensions are: {known}")
        importer = _Importer(fixed)
        ports = tuple(importer.add_input(described, position) for position, described in enumerate(program["inputs"]))
        for described in program["constants"]:
            flat = np.frombuffer(source.external(described["name"]).data, dtype_named(described["dtype"]))
            importer.define(described, constant(flat))
        for node in program["nodes"]:
            with reporting_bugs(lambda: scope.place):
                importer.add_node(node)
        outputs = [(own["name"], importer.values[own["value"]].permute(own["order"])) for own in program["outputs"]]
        return finished_graph(Signature(ports, (), tuple(scope.symbols), ()), outputs)


def objection_to(node: Described, operands: Sequence[Described]) -> str | None:
    """Why the node cannot be compiled, which is found by building it alone."""
    if node["op"] not in LOWERINGS:
        return "it is not supported"
    with building(Scope("")) as scope:
        importer = _Importer({})
        try:
            for position, operand in enumerate(operands):
                alone = Input(*importer.kind_of(operand), position=position)
                importer.values[operand["name"]] = Tensor.of(scope.add(alone, None))
            importer.add_node(node)
        except ModelError as error:
            return str(error).removeprefix(f"{scope.place}: ")
        except Unresolved as unresolved:
            return unresolved.missing_keys[0].reason.removeprefix(f"{scope.place}: ")
    return None


class _Importer:
    def __init__(self, fixed: Mapping[str, int]) -> None:
        self._fixed = fixed
        self.values: dict[str, Any] = {}

    def _size(self, described: Any) -> Dim:
        return substitute(from_json(described), lambda name: self._fixed.get(name, symbol(name)))

    def kind_of(self, described: Described) -> tuple[DType, Shape]:
        return dtype_named(described["dtype"]), tuple(map(self._size, described["shape"]))

    def add_input(self, described: Described, position: int) -> Port:
        scope, name, (dtype, shape) = current_scope(), described["name"], self.kind_of(described)
        scope.origin = f"input {name!r}"
        fed = shape if described["strides"] is None else (self._size([[1, f"{name}.span"]]),)
        # A size that is a formula gets a name, since each of a port's is a number or a bare symbol.
        named = tuple(
            size if isinstance(size, int) or isinstance(as_atom(size), str) else symbol(f"{name}[{axis}]")
            for axis, size in enumerate(fed)
        )
        for size, wanted in zip(named, fed):
            require_equal(size, wanted, f"a size must be {wanted}")
        scope.symbols.update((str(size), None) for size in named if not isinstance(size, int))
        scope.inputs[node := scope.add(Input(dtype, named, position=position), None)] = name
        self.define(described, Tensor(node, fed, dense_strides(fed)))
        return Port(name, dtype, named)

    def define(self, described: Described, memory: Tensor) -> None:
        if described["strides"] is not None:
            memory = memory.restride(self.kind_of(described)[1], map(self._size, described["strides"]))
        self.values[described["name"]] = memory

    def _argument(self, described: Any, only_moves: bool) -> Any:
        match described:
            case {"value": name}:
                found = self.values[name]
                return found if only_moves else convert(found, working_type(found.dtype))
            case {"size": size}:
                return self._size(size)
            case list():
                return [self._argument(item, only_moves) for item in described]
        return described

    def add_node(self, node: Described) -> None:
        current_scope().origin = f"{node['where']} ({node['op']})"
        lowering, kinds = LOWERINGS[node["op"]], [result and self.kind_of(result) for result in node["results"]]
        (dtype, shape), is_used = kinds[0], [bool(result and result["name"]) for result in node["results"]]
        if all(0 in kind[1] for kind, used in zip(kinds, is_used) if used):
            results = [kind and full(kind[1], 0, kind[0]) for kind in kinds]
        else:
            call = Call(shape, dtype, is_used, dtype_named(node["promoted"]) if node["promoted"] else None)
            found = lowering.function(call, *self._argument(node["arguments"], lowering.only_moves))
            results = [found] if isinstance(found, Tensor) else found
        for position, described in enumerate(node["results"]):
            if is_used[position]:
                self.values[described["name"]] = _conformed(results[position], *kinds[position])


def _conformed(x: Tensor, dtype: DType, shape: Shape) -> Tensor:
    """PyTorch may spell an equal size differently, and the ops that follow use its spelling."""
    ours, theirs = ([axis for axis, size in enumerate(sizes) if size != 1] for sizes in (x.shape, shape))
    if x.rank == len(shape):
        ours = theirs = list(range(x.rank))
    if len(ours) != len(theirs):
        return reshape(convert(x, dtype), shape)
    for own, other in zip(ours, theirs):
        problem = f"its result would be {format_shape(x.shape)}, where PyTorch's is {format_shape(shape)}"
        require_equal(x.shape[own], shape[other], problem)
    return convert(x.permute(ours).scatter_axes(theirs, shape), dtype)
