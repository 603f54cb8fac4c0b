"""The ops that ONNX Runtime's quantisers and optimisers write, and its other ops, against ONNX Runtime itself."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from models import assert_close, compiled, normal, reference
from onnx import helper, numpy_helper
from random_fused_nodes import DRAWERS, SCHEMAS

from loopweave._frontend.onnx.importer import import_model
from loopweave._support.errors import ModelError
from loopweave._support.source import open_source

F, U8, S8 = np.float32, np.uint8, np.int8


def ints(dtype, *shape, low=None, high=None, seed=0):
    limits = ml_dtypes.iinfo(dtype)
    bounds = limits.min if low is None else low, limits.max + 1 if high is None else high
    return np.random.default_rng([seed, *shape]).integers(*bounds, shape).astype(dtype)


def small(*shape):
    """Weights for which ONNX Runtime's products cannot saturate on any processor."""
    return ints(S8, *shape, low=-63, high=64)


def scales(*shape):
    return np.abs(normal(*shape, seed=5)) / 100 + F(0.002)


def quantized(dtype, *shape, scale=0.03, seed=0):
    return [ints(dtype, *shape, seed=seed), F(scale), dtype(9 + seed)]


class Case:
    """The inputs at the positions `fed` are fed, and the others are constants."""

    def __init__(self, op, *inputs, fed=(0,), outputs=1, **attributes):
        self.op, self.inputs, self.attributes = op, inputs, attributes
        names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
        given = {name: np.asarray(x) for name, x in zip(names, inputs) if name}
        self.feeds = {names[n]: given[names[n]] for n in fed}
        results = [f"y{n}" for n in range(outputs)]
        kinds = {name: helper.np_dtype_to_tensor_dtype(x.dtype) for name, x in self.feeds.items()}
        graph = helper.make_graph(
            [helper.make_node(op, names, results, domain=SCHEMAS[op].domain, **attributes)],
            "g",
            [helper.make_tensor_value_info(name, kinds[name], x.shape) for name, x in self.feeds.items()],
            [*map(helper.make_empty_tensor_value_info, results)],
            [numpy_helper.from_array(x, name) for name, x in given.items() if name not in self.feeds],
        )
        opsets = [helper.make_opsetid("", 21 if SCHEMAS[op].domain else 8), helper.make_opsetid("com.microsoft", 1)]
        self.model = helper.make_model(graph, ir_version=10, opset_imports=opsets)


def qlinear_cases(t):
    result, x, image = [F(0.0473), t(20)], quantized(t, 3, 37), quantized(t, 2, 8, 7, 6)
    for op in ("QLinearAdd", "QLinearMul"):
        yield Case(op, *x, *quantized(t, 37, scale=0.0117, seed=1), *result, fed=(0, 3))
        yield Case(op, *x, ints(t), F(0.0117), t(3), F(0.0473), fed=(0, 1, 2))
    yield Case("QLinearSigmoid", *x, F(1 / 256), t(0))
    yield Case("QLinearLeakyRelu", *x, *result, alpha=0.3)
    for opset, scale in ((13, 1 / 256), (11, 0.0093)):
        yield Case("QLinearSoftmax", *quantized(t, 3, 4, 5), F(scale), t(np.iinfo(t).min), axis=1, opset=opset)
    yield Case("QLinearWhere", normal(37) > 0, *x, *quantized(t, 3, 1, seed=1), *result, fed=(0, 1, 4))
    yield Case("QLinearConcat", *result, *x, ints(t, 3, 5), *result, fed=(2, 5), axis=-1)
    for last in (0, 1):
        yield Case("QLinearGlobalAveragePool", *image, F(0.0047), t(100), channels_last=last)
        for counted, ceil in ((0, 0), (1, 0), (0, 1), (1, 1)):
            window = {"kernel_shape": [3, 3], "pads": [1, 0, 1, 0], "strides": [2, 2], "ceil_mode": ceil}
            yield Case("QLinearAveragePool", *image, *result, channels_last=last, count_include_pad=counted, **window)
    weights = small(5, 6, 3, 2), scales(5), np.zeros(5, S8)
    bias = ints(np.int32, 5, low=-999, high=999)
    yield Case("QLinearConv", *image, *weights, F(0.2), t(3), bias, channels_last=1, pads=[1, 1, 0, 1], strides=[1, 2])
    yield Case("NhwcMaxPool", image[0], kernel_shape=[3, 2], pads=[1, 0, 1, 1], strides=[2, 2], ceil_mode=1)
    yield Case("QGemm", *x, small(5, 37), scales(5), np.zeros(5, S8), bias, *result, alpha=0.5, transB=1)
    yield Case("QGemm", *x, small(3, 5), F(0.01), S8(0), bias, alpha=2.0, transA=1)


