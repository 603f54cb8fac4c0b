"""A run of ATen ops as one compiled model. It is compiled at its first call, when its parameters are at hand."""

from __future__ import annotations

import json
import threading
import weakref
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from loopweave._driver.api import load_model
from loopweave._driver.options import make_options
from loopweave._driver.pytorch.changes import digest_of, stamp_of
from loopweave._driver.pytorch.on_gpu import run_on_gpu
from loopweave._driver.pytorch.tensors import memory_of, tensor_of
from loopweave._driver.pytorch.threads import pytorchs_team
from loopweave._runtime.gpus import this_gpu
from loopweave._runtime.model import Model
from loopweave._support.source import Contents, Source
from loopweave._target.cpu import host
from loopweave._target.dot_products import has_dot_product

# One graph may serve many modules of a kind. Beyond this many, their parameters are passed like any input.
_MOST_MODULES = 64
# So is a parameter that has changed this often.
_MOST_CHANGES = 2
_PRODUCTS = ("aten.mm.", "aten.addmm.", "aten.bmm.", "aten.baddbmm.", "aten.convolution.", "aten.mv.", "aten.dot.")


@dataclass(frozen=True)
class Operand:
    described: dict[str, Any]
    is_parameter: bool
    order: Sequence[int] | None
    """For the result of an op, whose strides no guard vouches for: the axes along which it is made dense."""


@dataclass
class _Instance:
    """The part with one module's parameters, each under its position among the operands."""

    stamps: dict[int, Hashable]
    contents: dict[int, tuple[bytes, int]] = field(default_factory=dict)
    changes: Counter[int] = field(default_factory=Counter)
    threads: int = 0
    model: Model | None = None


class CompiledPart:
    """It takes the operands, and then the value of each symbol."""

    def __init__(
        self,
        operands: Sequence[Operand],
        symbols: Sequence[str],
        nodes: Sequence[Any],
        outputs: Sequence[Any],
        device: torch.device,
    ) -> None:
        self._device, self._is_on_gpu = device, is_gpu(device)
        self.__name__ = "compiled_part"
        self._operands, self._symbols, self._nodes, self._outputs = operands, symbols, nodes, outputs
        self._parameters = [number for number, operand in enumerate(operands) if operand.is_parameter]
        self._axes = [np.argsort(output["order"]).tolist() for output in outputs]
        self._instances: dict[tuple[int, ...], _Instance] = {}
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        with self._lock:
            model, frozen = self._current(arguments)
        tensors = [
            tensor if operand.order is None else tensor.permute(operand.order).contiguous()
            for number, (operand, tensor) in enumerate(zip(self._operands, arguments))
            if number not in frozen
        ]
        sizes = [np.empty((0, size), np.uint8) for size in arguments[len(self._operands) :]]
        if self._is_on_gpu:
            results = run_on_gpu(model, tensors, sizes, self._device)
        else:
            results = [*map(tensor_of, model.run([*map(memory_of, tensors), *sizes]))]
        return [result.permute(axes) for result, axes in zip(results, self._axes)]

    def _current(self, arguments: Sequence[Any]) -> tuple[Model, dict[int, Hashable]]:
        instance, threads = self._instance_for(arguments), 1 if self._is_on_gpu else torch.get_num_threads()
        stamps = {number: stamp_of(arguments[number]) for number in instance.stamps}
        for number in [number for number, stamp in stamps.items() if stamp != instance.stamps[number]]:
            old, new = instance.contents.get(number), (digest_of(arguments[number]), arguments[number].const_data_ptr())
            if old != new:
                instance.model, instance.contents[number] = None, new
                instance.changes[number] += old is not None
                if instance.changes[number] >= _MOST_CHANGES:
                    del stamps[number]
        instance.stamps = stamps
        if instance.model is None or instance.threads != threads:
            instance.model, instance.threads = self._compile(arguments, stamps, threads), threads
        return instance.model, stamps

    def _instance_for(self, arguments: Sequence[Any]) -> _Instance:
        key = tuple(id(arguments[number]) for number in self._parameters)
        if key not in self._instances:
            if len(self._instances) >= _MOST_MODULES:
                return self._instances.setdefault((), _Instance({}))
            self._instances[key] = _Instance(dict.fromkeys(self._parameters))
            if key:
                weakref.finalize(arguments[self._parameters[0]], self._instances.pop, key, None)
        return self._instances[key]

    def _compile(self, arguments: Sequence[Any], frozen: dict[int, Hashable], threads: int) -> Model:
        # An empty input gives each symbol its value.
        carriers = [
            {"name": f"size {name}", "dtype": "uint8", "shape": [0, [[1, name]]], "strides": None}
            for name in self._symbols
        ]
        described = [operand.described for operand in self._operands]
        program = {
            "symbols": self._symbols,
            "inputs": [own for number, own in enumerate(described) if number not in frozen] + carriers,
            "constants": [described[number] for number in frozen],
            "nodes": self._nodes,
            "outputs": self._outputs,
        }
        weights = {described[number]["name"]: memory_of(arguments[number]).view(np.uint8) for number in frozen}
        source = Source("torch.compile", Contents(json.dumps(program).encode()), supplied=weights, is_aten=True)
        if self._is_on_gpu:
            return load_model(source, make_options("cuda", "host", None, "fp32", gpu=this_gpu()), 1, cache=True)
        options = make_options("cpu", "host", None, _precision_for(self._nodes), threads=threads)
        return load_model(source, options, threads, cache=True, team=pytorchs_team())


def is_gpu(device: torch.device) -> bool:
    return bool(device.type == "cuda")


def _precision_for(nodes: Sequence[Any]) -> str:
    """Factors that are bfloat16 already lose nothing by that type's instructions."""
    dtypes = {node["results"][0]["dtype"] for node in nodes if node["op"].startswith(_PRODUCTS)}
    return "bf16" if dtypes == {"bfloat16"} and has_dot_product("bf16", host()) else "fp32"
