"""Prints the table of models after ONNX Runtime's own tools: quantised, in float16, or saved after its optimisers.

    python benchmarks/make_models.py mobilenet-v2 resnet18 minilm
    python benchmarks/converted.py [--threads N] [MODEL[:FORM] ...]

Each form is made once, beside its model. Nothing else should be running.
"""

import argparse
import logging
import statistics
import sys
from functools import partial

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers import float16, optimizer
from run import ROOT, table

import loopweave
from loopweave._target.cpu import host
from loopweave._tools.arrays import read_arrays
from loopweave._tools.bench import compare

MODELS = ["mobilenet-v2", "resnet18", "minilm"]
LEVELS = onnxruntime.GraphOptimizationLevel
CALIBRATION_SAMPLES = 8
# Rounding to 8 bits at each layer is chaotic, so one input says little of an engine's distance from float32.
ACCURACY_SAMPLES = 16


def samples(feeds, count, seed):
    """The model's own feeds, with the pixels or the tokens in other orders."""
    generator, first = np.random.default_rng(seed), next(iter(feeds))
    return [feeds | {first: generator.permuted(feeds[first], axis=-1)} for _ in range(count)]


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.rest = iter([feeds, *samples(feeds, CALIBRATION_SAMPLES, seed=0)])

    def get_next(self):
        return next(self.rest, None)


def session(path, level, save_as=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(save_as)
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(str(path), options)


def static(form, activations, source, target, feeds):
    """In a transformer only the products are quantised, since one scale cannot hold both a mask and the scores."""
    model = onnx.load(source)
    kinds = None if any(node.op_type == "Conv" for node in model.graph.node) else ["MatMul"]
    has_axes = any(not entry.domain and entry.version >= 13 for entry in model.opset_import)
    quantization.quantize_static(
        model, target, Calibration(feeds), form, kinds, per_channel=has_axes, activation_type=activations
    )


def dynamic(source, target, _):
    model = onnx.load(source)
    del model.graph.value_info[:]
    # ONNX Runtime's ConvInteger is written for unsigned weights.
    has_convolutions = any(node.op_type == "Conv" for node in model.graph.node)
    quantization.quantize_dynamic(model, target, weight_type=QuantType.QUInt8 if has_convolutions else QuantType.QInt8)


def halved(source, target, _):
    onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def transformer(source, target, _):
    """It would import PyTorch for its first step, which is therefore taken here."""
    session(source, LEVELS.ORT_ENABLE_BASIC, target)
    optimizer.optimize_model(onnx.load(target), opt_level=0).save_model_to_file(str(target))


FORMS = {
    "qdq-int8": partial(static, QuantFormat.QDQ, QuantType.QInt8),
    "qdq-uint8": partial(static, QuantFormat.QDQ, QuantType.QUInt8),
    "qoperator": partial(static, QuantFormat.QOperator, QuantType.QUInt8),
    "dynamic": dynamic,
    "float16": halved,
    "transformer": transformer,
    "extended": lambda source, target, _: session(source, LEVELS.ORT_ENABLE_EXTENDED, target),
}


def converted(name, form, feeds):
    if not (path := ROOT / name / f"{form}.onnx").exists():
        FORMS[form](ROOT / name / "model.onnx", unfinished := path.with_suffix(".part.onnx"), feeds)
        unfinished.rename(path)
    return path


def distances(name, path, feeds, threads):
    """Relative L2 distances from the float32 model: ours, ONNX Runtime's unoptimised, and its optimised."""
    cases = samples(feeds, ACCURACY_SAMPLES, seed=1)

    def results(run):
        return np.array([run(case)[0] for case in cases], np.float64)

    exact = results(partial(session(ROOT / name / "model.onnx", LEVELS.ORT_DISABLE_ALL).run, None))
    peers = (partial(session(path, level).run, None) for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL))
    engines = [loopweave.compile(path, threads=threads).run, *peers]
    return [np.linalg.norm(results(run) - exact) / np.linalg.norm(exact) for run in engines]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS, help=f"the forms are {', '.join(FORMS)}")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"{host().cpu}, {arguments.threads} threads, ONNX Runtime {onnxruntime.__version__}\n", flush=True)
    rows, gains = [], []
    for name, _, chosen in (model.partition(":") for model in arguments.models):
        feeds = read_arrays(ROOT / name / "inputs.npz")
        for form in [chosen] if chosen else FORMS:
            print(f"measuring {name}:{form}", file=sys.stderr)
            path = converted(name, form, feeds)
            errors = distances(name, path, feeds, arguments.threads)
            ours, theirs = compare(path, feeds, ["onnxruntime"], arguments.threads, {}, rounds=arguments.rounds)
            gains.append(theirs.median_ms / ours.median_ms)
            times = (f"{number:.2f}" for number in (ours.median_ms, theirs.median_ms, gains[-1]))
            rows.append([name, form, *times, *(f"{error:.2e}" for error in errors)])
    table(
        ["Model", "Form", "loopweave, ms", "ONNX Runtime, ms", "Speed-up", "Distance from fp32",
         "ONNX Runtime's, unoptimised", "optimised"],
        [*rows, ["geometric mean", "", "", "", f"**{statistics.geometric_mean(gains):.2f}**", "", "", ""]],
    )  # fmt: skip


if __name__ == "__main__":
    main()
