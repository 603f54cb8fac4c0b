"""Integer products of random shapes, layouts and zero points, against exact arithmetic."""

import numpy as np
import pytest
from models import assert_close, compiled, model_of, reference
from quantized import integers
from tiers import draws


def random_factor(random, shape, zero_shape):
    dtype, limit = random.choice(["uint8", "int8"]), random.choice([64, 255, 255])
    zero = integers(dtype, *zero_shape) if random.random() < 0.6 else np.zeros(zero_shape, dtype)
    return integers(dtype, *shape, limit=limit), np.asarray(zero)


def run(body, operands, fed, cpu):
    inputs = ", ".join(f"{operands[n].dtype}{list(operands[n].shape) or ''} {n}" for n in fed)
    model = model_of(inputs, "y", body, **{name: x for name, x in operands.items() if name not in fed})
    return compiled(model, cpu=cpu).run({name: operands[name] for name in fed})


FEEDS = ["x", "x", "xz", "xw", "w", "xu"]


@pytest.mark.parametrize("seed", range(draws(8)))
@pytest.mark.sampled(6)
def test_matrix_product(cpu, seed):
    random = np.random.default_rng(seed)
    rows, depth, columns = (int(random.choice([1, 2, 3, 4, 9, 16, 34])) for _ in range(3))
    x, z = random_factor(random, [*random.choice([[1], [2]]), rows, depth], [])
    w, u = random_factor(random, [2] * random.integers(2) + [depth, columns], [columns] * random.integers(2))
    found = run("y = MatMulInteger(x, w, z, u)", {"x": x, "w": w, "z": z, "u": u}, random.choice(FEEDS), cpu)
    assert_close(found, [(x.astype(np.int32) - z) @ (w.astype(np.int32) - u)])


@pytest.mark.parametrize("seed", range(draws(8)))
@pytest.mark.sampled(6)
def test_convolution(cpu, seed):
    random = np.random.default_rng(seed)
    rank, group = int(random.choice([1, 2, 2])), int(random.choice([1, 1, 1, 2, 16]))
    depth, filters = int(random.choice([1, 1, 2, 3, 4, 5, 8])), group * int(random.choice([1, 1, 3, 16]))
    taps, strides, dilations = (random.choice(options, rank).tolist() for options in ([1, 2, 3], [1, 2], [1, 1, 2]))
    window = f"<pads={random.integers(0, 2, 2 * rank).tolist()}, {strides=}, {dilations=}, {group=}>"
    x, z = random_factor(random, [random.integers(1, 3), group * depth, *random.integers(5, 12, rank)], [])
    w, u = random_factor(random, [filters, depth, *taps], [filters] * random.integers(2))
    found = run(f"y = ConvInteger{window}(x, w, z, u)", {"x": x, "w": w, "z": z, "u": u}, random.choice(FEEDS), cpu)
    centred = w.astype(np.float32) - u.reshape(-1, *[1] * (rank + 1))
    oracle = reference(model_of(f"float{list(x.shape)} x", "y", f"y = Conv{window}(x, w)", w=centred))
    assert_close(found, [oracle.run(None, {"x": x.astype(np.float32) - z})[0].astype(np.int32)])
