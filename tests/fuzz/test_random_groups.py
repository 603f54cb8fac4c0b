"""Random runs of products that may form tile-and-fuse groups, for several caches and threads, against ONNX Runtime."""

import random
from dataclasses import replace

import pytest
from models import check, emitted, model_of, normal
from tiers import draws

from loopweave._driver import options
from loopweave._target.cpu import find_target, host

COUNT = draws(12)
BETWEEN = ["p = Softmax(s)", "p = Relu(s)", "p = LogSoftmax(s)", "m = ReduceMax(s, last) p = Sub(s, m)"]


def sizes_of(draw, **choices):
    """Each size as the model declares it, and as it is fed."""
    sizes = {name: draw.choice(values) for name, values in choices.items()}
    return {name: name if draw.random() < 0.3 else size for name, size in sizes.items()}, sizes


def attention(draw):
    """Heads may share their keys."""
    lengths = [1, 2, 7, 24, 47, 48, 97, 144, 150, 200, 300]
    declared, sizes = sizes_of(draw, b=[1, 2, 3], h=[1, 2, 5], g=[1, 1, 3], r=lengths, t=lengths)
    inputs = "float[{b},{h},{g},{r},6] q, float[{b},{h},1,6,{t}] k, float[{b},{h},1,{t},20] v".format(**declared)
    return model_of(inputs, "y", f"s = MatMul(q, k) {draw.choice(BETWEEN)} y = MatMul(p, v)", last=[-1]), sizes


def perceptron(draw):
    declared, sizes = sizes_of(draw, b=[1, 3], r=[50, 96, 211, 1000])
    width = draw.choice([16, 33, 70])
    body = f"s = MatMul(x, up) {draw.choice(BETWEEN)} y = MatMul(p, down)"
    weights = {"up": normal(8, width), "down": normal(width, 5), "last": [-1]}
    return model_of("float[{b},{r},8] x".format(**declared), "y", body, **weights), sizes


def depthwise_block(draw):
    declared, sizes = sizes_of(draw, n=[1, 2], h=[9, 16, 23], w=[7, 14, 20, 24])
    channels, stride = draw.choice([16, 21, 32]), draw.choice([1, 2])
    body = f"""d = Conv<group={channels}, pads=[1,1,1,1], strides=[{stride},{stride}]>(x, taps)  r = Relu(d)
        p = Conv(r, mix)  {draw.choice(["y = Neg(p)", "e = Conv(p, spread) y = Pad(e, pads)"])}"""
    weights = {"taps": normal(channels, 1, 3, 3), "mix": normal(6, channels, 1, 1), "spread": normal(17, 6, 1, 1)}
    inputs = f"float[{declared['n']},{channels},{declared['h']},{declared['w']}] x"
    return model_of(inputs, "y", body, pads=[0, 0, 1, 1] * 2, **weights), sizes


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_group(monkeypatch, record_property, seed):
    draw = random.Random(seed)
    model, sizes = (attention, perceptron, depthwise_block)[seed % 3](draw)
    tiles = find_target(draw.choice(["x86-64-v3", "x86-64-v4", "aarch64"]))
    shape = {"vector_bytes": tiles.vector_bytes, "vector_registers": tiles.vector_registers}
    processor = replace(host(), l2_bytes=1 << 14, **shape)
    monkeypatch.setattr(options, "find_target", lambda _: processor)
    threads = draw.choice([1, 2, 8])
    record_property("grouped", "group," in emitted(model, "group", threads=threads))
    check(model, sizes, threads=threads, tolerance=1e-4)
