"""Reads a program of `torch.export`, or its `.pt2` file, as a model's source."""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from loopweave._driver.pytorch.decompositions import decompositions
from loopweave._driver.pytorch.describing import Describer, is_item, name_of, op_name, place_of, value_of
from loopweave._driver.pytorch.tensors import memory_of
from loopweave._frontend.torch.registry import LOWERINGS
from loopweave._graph.nodes import dense_strides
from loopweave._support.errors import MissingModel, ModelError, NotAModel
from loopweave._support.source import Contents, Source


def read_archive(path: str | os.PathLike[str]) -> Source:
    name = os.fsdecode(path)
    try:
        with open(name, "rb") as file:
            program = torch.export.load(file)
    except OSError as error:
        raise MissingModel(f"{name}: cannot read the model: {error.strerror}") from None
    except Exception as error:  # Its reader has no error of its own.
        raise NotAModel(f"{name}: this is not what torch.export.save writes: {error}") from None
    return read_program(program, name)


def read_program(exported: Any, name: str = "<ExportedProgram>") -> Source:
    """A buffer that the program changes becomes an input, and its new value an output of the same name."""
    table = {**torch.export.default_decompositions(), **decompositions()}
    exported = exported.run_decompositions({op: rule for op, rule in table.items() if str(op) not in LOWERINGS})
    graph, signature = exported.graph, exported.graph_signature
    changed = {spec.target for spec in signature.output_specs if spec.kind != OutputKind.USER_OUTPUT}
    fed, fixed, state = [], [], {**exported.state_dict, **exported.constants}
    for spec, node in zip(signature.input_specs, graph.find_nodes(op="placeholder")):
        if spec.kind != InputKind.USER_INPUT and spec.target not in changed:
            fixed.append((node, state[spec.target]))
        elif isinstance(value_of(node), torch.Tensor):
            fed.append(node)
    sizes = (size for node in fed for size in value_of(node).shape if isinstance(size, torch.SymInt))
    describer = Describer(symbols := sorted({size.node.expr.name for size in sizes if size.node.expr.is_Symbol}))
    nodes = [node for node in graph.nodes if node.op == "call_function" and _gives_tensors(node) and not is_item(node)]
    objections = {op_name(node): (place_of(node), why) for node in nodes if (why := describer.objection_to(node))}
    if objections:
        listed = "; ".join(f"{op} at {place}: {why}" for op, (place, why) in objections.items())
        raise ModelError(f"{name}: it cannot be compiled: {listed}", hint="torch.compile leaves such ops to PyTorch")
    weights = {node.name: _bytes_of(tensor) for node, tensor in fixed if node.users}
    program = {
        "symbols": symbols,
        "inputs": [describer.tensor(node.name, value_of(node)) for node in fed],
        "constants": [
            describer.tensor(node.name, tensor, dense_strides(tensor.shape)) for node, tensor in fixed if node.users
        ],
        "nodes": [*map(describer.node, nodes)],
        "outputs": _outputs(graph.output_node().args[0], signature, name),
    }
    return Source(name, Contents(json.dumps(program).encode()), supplied=weights, is_aten=True)


def _bytes_of(tensor: torch.Tensor) -> Any:
    """A copy, which keeps the model as it is now, whatever becomes of the module."""
    dense = tensor.detach().contiguous()
    return memory_of(dense).view(np.uint8).copy()


def _gives_tensors(node: Node) -> bool:
    """The others compute sizes, or check what the signature states already."""
    return isinstance(value_of(node), torch.Tensor | list | tuple)


def _outputs(results: Any, signature: Any, source: str) -> list[dict[str, Any]]:
    inputs = {spec.target or spec.arg.name: spec.arg.name for spec in signature.input_specs}
    outputs, count = [], 0
    for spec, node in zip(signature.output_specs, results):
        if node is None:
            continue
        if not isinstance(node, Node) or not isinstance(value_of(node), torch.Tensor):
            raise ModelError(f"{source}: it returns something other than a tensor")
        is_returned = spec.kind == OutputKind.USER_OUTPUT
        name, count = f"output_{count}" if is_returned else inputs[spec.target], count + is_returned
        outputs.append({"name": name, "value": name_of(node), "order": list(range(value_of(node).dim()))})
    return sorted(outputs, key=lambda output: output["name"] in inputs.values())
