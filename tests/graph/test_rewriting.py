"""Import without a target, composite nodes, and how a pass's replacements reach their readers."""

import itertools
import random

import numpy as np
import pytest
from models import check, emitted, model_of, normal

from loopweave._graph.build.views import seen_through
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import FLOAT32, Constant, View
from loopweave._graph.passes import winograd

QUANTIZED = "q = QuantizeLinear(x, s) d = DequantizeLinear(q, s) v = DequantizeLinear(w, s)"


def test_import_knows_no_target():
    body = f"{QUANTIZED} c = Conv(d, v) e = Conv(c, f) y = Softmax(e)"
    weights = {"s": np.float32(0.1), "w": (normal(64, 8, 1, 1) * 9).astype(np.int8), "f": normal(64, 64, 3, 3)}
    model = model_of("float[1,8,30,30] x", "y", body, **weights)
    (text,) = {emitted(model, "import", cpu, target) for cpu in ("x86-64-v2", "aarch64") for target in ("cpu", "cuda")}
    counts = [
        [emitted(model, stage).count(f"= {kind} ") for kind in ("dequantize", "conv", "softmax")]
        for stage in ("quantize", "winograd", "graph")
    ]
    assert text.count("= conv ") == 2 and counts == [[0, 1, 1], [0, 0, 1], [0, 0, 0]]
    check(model, tolerance=1e-4)


def test_integers_are_found_through_a_transpose():
    body = f"{QUANTIZED} t = Transpose(v) y = MatMul(d, t)"
    model = model_of("float[n,32] x", "y", body, s=np.float32(0.1), w=(normal(20, 32) * 9).astype(np.int8))
    assert "host.dot" in emitted(model, "krnl")
    check(model, {"n": 5})


ARM = "{0}_branch = {0} () => ({1}) {{ {1} = {2} }}"


@pytest.mark.parametrize(
    "rest",
    [
        "y = Identity(c)",
        "f = Flatten(c) y = Neg(f)",
        "t = Transpose<perm=[0,2,3,1]>(c) f = Flatten(t) y = Neg(f)",
        "y = Slice(c, start, end, axes, steps)",
        f"y = If<{ARM.format('then', 'a', 'Neg(c)')}, {ARM.format('else', 'b', 'Conv<pads=[1,1,1,1]>(c, w)')}>(flag)",
        "y = Loop(two, , c) <body = g (int64 i, bool go, h) => (go, n) { n = Conv<pads=[1,1,1,1]>(h, w) }>",
    ],
    ids=["output", "flattened", "flattened in memory order", "sliced", "in a branch", "in a loop"],
)
@pytest.mark.parametrize("shape", ["1,8,7,9", "n,8,h,w"])
@pytest.mark.sampled(4)
def test_a_replacement_with_another_layout_reaches_every_reader(monkeypatch, rest, shape):
    """Winograd's result is a slice of whole tiles."""
    monkeypatch.setattr(winograd, "_choose_tile", lambda *_: 4)
    cuts = {"start": [5, 1], "end": [0, 8], "axes": [2, 3], "steps": [-2, 3], "two": np.int64(2)}
    body = f"c = Conv<pads=[1,1,1,1]>(x, w) {rest}"
    model = model_of(f"float[{shape}] x, bool flag", "y", body, w=normal(8, 8, 3, 3) / 8, **cuts)
    check(model, *({"n": 1, "h": 7, "w": 9, "flag": np.array(flag)} for flag in (True, False)), tolerance=1e-4)


def random_view(draw, node):
    view = View.of(node)
    for axis, size in enumerate(node.shape):
        start, step = draw.randrange(size), draw.choice([1, 1, 2, -1])
        if draw.random() < 0.5:
            view = view.slice(axis, start, len(range(start, size if step > 0 else -1, step)), step)
    view = view.permute(draw.sample(range(view.rank), view.rank) if draw.random() < 0.5 else range(view.rank))
    return view.try_reshape([view.size]) or view if draw.random() < 0.3 else view


def test_views_compose_as_numpy_does():
    draw, composed = random.Random(0), 0
    for shape in itertools.product((1, 2, 3, 6), repeat=3):
        for _ in range(20):
            inner = random_view(draw, Constant(FLOAT32, shape, data=np.arange(np.prod(shape), dtype=FLOAT32)))
            outer = random_view(draw, Constant(FLOAT32, inner.shape, data=value_of(inner).flatten()))
            if (found := seen_through(outer, inner)) is not None:
                np.testing.assert_array_equal(value_of(found), value_of(outer))
                composed += 1
    assert composed > 800
