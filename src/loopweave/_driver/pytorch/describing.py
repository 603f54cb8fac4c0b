"""Writes the nodes of an FX graph of ATen ops as the plain data that `_frontend/torch/importer.py` reads."""

from __future__ import annotations

import functools
import json
import operator
import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node

from loopweave._frontend.torch.importer import objection_to
from loopweave._graph.nodes import dense_strides
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum, product, symbol, to_json

DTYPES = {
    getattr(torch, name): name
    for name in ("bool", "uint8", "int8", "int16", "int32", "int64", "bfloat16", "float16", "float32", "float64")
}
_STORAGE_ARGUMENTS = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
# The argument of each op that may count from the end.
_POSITIONS = {"slice": "start", "slice_scatter": "start", "select": "index", "select_scatter": "index"}
_FRAME = re.compile(r'File "(.*)", line (\d+)')
_SIZE_FUNCTIONS: dict[str, Any] = {
    "Add": operator.add, "Mul": operator.mul, "Max": maximum, "Min": minimum, "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv, "CeilDiv": ceil_div, "Mod": operator.mod, "PythonMod": operator.mod,
}  # fmt: skip


class Unsupported(Exception):
    """Its message says why a node stays with PyTorch."""


def value_of(node: Node) -> Any:
    return node.meta.get("val")


def is_item(node: Node) -> bool:
    return node.target is operator.getitem


def name_of(node: Node) -> str:
    return f"{name_of(node.args[0])}.{node.args[1]}" if is_item(node) else str(node.name)


def op_name(node: Node) -> str:
    return str(
        node.target if isinstance(node.target, torch._ops.OpOverload) else getattr(node.target, "__name__", node)
    )


