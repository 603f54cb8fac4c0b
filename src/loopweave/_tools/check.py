"""`loopweave check`: compares a model with ONNX Runtime, and looks for the first node that differs."""

from __future__ import annotations

import bisect
import functools
import importlib
import importlib.util
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from loopweave._driver.api import load_model
from loopweave._driver.options import Options
from loopweave._frontend.onnx.functions import describe
from loopweave._frontend.onnx.reader import parse_model, value_info
from loopweave._frontend.onnx.supported_ops import in_order, names_read
from loopweave._support.errors import LoopweaveError
from loopweave._support.source import Source
from loopweave._tools.arrays import as_array, relative_error
from loopweave._tools.quantised import quantisation_steps

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Difference:
    error: float
    """Relative. Integers must be equal, however large they are, so for them it is 0 or infinite."""
    steps: float | None = None
    """For a quantised tensor, the largest difference in units of its scale."""
    share: float = 0
    """Of such a tensor's elements, those that differ."""

    def __str__(self) -> str:
        if not self.steps:
            return f"a relative error of {self.error:.1e}"
        unit = "step" if self.steps == 1 else "steps"
        return f"a difference of up to {self.steps:g} {unit} of its scale, in {100 * self.share:.2g}% of its elements"


@dataclass(frozen=True)
class Suspect:
    node: str
    tensor: str
    difference: Difference
    difference_alone: Difference
    """When both engines run only this node, on ONNX Runtime's values of its inputs."""


class Checker:
    def __init__(self, source: Source, feeds: Arrays, options: Options, threads: int | None, tolerance: float) -> None:
        if source.is_mlir:
            raise LoopweaveError(f"{source.name} is made of loops, which ONNX Runtime cannot run")
        if importlib.util.find_spec("onnxruntime") is None:
            raise LoopweaveError("onnxruntime is not installed", hint="pip install onnxruntime")
        self._source, self._options, self._threads, self._tolerance = source, options, threads, tolerance
        self._model = parse_model(source)
        self._steps = quantisation_steps(self._model.graph, source)
        dtypes = {value.name: value.type.tensor_type.elem_type for value in self._model.graph.input}
        self._feeds = {
            name: feed.astype(onnx.helper.tensor_dtype_to_np_dtype(dtypes[name])) if dtypes.get(name) else feed
            for name, feed in feeds.items()
        }

    def _difference(self, name: str, found: NDArray[Any], expected: NDArray[Any]) -> Difference:
        found, expected = as_array(found), as_array(expected)
        error, step = _error(found, expected), self._steps.get(name)
        if step is None or not error or (found.shape, found.dtype) != (expected.shape, expected.dtype):
            return Difference(error)
        steps = np.round(np.abs(found.astype(np.float64) - expected.astype(np.float64)) / step, 2)
        return Difference(error, float(steps.max()), float(np.mean(steps > 0)))

    def compare(self, outputs: Arrays) -> dict[str, Difference]:
        expected = self._theirs(self._model, self._feeds)
        return {name: self._difference(name, found, expected[name]) for name, found in outputs.items()}

    def differs(self, difference: Difference) -> bool:
        return not difference.error <= self._tolerance

    def first_suspect(self) -> Suspect | None:
        """Bisects for the cut after which the tensors still needed begin to differ.

        Showing all tensors at once would take their summed memory, and would keep kernels apart and so hide faults.
        """
        nodes = [node for node in in_order(self._model.graph.node) if node.op_type != "Constant"]
        makers = {name: node for node in nodes for name in node.output if name}
        names, outputs = list(makers), {value.name for value in self._model.graph.output}

        @functools.cache
        def wrong_after(count: int) -> dict[str, Difference]:
            needed = outputs.union(names[count - 1 : count], *(names_read(makers[name]) for name in names[count:]))
            return self._differing([name for name in names[:count] if name in needed])

        count = bisect.bisect_left(range(len(names) + 1), True, 1, key=lambda count: bool(wrong_after(count)))
        if count > len(names):
            return None
        name, difference = next(iter(wrong_after(count).items()))
        return Suspect(describe(makers[name]), name, difference, self._alone(makers[name], name, makers.keys()))

    def _differing(self, names: Sequence[str]) -> dict[str, Difference]:
        expected = self._theirs(self._giving(names), self._feeds)
        if not (tensors := [name for name in names if isinstance(expected[name], np.ndarray)]):
            return {}
        found = self._ours(self._giving(tensors), self._feeds, self._options)
        differences = {name: self._difference(name, found[name], expected[name]) for name in tensors}
        return {name: difference for name, difference in differences.items() if self.differs(difference)}

    def _alone(self, node: onnx.NodeProto, name: str, computed: Set[str]) -> Difference:
        model, read = self._giving([name]), names_read(node)
        known = {**self._feeds, **self._theirs(self._giving([name, *(computed & read)]), self._feeds)}
        feeds = {key: known[key] for key in sorted(read) if key in known}
        if not all(isinstance(feed, np.ndarray) for feed in feeds.values()):
            return Difference(float("nan"))
        constants = [
            other for other in self._model.graph.node if other.op_type == "Constant" and other.output[0] in read
        ]
        del model.graph.node[:], model.graph.input[:], model.graph.value_info[:]
        model.graph.node.extend([*constants, node])
        model.graph.input.extend(value_info(*pair) for pair in feeds.items())
        return self._difference(name, self._ours(model, feeds, replace(self._options, dims={}))[name], known[name])

    def _giving(self, names: Sequence[str]) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        del model.graph.output[:]
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
        return model

    def _ours(self, model: onnx.ModelProto, feeds: Arrays, options: Options) -> Arrays:
        compiled = load_model(self._source.with_data(model.SerializeToString()), options, self._threads, cache=False)
        return dict(zip((port.name for port in compiled.outputs), compiled.run(feeds)))

    def _theirs(self, model: onnx.ModelProto, feeds: Arrays) -> dict[str, Any]:
        ort = importlib.import_module("onnxruntime")
        settings = ort.SessionOptions()
        settings.log_severity_level, settings.graph_optimization_level = 4, ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        settings.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self._source.folder)
        )
        try:
            data = self._source.name if model is self._model else model.SerializeToString()
            results = ort.InferenceSession(data, settings, providers=["CPUExecutionProvider"]).run(None, feeds)
        except Exception as error:
            raise LoopweaveError(f"{self._source.name}: ONNX Runtime cannot run it: {error}") from None
        return dict(zip((value.name for value in model.graph.output), results))


def _error(found: NDArray[Any], expected: NDArray[Any]) -> float:
    if found.dtype.kind == expected.dtype.kind == "U":
        return relative_error(found, expected)
    if found.dtype != expected.dtype or (found.dtype.kind in "biu" and not np.array_equal(found, expected)):
        return float("inf")
    return relative_error(found, expected)
