"""Small networks after ONNX Runtime's own tools, so that whatever those write today is seen."""

import numpy as np
import onnx
import onnxruntime
import pytest
from models import compiled, feeds_for, model_of, normal, reference
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.float16 import convert_float_to_float16

LEVELS = onnxruntime.GraphOptimizationLevel


def network(inputs, body, shape, **weights):
    model = model_of(inputs, "", body, 17, **weights)
    model.graph.output.append(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, shape))
    for number, node in enumerate(model.graph.node):
        node.name = f"n{number}"
    return model


def detector():
    body = """a = Conv<pads=[1,1,1,1]>(x, stem, bias)  b = Relu(a)  c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
        d = Conv<pads=[1,1,1,1], group=16>(c, depthwise)  e = Sigmoid(d)  f = Mul(d, e)  g = Add(f, c)
        h = AveragePool<kernel_shape=[2,2], strides=[2,2]>(g)  i = LeakyRelu(h)  j = Resize(i, , twice)
        k = Concat<axis=1>(j, g)  l = Pad(k, widths)  m = Conv(l, head)  o = GlobalAveragePool(m)  p = Flatten(o)
        q = Gemm<transB=1>(p, dense, shift)  y = Softmax(q)"""
    weights = {"stem": normal(16, 3, 3, 3) / 5, "depthwise": normal(16, 1, 3, 3) / 3, "head": normal(12, 32, 3, 3) / 17}
    weights |= {"bias": normal(16), "dense": normal(5, 12) / 4, "shift": normal(5), "twice": np.float32([1, 1, 2, 2])}
    return network("float[n,3,12,12] x", body, ["n", 5], widths=np.int64([0, 0, 1, 1] * 2), **weights)


def tagger():
    body = """a = MatMul(x, up)  b = Add(a, bias)  c = Tanh(b)  d = LSTM<hidden_size=8>(c, w, r)  e = Squeeze(d, axis)
        f = Transpose<perm=[1,0,2]>(e)  g = Transpose<perm=[1,2,0]>(e)  h = MatMul(f, g)  i = Softmax(h)
        j = MatMul(i, f)  y = MatMul(j, down)"""
    weights = {"up": normal(10, 16) / 3, "w": normal(1, 32, 16) / 3, "r": normal(1, 32, 8) / 3, "down": normal(8, 6)}
    return network("float[5,n,10] x", body, ["n", 5, 6], bias=normal(16), axis=np.int64([1]), **weights)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, model):
        self.rest = iter([feeds_for(model, n=3)])

    def get_next(self):
        return next(self.rest, None)


def static(form, activations):
    # With weights of 7 bits, ONNX Runtime's products cannot saturate on any processor.
    return lambda model, path: quantization.quantize_static(
        model, path, Calibration(model), form, per_channel=True, reduce_range=True, activation_type=activations
    )


TOOLS = {
    "qdq-int8": static(QuantFormat.QDQ, QuantType.QInt8),
    "qdq-uint8": static(QuantFormat.QDQ, QuantType.QUInt8),
    "qoperator": static(QuantFormat.QOperator, QuantType.QUInt8),
    "dynamic": lambda model, path: quantization.quantize_dynamic(model, path, weight_type=QuantType.QUInt8),
    "float16": lambda model, path: onnx.save(convert_float_to_float16(model, keep_io_types=True), path),
    "none": onnx.save,
}


@pytest.mark.parametrize("is_optimised", [False, True])
@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("build", [detector, tagger])
@pytest.mark.sampled(3)
def test_it_agrees_with_onnx_runtime(tmp_path, build, tool, is_optimised):
    TOOLS[tool](build(), path := str(tmp_path / "converted.onnx"))
    if is_optimised:
        settings = onnxruntime.SessionOptions()
        # A float convolution or pool would be laid out for this processor at the highest level.
        is_integer = build is tagger or tool == "qoperator"
        settings.graph_optimization_level = LEVELS.ORT_ENABLE_ALL if is_integer else LEVELS.ORT_ENABLE_EXTENDED
        settings.optimized_model_filepath, settings.log_severity_level = str(tmp_path / "optimised.onnx"), 4
        onnxruntime.InferenceSession(path, settings)
        path = settings.optimized_model_filepath
    feeds = feeds_for(build(), n=2)
    (found,), (expected,) = compiled(path).run(feeds), reference(path).run(None, feeds)
    # One step of an 8-bit result is 1/255 of its range.
    steps = {"none": 1e-5, "float16": 2e-3}.get(tool, 2 / 255)
    np.testing.assert_allclose(found, expected, rtol=0, atol=steps * np.ptp(expected), strict=True)