def place_of(node: Node) -> str:
    """The innermost line that is not PyTorch's own."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not Path(frame[0]).is_relative_to(Path(torch.__file__).parent)] or frames
    return f"{Path(own[-1][0]).name}:{own[-1][1]}" if own else f"node {node.name!r}"


def _hint(size: Any) -> int:
    return int(size.node.hint or 0 if isinstance(size, torch.SymInt) else size)


def memory_order(tensor: torch.Tensor) -> list[int]:
    return sorted(range(tensor.dim()), key=lambda axis: -_hint(tensor.stride(axis)))


class Describer:
    def __init__(self, symbols: Container[str], device: torch.device | None = None) -> None:
        """`symbols` are those whose values are at hand when the program is called. All tensors must lie on `device`."""
        self._symbols, self._device = symbols, device
        self._objections: dict[str, str | None] = {}
        self.node = functools.cache(self._node)

    def size(self, size: Any) -> Dim:
        return self._formula(size.node.expr) if isinstance(size, torch.SymInt) else int(size)

    def _formula(self, expr: Any) -> Dim:
        kind = type(expr).__name__
        if expr.is_Integer:
            return int(expr)
        if expr.is_Symbol and expr.name in self._symbols:
            return symbol(str(expr.name))
        if expr.is_Symbol:
            raise Unsupported("one of its sizes depends on data")
        if kind in ("Pow", "PowByNatural") and expr.args[1].is_Integer and expr.args[1] >= 0:
            return product([self._formula(expr.args[0])] * int(expr.args[1]))
        if kind not in _SIZE_FUNCTIONS:
            raise Unsupported(f"it has the size {expr}")
        return functools.reduce(_SIZE_FUNCTIONS[kind], map(self._formula, expr.args))

    def tensor(self, name: str, tensor: torch.Tensor, strides: Sequence[Dim] | None = None) -> dict[str, Any]:
        if self._device not in (None, tensor.device):
            raise Unsupported(f"it has a tensor on {tensor.device}")
        if tensor.dtype not in DTYPES:
            raise Unsupported(f"it has a tensor of {tensor.dtype}")
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_neg():
            raise Unsupported("it has a tensor that is not a plain array")
        shape = [to_json(self.size(size)) for size in tensor.shape]
        steps = None if strides is None else [*map(to_json, strides)]
        return {"name": name, "dtype": DTYPES[tensor.dtype], "shape": shape, "strides": steps}

    def strides(self, tensor: torch.Tensor) -> list[Dim]:
        return [0 if self.size(size) == 1 else self.size(step) for size, step in zip(tensor.shape, tensor.stride())]

    def dense_strides(self, tensor: torch.Tensor) -> list[Dim]:
        """Those that it would have if it had no gaps or repeats."""
        order = memory_order(tensor)
        strides = dense_strides([self.size(tensor.shape[axis]) for axis in order])
        return [strides[order.index(axis)] for axis in range(tensor.dim())]

    def fills_its_memory(self, tensor: torch.Tensor) -> bool:
        return self.strides(tensor) == self.dense_strides(tensor) and self.size(tensor.storage_offset()) == 0

    def _argument(self, argument: Any) -> Any:
        value = value_of(argument) if isinstance(argument, Node) else argument
        if isinstance(argument, Node) and isinstance(value, torch.Tensor):
            return {"value": name_of(argument)}
        if isinstance(value, torch.SymInt):
            return {"size": to_json(self.size(value))}
        if isinstance(value, list | tuple):
            return [*map(self._argument, value)]
        if argument is None or isinstance(value, bool | int | float | str):
            return value
        raise Unsupported(f"it takes a {type(value).__name__}")

    def _node(self, node: Node) -> dict[str, Any]:
        if not isinstance(op := node.target, torch._ops.OpOverload):
            raise Unsupported("it is no ATen op")
        stem, found = op.__name__.partition(".")[0], value_of(node)
        given = dict(zip((parameter.name for parameter in op._schema.arguments), node.args)) | node.kwargs
        named = {p.name: given.get(p.name, p.default_value) for p in op._schema.arguments}
        # PyTorch has already made a position's sign a condition of this compile.
        position = named[_POSITIONS[stem]] if stem in _POSITIONS else None
        if isinstance(position, Node) and _hint(value_of(position)) < 0:
            from_start = value_of(named["self"]).shape[named["dim"]] + value_of(position)
            named[_POSITIONS[stem]] = torch.sym_max(from_start, 0)
        arguments = [self._argument(value) for name, value in named.items() if name not in _STORAGE_ARGUMENTS]
        if stem == "as_strided":
            arguments.append(memory_order(base) if self.fills_its_memory(base := value_of(node.args[0])) else None)
        if isinstance(found, torch.Tensor):
            results: list[Any] = [self.tensor(node.name, found)]
        elif isinstance(found, list | tuple) and found and isinstance(found[0], torch.Tensor):
            used = {user.args[1]: name_of(user) for user in node.users if is_item(user) and user.users}
            wanted = (own if n in used or not n else None for n, own in enumerate(found))
            results = [
                self.tensor(used.get(n, ""), own) if torch.is_tensor(own) else None for n, own in enumerate(wanted)
            ]
        else:
            raise Unsupported("it gives no tensor")
        promoted = _promoted(node) if stem in _COMPARISONS else None
        return {
            "op": str(op),
            "arguments": arguments,
            "results": results,
            "promoted": promoted,
            "where": place_of(node),
        }

    def objection_to(self, node: Node) -> str | None:
        try:
            described = self.node(node)
            tensors = (own for own in node.all_input_nodes if isinstance(value_of(own), torch.Tensor))
            operands = [self.tensor(name_of(own), value_of(own)) for own in tensors]
        except Unsupported as reason:
            return str(reason)
        # Layers repeat, and differ only in names.
        key = re.sub(r'"(name|value|where)": "[^"]+"', "", json.dumps([described, operands]))
        if key not in self._objections:
            self._objections[key] = objection_to(described, operands)
        return self._objections[key]


def _promoted(comparison: Node) -> str | None:
    values = (value_of(own) if isinstance(own, Node) else own for own in comparison.args)
    return DTYPES.get(torch.result_type(*(0 if isinstance(value, torch.SymInt) else value for value in values)))


def symbols_in(described: Any) -> set[str]:
    """The names in the sizes of a program, or of a part of one."""

    def names(size: Any) -> set[str]:
        if isinstance(size, int):
            return set()
        atoms = [atom for _, *factors in size for atom in factors]
        return set().union(*({atom} if isinstance(atom, str) else names(atom[1]) | names(atom[2]) for atom in atoms))

    if isinstance(described, list):
        return set().union(*map(symbols_in, described))
    if not isinstance(described, dict):
        return set()
    sizes = [*described.get("shape", ()), *(described.get("strides") or ()), described.get("size", 0)]
    return set().union(*map(names, sizes), *(symbols_in(described.get(key)) for key in ("arguments", "results")))
