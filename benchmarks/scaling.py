"""Prints how compile time grows with the number of nodes, and fusion's time with the length of a chain of nests."""

import argparse
import time

import numpy as np
import onnx
from run import table

import loopweave
from loopweave._driver.passes import passes_named, run_passes
from loopweave._ir.text.parser import parse_module

ARMS = "then_branch=g () => (a{0}) {{ a{0} = Sin(t{0}) }}, else_branch=g () => (b{0}) {{ b{0} = Neg(t{0}) }}"
# Each form is one step from t{0} to t{1}, which may use a weight w{0} of its own.
FORMS = {
    "pointwise chain": "m{0} = Mul(t{0}, w{0}) t{1} = Tanh(m{0})",
    "products": "m{0} = MatMul(t{0}, w{0}) t{1} = Relu(m{0})",
    "residual softmaxes": "m{0} = Softmax(t{0}) t{1} = Add(m{0}, t{0})",
    "one input, many readers": "m{0} = MatMul(t0, w{0}) t{1} = Add(m{0}, t{0})",
    "distinct shapes": "s{0} = Tile(t{0}, r{0}) m{0} = Sin(s{0}) t{1} = Slice(m{0}, zero, width, one)",
    "sizes from data": "q{0} = ReduceL1<keepdims=0>(t{0}, two) m{0} = IsNaN(q{0}) t{1} = Compress<axis=0>(t{0}, m{0})",
    "branches": f"t{{1}} = If<{ARMS}>(c)",
}
# Each is one nest from %t{0} to %t{1}.
NEST = """%t{{1}} = memref.alloc() : memref<64x64xf32>
    affine.for %i = 0 to 64 {{{{ affine.for %j = 0 to 64 {{{{
      %x = affine.load %{source}[{read}] : memref<64x64xf32>  %y = arith.negf %x : f32
      affine.store %y, %{target}[%i, %j] : memref<64x64xf32> }}}} }}}}"""
FREE = " memref.dealloc %t{0} : memref<64x64xf32>"
CHAINS = {
    "the same ranges": NEST.format(source="t{0}", read="%i, %j", target="t{1}"),
    "with deallocations": NEST.format(source="t{0}", read="%i, %j", target="t{1}") + FREE,
    "in place": NEST.format(source="t0", read="%i, %j", target="t0"),
    "reversed": NEST.format(source="t{0}", read="63 - %i, %j", target="t{1}"),
}


def model_of(form, steps):
    body = " ".join(form.format(n, n + 1) for n in range(steps))
    inputs, shape = "float[n,16,16] t0, bool c", "float[?,16,16]"
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 20]> g ({inputs}) => ({shape} t{steps}) {{ {body} }}'
    )
    weights = {"zero": [0], "one": [1], "width": [16], "two": [1, 2]} | {f"r{n}": [1, n + 2, 1] for n in range(steps)}
    weights |= {f"w{n}": np.random.default_rng(n).random((16, 16), np.float32) for n in range(steps)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items())
    return model


def seconds(model):
    start = time.perf_counter()
    loopweave.compile(model, cache=False)
    return time.perf_counter() - start


def fusion_seconds(nest, count):
    nests = "\n".join(nest.format(n, n + 1) for n in range(count))
    kind = "memref<64x64xf32>"
    module = parse_module(f"func.func @f(%t0: {kind}) -> {kind} {{ {nests} return %t{count} : {kind} }}", "chain")
    start = time.perf_counter()
    run_passes(module, passes_named(["affine-loop-fusion"]))
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    steps, rows = parser.parse_args().steps, []
    for name, form in FORMS.items():
        seconds(model_of(form, 2))
        small, large = (seconds(model_of(form, count)) for count in (steps, 10 * steps))
        rows.append([name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}"])
    table(["Form", f"{steps} steps, s", f"{10 * steps} steps, s", "Ratio"], rows)
    rows = []
    for name, nest in CHAINS.items():
        small, large = (fusion_seconds(nest, count) for count in (2 * steps, 20 * steps))
        rows.append([name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"])
    table(["Chain", f"{2 * steps} nests, s", f"{20 * steps} nests, s", "Ratio"], rows)
