"""`run(feeds, out=...)`."""

import ml_dtypes
import numpy as np
import pytest
from models import assert_close, compiled, model_of, normal

from loopweave import LoopweaveError
from loopweave._runtime import outputs

W = normal(24, 24)
PAIR = model_of("float[n,24] x", "y z", "y = MatMul(x, w) z = Neg(x)", w=W)


@pytest.fixture(scope="module")
def pair():
    return compiled(PAIR)


@pytest.fixture
def allocated(monkeypatch):
    """The shapes of the arrays that a run with `out` makes for itself."""
    shapes, allocate = [], outputs.allocate_outputs

    def watching(layouts):
        shapes.extend(shape for shape, _ in layouts)
        return allocate(layouts)

    monkeypatch.setattr(outputs, "allocate_outputs", watching)
    return shapes


def test_results_land_in_the_buffers(target, allocated):
    model, x, y = compiled(PAIR, target=target), normal(5, 24), np.empty((5, 24), np.float32)
    for _ in range(3):
        y[...] = np.nan
        found = model.run([x], out={"y": y})
        assert found[0] is y
        assert_close(found, [x @ W, -x])
    assert len(allocated) == 3
    assert_close(model.run([x], out={"y": x}), [normal(5, 24) @ W, -normal(5, 24)])


@pytest.mark.parametrize(
    ("body", "needs_no_copy"),
    [
        ("r = Relu(x) y = Add(r, x)", True),
        ("t = Transpose(other) y = Add(x, t)", True),
        ("p = MatMul(x, other) y = Gather(p, order)", True),
        ("p = MatMul(x, other) y = MatMul(p, other)", False),
        ("y = MatMul(x, other)", False),
        ("t = Transpose(x) y = Add(x, t)", False),
        ("m = ReduceMax(x, last) y = Sub(x, m)", False),
        ("y = Gather(x, order)", False),
        ("y = Neg(x) z = MatMul(y, x)", False),
        ("y = Neg(x) z = Add(y, x)", False),
    ],
)
def test_a_buffer_may_be_a_feed_or_overlap_one(body, needs_no_copy, allocated):
    n, names = 131, "y z" if "z =" in body else "y"
    model = compiled(model_of("float[n,n] x, float[n,n] other", names, body, last=[1], order=np.arange(n)[::-1]))
    other = normal(n, n, seed=1)
    expected = model.run([normal(n, n), other])
    for shift in (0, 1, -1, 5 * n):
        memory = np.zeros((n + 10) * n, np.float32)
        x, y = (memory[start : start + n * n].reshape(n, n) for start in (n, n + shift))
        x[...] = normal(n, n)
        allocated.clear()
        assert_close(model.run([x, other], out={"y": y}), expected, 0)
        assert_close([y], expected[:1], 0)
        if shift == 0 and needs_no_copy:
            assert not allocated


def test_a_cache_grows_in_its_own_buffer(target):
    model = compiled(
        model_of("float[n,8] past, float[1,8] new", "present", "present = Concat<axis=0>(past, new)"), target=target
    )
    cache = np.zeros((6, 8), np.float32)
    for n, row in enumerate(normal(6, 8)):
        model.run([cache[:n], row[None]], out={"present": cache[: n + 1]})
    assert_close([cache], [normal(6, 8)], 0)


def test_a_type_of_another_width_is_not_written_in_place():
    memory = np.zeros(5000, np.float64)
    x = memory.view(np.float32)[:5000]
    x[...] = normal(5000)
    compiled(model_of("float[n] x", "y", "y = Cast<to=11>(x)")).run([x], out={"y": memory})
    assert_close([memory], [normal(5000).astype(np.float64)], 0)


def test_a_type_that_numpy_lacks():
    x = normal(9).astype(ml_dtypes.bfloat16)
    expected = -x
    assert compiled(model_of("bfloat16[n] x", "y", "y = Neg(x)")).run([x], out={"y": x})[0] is x
    assert np.array_equal(x, expected)


