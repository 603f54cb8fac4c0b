"""Small ONNX models from text, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import loopweave
from loopweave._driver import pipeline
from loopweave._driver.options import make_options
from loopweave._support.source import open_source


def normal(*shape, seed=0, dtype=np.float32):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)


def model_of(inputs, outputs, body, opset=20, functions="", **weights):
    """`inputs` and `body` are in ONNX's text syntax; `outputs` lists names; `weights` are initializers."""
    domains = [domain for domain in ("com.microsoft", "local", "ai.onnx.ml") if f"{domain}." in body]
    imports = ", ".join([f'"" : {opset}', *(f'"{domain}" : {4 if "ml" in domain else 1}' for domain in domains)])
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]> g ({inputs}) => () {{ {body} }} {functions}"
    )
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs.split())
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    return model


def feeds_for(model, given=(), /, **sizes):
    feeds = {}
    for seed, value in enumerate(model.graph.input):
        if value.name in given:
            continue
        kind = value.type.tensor_type
        shape = [sizes[size.dim_param] if size.dim_param else size.dim_value for size in kind.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        values = normal(*shape, seed=seed + 1)
        feeds[value.name] = np.asarray(
            values if dtype.kind == "f" else values > 0 if dtype.kind == "b" else values * 5
        ).astype(dtype)
    return feeds


def feeds_of(model, case):
    """A case has sizes, as ints, and feeds. The feeds that it leaves out are made up."""
    sizes = {name: size for name, size in case.items() if isinstance(size, int)}
    given = {name: np.asarray(feed) for name, feed in case.items() if name not in sizes}
    return feeds_for(model, given, **sizes) | given


def reference(model):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model if isinstance(model, str) else model.SerializeToString(), settings)


def assert_close(found, expected, tolerance=1e-5):
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected):
        if theirs is None or isinstance(theirs, list | dict):
            assert type(ours) is type(theirs)
            if isinstance(theirs, dict):
                assert list(ours) == list(theirs)
                ours, theirs = ([np.array(list(each.values()))] for each in (ours, theirs))
            assert_close(ours or [], theirs or [], tolerance)
            continue
        theirs = np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind == "f":
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(ours, theirs)


def compiled(model, **options):
    return loopweave.compile(model, **{"cache": False, "threads": 2} | options)


def check(model, *cases, tolerance=1e-5, **options):
    """Compile once, and compare with ONNX Runtime on each case."""
    ours, theirs = compiled(model, **options), reference(model)
    for case in cases or [{}]:
        feeds = feeds_of(model, case)
        assert_close(ours.run(feeds), theirs.run(None, feeds), tolerance)
    return ours


def check_on_gpu(cuda, model, *cases, tolerance=1e-5, **options):
    """As `check`, with threads in both orders. The second run at some sizes is the replay of a graph."""
    ours, theirs = compiled(model, target="cuda", **options), reference(model)
    for case in cases or [{}]:
        feeds = feeds_of(model, case)
        for found in in_both_orders(cuda, ours, feeds):
            assert_close(found, theirs.run(None, feeds), tolerance)
    return ours


def in_both_orders(cuda, model, feeds):
    for order in (0, 1):
        if cuda is not None:
            cuda.settings.reversed, cuda.settings.checks_races = order, 1
        yield model.run(feeds)


def emitted(model, stage, cpu="x86-64-v3", target="cpu", precision="fp32", **options):
    return pipeline.emit(open_source(model), make_options(target, cpu, None, precision, **options), stage)
