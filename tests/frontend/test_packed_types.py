"""The block formats of GGUF, and rounding to float8e8m0."""

import ml_dtypes
import numpy as np
import pytest
from models import compiled, model_of
from onnx.reference import ReferenceEvaluator

from loopweave._frontend.onnx.ops.layers.gguf import _FORMATS
from loopweave._support.errors import ModelError


def unpacking(name, elements, size):
    body = f'y = DequantizePacked<format="gguf:{name}", shape=[32,{2 * elements}], output_dtype=1>(x)'
    return model_of(f"uint8[{64 * size}] x", "y", body, 29)


@pytest.mark.parametrize("name", _FORMATS)
@pytest.mark.sampled(4)
def test_blocks_are_decoded_as_by_the_reference(name):
    model = unpacking(name, *_FORMATS[name][:2])
    x = np.random.default_rng(0).integers(0, 256, 64 * _FORMATS[name][1], np.uint8)
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    np.testing.assert_array_equal(compiled(model).run([x])[0], expected, strict=True)


def test_a_format_with_a_lattice_is_refused_by_name():
    with pytest.raises(ModelError, match="the format is 'gguf:iq2_xxs', not one of"):
        compiled(unpacking("iq2_xxs", 256, 66))


@pytest.mark.parametrize(("mode", "saturate"), [("up", 1), ("down", 1), ("nearest", 0)])
def test_rounding_to_a_power_of_two(mode, saturate):
    powers = np.exp2([-140.0, -128, -127, -126, -1, 0, 1, 126, 127])
    x = np.float32([0, np.inf, np.nan, *np.outer(powers, [1, 1.25, 1.5, 1.75]).flat])
    model = model_of("float[n] x", "y", f'y = Cast<to=24, round_mode="{mode}", saturate={saturate}>(x)', 24)
    inside = np.clip(x.astype(float), 2.0**-127, 2.0**127)
    below = np.exp2(np.floor(np.log2(inside)))
    rises = {"up": inside > below, "down": False, "nearest": inside >= 1.5 * below}[mode]
    expected = np.where(saturate | (inside == x), below * (1 + rises), np.nan)
    (found,) = compiled(model).run([x])
    assert found.dtype == ml_dtypes.float8_e8m0fnu
    np.testing.assert_array_equal(found.astype(float), expected)
