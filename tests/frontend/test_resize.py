"""Resize and Upsample against ONNX Runtime."""

import itertools

import numpy as np
import onnx
import pytest
from models import assert_close, check, compiled, model_of, reference
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from tiers import draws

COUNT = draws(20)
TRANSFORMS = [
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
    *("align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
TYPES = {"float": np.float32, "float16": np.float16, "uint8": np.uint8, "int8": np.int8, "int32": np.int32}
# The axes that ONNX Runtime can interpolate along, for each rank.
LAYOUTS = [(2, [0, 1]), (3, [0, 1, 2]), (3, [2]), (4, [2, 3]), (4, [2, 3]), (4, [1, 2]), (4, [1, 2]), (5, [2, 3, 4])]


def random_resize(*seed):
    """A model, and feeds for it."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    (rank, axes), kind, opset = pick(*LAYOUTS), pick("float", "uint8", *TYPES), pick(7, 9, 10, 11, 13, *[19] * 8)
    shape = np.array([random.integers(1, 14 if axis in axes else 4) for axis in range(rank)])
    attributes = {"mode": pick("nearest", "linear", "linear", "cubic")}
    if opset >= 11:
        attributes["coordinate_transformation_mode"] = pick(*TRANSFORMS)
        attributes["nearest_mode"] = pick(*ROUNDINGS)
        attributes["extrapolation_value"] = pick(0.0, 7.75)
        attributes["cubic_coeff_a"] = pick(-0.75, -0.5)
        if opset >= 18 and attributes["mode"] != "nearest":
            attributes["antialias"] = pick(0, 0, 1)
        if attributes["mode"] == "cubic" or attributes.get("antialias"):
            attributes["exclude_outside"] = pick(0, 1)
    scales, sizes, roi = np.ones(rank, np.float32), shape.copy(), np.float32([[0] * rank, [1] * rank])
    for axis in axes:
        scales[axis] = pick(1, 2, 3, 1.5, 1.1, 2.7, *((0.5, 0.6, 1 / 3, 0.75) if opset >= 10 else ()))
        sizes[axis] = pick(shape[axis], *random.integers(1, 20, 5))
        roi[:, axis] = pick(0, 0.25, 0.4, -0.2), pick(1, 0.6, 0.75, 1.3)
    by_sizes = opset >= 11 and pick(False, True)
    if opset >= 18 and pick(False, True):
        attributes["axes"] = listed = [int(axis) for axis in random.permutation(axes)]
        scales, sizes, roi = scales[listed], sizes[listed], roi[:, listed]
        if by_sizes:
            attributes["keep_aspect_ratio_policy"] = pick("stretch", "not_larger", "not_smaller")

    if kind == "int8" and (attributes.get("antialias") or attributes["mode"] == "cubic"):
        # ONNX Runtime's filters clip bytes to the range of uint8.
        kind = "uint8"
    x = random.uniform(0 if kind == "uint8" else -128, 255 if kind == "uint8" else 127, shape)
    # Flat parts are where an integer result is most easily off by one.
    feeds = {"x": (np.full(shape, x.flat[0]) if pick(False, False, True) else x).astype(TYPES[kind])}
    is_dynamic = pick(False, True)
    dimensions = [f"n{axis}" if is_dynamic and (axis in axes or axis == 0) else size for axis, size in enumerate(shape)]
    inputs, weights = f"{kind}[{','.join(map(str, dimensions))}] x", {}
    if opset == 7:
        operands, attributes["scales"] = "x", scales.tolist()
    elif opset < 11:
        operands, weights = "x, scales", {"scales": scales}
    else:
        operands = "x, roi, scales, sizes" if by_sizes else "x, roi, scales"
        weights = {"roi": roi.reshape(-1), "scales": scales[:0] if by_sizes else scales}
        if by_sizes and pick(False, True):
            inputs, feeds["sizes"] = f"{inputs}, int64[{len(sizes)}] sizes", sizes
        elif by_sizes:
            weights["sizes"] = sizes
    spelled = ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in attributes.items())
    body = f"y = {'Resize' if opset >= 10 else 'Upsample'}<{spelled}>({operands})"
    return model_of(inputs, "y", body, opset, **weights), feeds


def departs_from_the_specification(model, x, y):
    """Whether ONNX Runtime is known to."""
    given = {attribute.name: helper.get_attribute_value(attribute) for attribute in model.graph.node[0].attribute}
    given |= {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    axes, crops = given.get("axes", range(x.ndim)), given.get("coordinate_transformation_mode") == b"tf_crop_and_resize"
    # With the channels last, its filters write the extrapolation value to the wrong places.
    if crops and x.ndim == 4 and x.shape[1] != y.shape[1] and (given.get("antialias") or given["mode"] == b"cubic"):
        return True
    # It may leave an axis alone whose size stays, though the axis is scaled or cropped.
    for n, axis in enumerate(axes):
        if len(given["scales"]):
            is_scaled = given["scales"][n] != 1
        else:
            is_scaled = given.get("keep_aspect_ratio_policy", b"stretch") != b"stretch"
        is_cropped = crops and tuple(given["roi"][n :: len(axes)]) != (0, 1)
        if x.shape[axis] == y.shape[axis] and (is_scaled or is_cropped):
            return True
    return False


def counted_draw(number):
    """The first for this number that ONNX Runtime runs as specified."""
    for attempt in range(50):
        model, feeds = random_resize(number, attempt)
        try:
            expected = reference(model).run(None, feeds)
        except (runtime.Fail, runtime.InvalidArgument, runtime.NotImplemented, runtime.RuntimeException):
            continue
        if not departs_from_the_specification(model, feeds["x"], expected[0]):
            return model, feeds, expected
    pytest.fail("ONNX Runtime refuses every draw")


def compare(model, feeds, expected, **options):
    assert_close(compiled(model, **options).run(feeds), expected, 2**-9 if feeds["x"].dtype == np.float16 else 1e-5)


@pytest.mark.parametrize("number", range(COUNT))
@pytest.mark.sampled(7)
def test_random_resize(number):
    compare(*counted_draw(number))


@pytest.mark.parametrize("target", ["cuda", "simt"], indirect=True)
@pytest.mark.parametrize("number", range(COUNT // 20))
@pytest.mark.sampled(1)
def test_random_resize_on_gpu(target, number):
    compare(*counted_draw(number), target=target)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.sampled(10)
def test_nearest_at_every_pair_of_sizes(transform, rounding):
    attributes = f'coordinate_transformation_mode="{transform}", nearest_mode="{rounding}"'
    model = model_of(
        "float[n] x, int64[1] sizes", "y", f'y = Resize<{attributes}>(x, roi, "", sizes)', roi=np.float32([0.1, 0.9])
    )
    pairs = itertools.product(range(1, 41), repeat=2)
    check(model, *({"x": np.arange(n, dtype=np.float32), "sizes": [count]} for n, count in pairs if n != count))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("transform", "scale"), [("half_pixel", 1.2), ("tf_crop_and_resize", 1)])
def test_an_axis_that_keeps_its_size_is_still_scaled_or_cropped(mode, transform, scale):
    body = f'y = Resize<mode="{mode}", coordinate_transformation_mode="{transform}">(x, roi, scales)'
    model = model_of("float[4] x", "y", body, roi=np.float32([0.25, 1]), scales=np.float32([scale]))
    feeds = {"x": np.float32([1, 2, 4, 8])}
    assert_close(compiled(model).run(feeds), ReferenceEvaluator(model).run(None, feeds))


@pytest.mark.parametrize("attributes", ['mode="cubic"', 'mode="linear", antialias=1'])
def test_filters_keep_negative_bytes(attributes):
    body = f'y = Resize<{attributes}>(x, "", "", sizes)'
    model = model_of("int8[1,12] x", "y", body, sizes=[1, 5])
    x = np.int8([[-128, -128, -128, -128, -90, 3, -7, 60, 127, 127, 127, 127]])
    (exact,) = reference(model_of("float[1,12] x", "y", body, sizes=[1, 5])).run(None, {"x": np.float32(x)})
    np.testing.assert_array_equal(compiled(model).run({"x": x})[0], np.round(exact).clip(-128, 127))


@pytest.mark.parametrize("layout", ["1,3,h,w", "1,h,w,3"])
@pytest.mark.parametrize("kind", ["uint8", "int8", "int32"])
@pytest.mark.sampled(2)
def test_linear_on_integer_images(kind, layout, target):
    def spelled(h, w):
        return [{"h": h, "w": w}.get(size) or int(size) for size in layout.split(",")]

    model = model_of(f"{kind}[{layout}] x", "y", 'y = Resize<mode="linear">(x, "", "", sizes)', sizes=spelled(9, 11))
    random = np.random.default_rng(0)
    images = (random.integers(-128, 128, spelled(h, w)).astype(kind) for h, w in [(4, 5), (9, 7), (20, 11), (13, 30)])
    check(model, *({"x": image} for image in images), target=target)


@pytest.mark.parametrize("case", ["resize_nearest_ties", "resize_linear_on_integers"])
def test_cases_of_the_corpus(corpus, case):
    folder = corpus / "more-cases" / case
    x, y = (onnx.load_tensor(folder / f"test_data_set_0/{role}_0.pb") for role in ("input", "output"))
    found = compiled(folder / "model.onnx").run({x.name: numpy_helper.to_array(x)})
    assert_close(found, [numpy_helper.to_array(y)], 0)