def test_strided_and_unaligned_buffers(pair):
    x, both = normal(5, 24), np.zeros((5, 24, 2), np.float32)
    pair.run([x], out={"y": both[..., 0], "z": both[::-1, :, 1]})
    assert_close([both[..., 0], both[::-1, :, 1]], [x @ W, -x])
    unaligned = np.zeros(1 + x.nbytes, np.uint8)[1:].view(np.float32).reshape(x.shape)
    pair.run([x], out={"z": unaligned})
    assert_close([unaligned], [-x])


def test_a_dlpack_tensor(pair):
    class Tensor:
        array = np.zeros((5, 24), np.float32)
        __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    pair.run([normal(5, 24)], out={"z": Tensor()})
    assert_close([Tensor.array], [-normal(5, 24)])


def test_a_size_that_depends_on_data(target):
    model = compiled(model_of("int64[n] x", "y z", "y = NonZero(x) z = Neg(x)"), target=target)
    exact, roomy, x = np.zeros((1, 2), np.int64), np.full(5, -1), np.int64([0, 3, 0, 4])
    assert model.run([x], out={"y": exact})[0] is exact and exact.tolist() == [[1, 3]]
    y, _ = model.run([x], out={"y": roomy})
    assert y.tolist() == [[1, 3]] and roomy.tolist() == [1, 3, -1, -1, -1] and np.shares_memory(y, roomy)
    for out in ({"y": roomy[:1]}, {"y": roomy[::2]}, {"z": roomy}):
        with pytest.raises(LoopweaveError, match="but its buffer is"):
            model.run([x], out=out)
    assert [each.tolist() for each in model.run([x], out={"y": x})] == [[[1, 3]], [0, -3, 0, -4]]


def test_a_run_that_is_repeated_with_a_variant_still_has_its_feeds():
    body = (
        """y = Neg(x)  w = If<then_branch=a () => (s) { s = Add(y, z) }, else_branch=b () => (t) { t = Abs(y) }>(c)"""
    )
    model, x = compiled(model_of("float[n] x, float[m] z, bool c", "y w", body)), np.float32([1, 2, 3])
    assert [each.tolist() for each in model.run([x, [10], True], out={"y": x})] == [[-1, -2, -3], [9, 8, 7]]


GOOD = np.zeros((5, 24), np.float32)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ([GOOD], "out is a dict"),
        ({"q": GOOD}, "no output 'q'"),
        ({"y": GOOD.tolist()}, "must be an array or a DLPack tensor, not list"),
        ({"y": GOOD.astype(np.float64)}, "must be float32, not float64"),
        ({"y": GOOD.astype(">f4")}, "must be float32, not >f4"),
        ({"y": GOOD[:4]}, r"'y' is \[5, 24\], but its buffer is \[4, 24\]"),
        ({"y": np.zeros((6, 24), np.float32)}, r"but its buffer is \[6, 24\]"),
        ({"y": np.frombuffer(GOOD.tobytes(), np.float32).reshape(5, 24)}, "is read-only"),
        ({"y": np.lib.stride_tricks.as_strided(GOOD, strides=(4, 4))}, "elements that share memory"),
        ({"y": GOOD, "z": GOOD[::-1]}, "the outputs 'y' and 'z' overlap"),
    ],
)
def test_a_bad_buffer_is_refused_before_anything_is_written(pair, out, message):
    with pytest.raises(LoopweaveError, match=message):
        pair.run([normal(5, 24)], out=out)
    assert not GOOD.any()


def test_a_large_result_lends_its_memory_only_once_nothing_views_it():
    model = compiled(model_of("float[1] x, int64[1] shape", "y", "y = Expand(x, shape)"))

    def filled(value):
        return model.run({"x": np.float32([value]), "shape": np.array([9 << 20])})[0]

    corner = filled(1)[-3:]
    second = filled(2)
    address = second.ctypes.data
    assert (corner == 1).all() and (second == 2).all()
    del second
    third = filled(3)
    assert (corner == 1).all() and (third == 3).all() and third.ctypes.data == address