def lstm_case(ways, per_column, **attributes):
    each = (ways, 32) if per_column else (ways,)
    weights = small(ways, 12, 32), small(ways, 8, 32), normal(ways, 64), None, normal(ways, 3, 8), normal(ways, 3, 8)
    parameters = scales(*each), np.zeros(each, S8), scales(*each) / 2, np.zeros(each, S8)
    inputs = normal(4, 3, 12), *weights, normal(ways, 24), *parameters
    return Case("DynamicQuantizeLSTM", *inputs, outputs=3, hidden_size=8, **attributes)


def product_cases():
    x, mask = ints(U8, 2, 3, 16), np.int32([[1, 1, 0], [1, 1, 1]])
    yield Case("MatMulIntegerToFloat", x, small(16, 5), F([0.02]), scales(5), U8([7]), small(5) // 8, normal(5))
    yield Case("MatMulIntegerToFloat", small(3, 7), small(2, 7, 5), F(0.02), F(0.3), fed=(0, 1, 2))
    yield Case("DynamicQuantizeMatMul", normal(2, 3, 16), ints(U8, 16, 5), F(0.01), U8(120), normal(5))
    yield Case("DynamicQuantizeMatMul", normal(3, 18), small(18, 5), scales(5))
    yield Case("MatMulInteger16", ints(np.int16, 3, 9) // 4, ints(np.int16, 9, 4) // 4)
    layer = x, small(16, 48), normal(48), F(0.01)
    yield Case("QAttention", *layer, scales(48), mask, U8(128), np.zeros(48, S8), fed=(0, 5), num_heads=2, scale=0.2)
    past = normal(2, 2, 2, 4, 8)
    yield Case("QAttention", *layer, F(0.004), None, U8(99), S8(1), past, outputs=2, num_heads=2, unidirectional=1)
    yield lstm_case(1, False)
    yield lstm_case(2, True, direction="bidirectional", input_forget=1)
    ids, tables = ints(np.int32, 2, 3, low=0, high=5), [ints(U8, 5, 16, seed=n) for n in range(3)]
    norm, parameters = (ints(U8, 16), ints(U8, 16, seed=1)), (*scales(5), *ints(U8, 5))
    yield Case("QEmbedLayerNormalization", ids, ids // 3, *tables, *norm, mask, *parameters, fed=(0, 1, 7), outputs=2)
    for t in (np.int16, np.uint16, U8):
        yield Case("QuantizeLinear", normal(3, 5) * 200, scales(3), ints(t, 3), axis=0)
        yield Case("DequantizeLinear", ints(t, 3, 5), F(0.1), t(40))


def block_cases():
    picks = np.int64([[0, -1, 3], [2, 40, -41]])
    for bits in (2, 4, 8):
        for zeros in (None, ints(U8, 4, -(-3 * bits // 8))):
            table = ints(U8, 4, 6 * bits)
            yield Case("GatherBlockQuantized", table, picks, scales(4, 3), zeros, fed=(1,), bits=bits, block_size=16)
    for t, zeros in ((ml_dtypes.int4, True), (ml_dtypes.uint4, False)):
        for axis in range(3):
            inputs = ints(t, 4, 20, 5), picks, scales(4, 2, 5), ints(t, 4, 2, 5) if zeros else None
            yield Case("GatherBlockQuantized", *inputs, fed=(1,), block_size=16, gather_axis=axis)
    table = normal(4, 20).astype(ml_dtypes.float8_e4m3fn)
    yield Case("GatherBlockQuantized", table, picks, scales(1, 1), fed=(1,), block_size=0)
    for kind in (0, 1):
        yield codebook_case(normal(2, 3, 23), quant_type=kind)


def codebook_case(x, **attributes):
    return Case("MatMulBnb4", x, ints(U8, 81), scales(11), K=23, N=7, block_size=16, **attributes)


def fused_cases():
    x, layer = normal(1, 4, 6, 5), (normal(6, 2, 3, 3), normal(6))
    for name, values in (("Relu", []), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.3, 0.4]), ("LeakyRelu", [0.1])):
        settings = {"activation_params": values} if values else {}
        yield Case("FusedConv", x, *layer, normal(1, 6, 6, 5), activation=name, group=2, pads=[1] * 4, **settings)
    yield Case("FusedConv", x, *layer, activation="Tanh", group=2, strides=[2, 1])
    for name, values in (
        *((name, {}) for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")),
        *((name, {"activation_alpha": 0.3}) for name in ("Elu", "LeakyRelu", "ThresholdedRelu")),
        *((name, {"activation_alpha": 0.3, "activation_beta": 0.6}) for name in ("HardSigmoid", "ScaledTanh")),
        ("Selu", {"activation_alpha": 0.3, "activation_gamma": 2.0}),
    ):
        yield Case("FusedGemm", normal(3, 8), normal(5, 8), normal(5), activation=name, transB=1, beta=0.5, **values)


def other_cases():
    image, grid = normal(2, 3, 6, 5), normal(2, 4, 3, 2)
    yield Case("Inverse", normal(2, 5, 5) + np.eye(5, dtype=F)[::-1] * 3)
    yield Case("Trilu", image, np.int64(-1), upper=0)
    yield Case("ExpandDims", image, np.int32(-2))
    yield Case("GatherND", image, np.int32([[1, 2], [0, 0]]))
    yield Case("Pad", image, np.int64([[0, 0, 1, 2, 0, 0, 2, 0]]), F([3]))
    yield Case("Range", np.int32(3), np.int32(9))
    yield Case("Unique", F([3, 1, 3, 7, 1, 1]), outputs=3)
    yield Case("GridSample", image, grid, fed=(0, 1), mode="bicubic", padding_mode="border", align_corners=1)
    yield Case("TransposeMatMul", normal(2, 4, 3), normal(4, 5), alpha=0.5, transA=1)
    yield Case("ConvTransposeWithDynamicPads", image, normal(3, 2, 3, 3), np.int64([1, 0, 1, 2]), strides=[2, 2])
    yield Case("UnfoldTensor", image, dim=2, size=3, step=2)
    for metric in ("euclidean", "sqeuclidean"):
        yield Case("CDist", normal(4, 7), normal(5, 7), metric=metric)
    for size in (1, 3, 12):
        yield Case("NGramRepeatBlock", ints(np.int64, 3, 10, low=0, high=2), normal(3, 4), fed=(0, 1), ngram_size=size)
    boxes = F([[0, 0, 1, 1], [0.9, 0.13, 0.2, 0.7], [-0.2, 0.3, 0.6, 1.3]])
    for mode, size in (("bilinear", [4, 3]), ("nearest", [3, 5]), ("bilinear", [1, 2])):
        inputs = image, boxes, np.int32([1, 0, 1]), np.int32(size)
        yield Case("CropAndResize", *inputs, fed=(0, 1, 2), mode=mode, extrapolation_value=7.0)
    for x, kernel in ((image, [2, 3]), (normal(2, 3, 9), [3])):
        mask = (normal(1, 1, *x.shape[2:]) > -0.5).astype(np.int32)
        yield Case("MaxpoolWithMask", x, mask, fed=(0, 1), kernel_shape=kernel, pads=[1] * 2 * len(kernel))
    for kind in ("relu", "gelu", "silu", "swiglu"):
        width = 24 if kind == "swiglu" else 12
        settings = {"swiglu_fusion": 1, "swiglu_limit": 2.0, "activation_alpha": 1.7, "activation_beta": 1.0}
        inputs = normal(2, 3, 8), normal(6, 7), normal(7, width, 8), normal(7, width), normal(7, 8, 12), normal(7, 8)
        settings = settings if kind == "swiglu" else {"normalize_routing_weights": int(kind == "gelu")}
        yield Case("MoE", *inputs, fed=(0, 1), k=2, activation_type=kind, **settings)


def quantized_experts_cases():
    """For blocks of 8 bits ONNX Runtime would round the tokens too."""
    for bits, block, has_zeros, is_weighted in ((4, 0, 0, 0), (8, 0, 1, 0), (4, 16, 1, 1), (4, 0, 1, 2), (2, 16, 0, 0)):
        up, down = ints(U8, 5, 96, 4 * bits), ints(U8, 5, 32, 6 * bits)
        factors = (scales(5, 96, 2), scales(5, 32, 3)) if block else (scales(5, 96), scales(5, 32))
        zeros = [ints(U8, *own.shape[:-1], -(-own.shape[-1] * bits // 8)) if has_zeros else None for own in factors]
        inputs = normal(3, 32), normal(3, 5), up, factors[0], normal(5, 96), down, factors[1], normal(5, 32)
        inputs += (None, None, None, *zeros, None, scales(3, 5) * 50 if is_weighted else None)
        settings = {"activation_type": "swiglu", "swiglu_fusion": 1, "swiglu_limit": 3.0, "k": 2}
        settings |= {"block_size": block} if block else {}
        yield Case(
            "QMoE", *inputs, fed=(0, 1), expert_weight_bits=bits, normalize_routing_weights=is_weighted % 2, **settings
        )


def decoder_cases():
    taps = normal(6, 1, 3), normal(6)
    yield Case("CausalConvWithState", normal(2, 6, 5), *taps, normal(2, 6, 2), outputs=2, activation="silu")
    yield Case("CausalConvWithState", normal(2, 1, 2, 3), *taps, outputs=2, channels_last=1, dilation=2)
    for rule, queries, keys, decay, beta in (
        ("gated_delta", 4, 2, 2, 2), ("gated", 1, 1, 8, 0), ("delta", 2, 2, 0, 1), ("linear", 2, 2, 0, 0)
    ):  # fmt: skip
        inputs = normal(2, 3, 4 * queries), normal(2, 3, 4 * keys, seed=1) / 2, normal(2, 3, 10), normal(2, 2, 4, 5)
        gates = -scales(2, 3, decay) * 50 if decay else None, scales(2, 3, beta) * 50 if beta else None
        settings = {"q_num_heads": queries, "kv_num_heads": 2, "update_rule": rule}
        yield Case("LinearAttention", *inputs, *gates, fed=(0, 1, 2), outputs=2, **settings)
    for activation in ("silu", "sigmoid"):
        yield Case("GatedRMSNorm", normal(2, 12), normal(4), normal(2, 12, seed=1), activation=activation)
    step, pasts = normal(3, 4, 1, 8), normal(2, 4, 2, 6, 4)
    op, mask = "DecoderMaskedMultiHeadAttention", (normal(4, 6) > -1).astype(np.int32)
    yield Case(op, step[0], *pasts, mask, num_heads=2)
    for beams in ((None, None), (np.int32([2]), ints(np.int32, 2, 2, 6, low=0, high=2))):
        inputs = *step, None, None, *pasts, np.int32([5]), *beams, normal(24)
        yield Case(op, *inputs, outputs=3, num_heads=2, past_present_share_buffer=1, scale=0.3)


def retired_cases():
    image = normal(2, 3, 6, 5)
    for op in ("Affine", "ScaledTanh", "ParametricSoftplus"):
        yield Case(op, image, alpha=0.7, beta=1.3)
    yield Case("Scale", image, scale=3.0)
    yield Case("ImageScaler", image, scale=0.5, bias=[1.0, 2.0, 3.0])
    yield Case("Crop", image, border=[1, 2, 0, 1])
    yield Case("Crop", image, border=[1, 2, 0, 1], scale=[2, 3])
    yield Case("DynamicSlice", image, np.int64([1, -4]), np.int64([9, -1]), np.int64([2, 3]), fed=(0, 1, 2))


CASES = [
    *qlinear_cases(U8), *qlinear_cases(S8), *product_cases(), *block_cases(), *fused_cases(), *other_cases(),
    *quantized_experts_cases(), *decoder_cases(), *retired_cases(),
]  # fmt: skip


def assert_agrees(found, expected):
    """A quantised value that is all but halfway between two steps may go either way."""
    for ours, theirs in zip(found, expected, strict=True):
        if theirs.dtype in (U8, S8) and ours.dtype == theirs.dtype:
            np.testing.assert_allclose(ours.astype(int), theirs.astype(int), atol=1, rtol=0, strict=True)
            assert (ours != theirs).mean() <= 0.01
        else:
            assert_close([ours], [theirs])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
@pytest.mark.sampled(20)
def test_node(case):
    assert_agrees(compiled(case.model).run(case.feeds), reference(case.model).run(None, case.feeds))


@pytest.mark.parametrize("case", {case.op: case for case in CASES}.values(), ids=lambda case: case.op)
@pytest.mark.sampled(4)
def test_node_on_simt(case):
    assert_agrees(compiled(case.model, target="simt").run(case.feeds), reference(case.model).run(None, case.feeds))


def group_norm(x, gamma, beta):
    groups = x.reshape(2, -1, 2, 3)
    centred = groups - groups.mean((1, 3), keepdims=True)
    return (centred / np.sqrt((centred**2).mean((1, 3), keepdims=True) + 1e-5)).reshape(x.shape) * gamma + beta


def without_cpu_kernels():
    """ONNX Runtime has no kernel for these on a CPU, so their results are spelled from their schemas."""
    x, skip, (gamma, beta, bias), w = normal(2, 4, 5, 6), normal(2, 6), normal(3, 6), normal(6, 7)
    plain = group_norm(x, gamma, beta)
    yield Case("GroupNorm", x, gamma, beta, activation=1, groups=2), [plain / (1 + np.exp(-plain))]
    second = (0, 3, 1, 2)
    case = Case("GroupNorm", x.transpose(second).copy(), gamma, beta, activation=0, groups=2, channels_last=0)
    yield case, [plain.transpose(second)]
    total = x + skip[:, None, None] + bias
    case = Case("SkipGroupNorm", x, gamma, beta, skip, bias, outputs=2, activation=0, groups=2)
    yield case, [group_norm(total, gamma, beta), total]
    yield Case("BiasAdd", x[0], bias, x[1]), [x[0] + bias + x[1]]
    value, gate = np.split(x[0] + bias, 2, -1)
    exact = Case("Gelu", gate)
    yield Case("BiasSplitGelu", x[0], bias), [value * reference(exact.model).run(None, exact.feeds)[0]]
    fast = Case("FastGelu", x @ w + w[0])
    yield Case("GemmFastGelu", x, w, w[0]), reference(fast.model).run(None, fast.feeds)
    kernels, windows = normal(7, 2, 3, 6), np.lib.stride_tricks.sliding_window_view(x, (2, 3), (1, 2))
    yield Case("NhwcConv", x, kernels, w[0]), [np.einsum("nhwcij,fijc->nhwf", windows, kernels) + w[0]]
    weights = codebook_case(np.eye(23, dtype=F), quant_type=1)
    (matrix,) = reference(weights.model).run(None, weights.feeds)
    yield codebook_case(w, quant_type=1, transB=0), [w @ matrix.T]
    values = ints(U8, 3, 4, 7)
    case = Case("QLinearReduceMean", values, F(0.5), U8(9), F(0.5), U8(4), axes=[-1], keepdims=0)
    yield case, [np.rint(values.mean(-1) - 5).astype(U8)]


SPELLED = [*without_cpu_kernels()]


@pytest.mark.parametrize(("case", "expected"), SPELLED, ids=[case.op for case, _ in SPELLED])
def test_node_without_a_cpu_kernel(case, expected):
    assert_agrees(compiled(case.model).run(case.feeds), expected)


def test_every_op_has_a_case():
    assert {*DRAWERS, *(case.op for case in CASES), *(case.op for case, _ in SPELLED)} >= {
        op for op, schema in SCHEMAS.items() if op not in ("MurmurHash3", "Tokenizer")
    }


@pytest.mark.parametrize("case", {c.op: c for c in (*CASES, *dict(SPELLED))}.values(), ids=lambda case: case.op)
@pytest.mark.sampled(8)
def test_a_malformed_input_is_never_taken_for_a_bug(case):
    for position, x in enumerate(case.inputs):
        x = np.asarray(0 if x is None else x)
        for other in (None, x[None], x.reshape(-1)[:1].reshape(()), x.reshape(-1)[:0], x.astype(np.float16), x > 0):
            inputs = [other if n == position else own for n, own in enumerate(case.inputs)]
            mutant = Case(case.op, *inputs, fed=() if inputs[0] is None else (0,), **case.attributes)
            try:
                import_model(open_source(mutant.model), {})
            except ModelError as error:
                assert f"({case.op})" in str(error)


def test_a_save_for_one_processor_is_refused_with_the_way_out(tmp_path):
    settings = onnxruntime.SessionOptions()
    settings.optimized_model_filepath, settings.log_severity_level = str(tmp_path / "all.onnx"), 4
    case = Case("FusedConv", normal(1, 16, 6, 6), normal(16, 16, 3, 3), activation="Relu")
    onnxruntime.InferenceSession(case.model.SerializeToString(), settings)
    if any(node.domain.endswith("nchwc") for node in onnx.load(tmp_path / "all.onnx").graph.node):
        with pytest.raises(ModelError, match=r"(?s)nchwc\.Conv.*ORT_ENABLE_EXTENDED"):
            compiled(tmp_path / "all.onnx")
    else:
        assert_agrees(compiled(tmp_path / "all.onnx").run(case.feeds), reference(case.model).run(None, case.feeds))


@pytest.mark.parametrize(
    "name",
    [
        *("fused_conv", "fused_gemm", "matmul_integer_to_float", "qgemm", "legacy_image_scaler"),
        *("qlinear_add_mul", "qlinear_concat_activations", "qlinear_pools", "concat_empty_other_shape"),
    ],
)
def test_case_of_the_corpus(corpus, name):
    model = compiled(corpus / "more-cases" / name / "model.onnx")
    (folder, *others) = sorted((corpus / "more-cases" / name).glob("test_data_set_*"))
    for data in (folder, *others):
        inputs, outputs = ([*map(onnx.load_tensor, sorted(data.glob(f"{role}_*.pb")))] for role in ("input", "output"))
        found = model.run({tensor.name: numpy_helper.to_array(tensor) for tensor in inputs})
        assert_close(found, [*map(numpy_helper.to_array, outputs)], 1e-4)
