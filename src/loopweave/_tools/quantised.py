"""Tells which tensors of a graph are quantised, for `check` to measure their differences in steps."""

from __future__ import annotations

import onnx

from loopweave._frontend.onnx.reader import read_tensor
from loopweave._frontend.onnx.supported_ops import in_order
from loopweave._graph.build.scope import Scope, building
from loopweave._support.source import Source

_QUANTISING = ("QuantizeLinear", "DynamicQuantizeLinear")
_PASSING_ON = (
    *("Flatten", "Gather", "Identity", "MaxPool", "Pad", "Relu"),
    *("Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
)
_SCALE_OF_A_QGEMM = 7


def quantisation_steps(graph: onnx.GraphProto, source: Source) -> dict[str, float]:
    """By name, the distance between neighbouring values: 1 for the integers, and the scale once they are floats."""
    constants, steps = {tensor.name: tensor for tensor in graph.initializer}, dict[str, float]()
    for node in in_order(graph.node):
        kind = node.op_type
        if (
            kind in _QUANTISING
            or kind.startswith("QLinear")
            or (kind == "QGemm" and any(node.input[_SCALE_OF_A_QGEMM:]))
        ):
            steps[node.output[0]] = 1
        elif kind in _PASSING_ON and node.input[0] in steps:
            steps |= dict.fromkeys(node.output if kind == "Split" else node.output[:1], steps[node.input[0]])
        elif kind == "DequantizeLinear" and node.input[1] in constants:
            with building(Scope(source.name)):
                scale = read_tensor(constants[node.input[1]], source)
            if scale.size == 1 and (step := abs(float(scale.item()))):
                steps[node.output[0]] = step
    return steps
