"""Tensors that lie on the GPU: in models, kernels and sessions, on the caller's stream."""

import ctypes
import gc

import ml_dtypes
import numpy as np
import pytest
from models import assert_close, compiled, model_of, normal, reference

import loopweave
from loopweave import DeviceArray, LoopweaveError, gpu
from loopweave._runtime.device.driver import driver

LAYER = model_of("float[n,24] x, float[8] b", "y", "p = MatMul(x, w) s = Add(p, b) y = Softmax(s)", w=normal(24, 8) / 5)
X, B = normal(6, 24), normal(8)
NON_BLOCKING = 1


def expected(x=X, model=LAYER):
    return reference(model).run(None, {"x": x, "b": B})


class ByDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class ByInterface:
    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__ | changes


@pytest.fixture
def streams(cuda):
    """They are never destroyed, as PyTorch's are not."""
    handles = [ctypes.c_uint64(), ctypes.c_uint64()]
    for handle in handles:
        driver().call("cuStreamCreate", ctypes.byref(handle), NON_BLOCKING)
    return [handle.value for handle in handles]


@pytest.mark.parametrize("wrap", [lambda array: array, ByDlpack, ByInterface], ids=["own", "dlpack", "interface"])
@pytest.mark.sampled(1)
def test_a_run_copies_nothing_and_waits_for_nothing(cuda, streams, wrap):
    model = compiled(LAYER, target="cuda")
    feeds = [wrap(DeviceArray.from_numpy(x, streams[0])) for x in (X, B)]
    buffer = DeviceArray.empty([6, 8], np.float32, streams[1])
    if cuda is not None:
        cuda.reset()
    for _ in range(4):
        (result,) = model.run(feeds, {"y": (given := wrap(buffer))}, stream=streams[1])
    if cuda is not None:
        seen = cuda.settings
        assert (seen.waits, seen.uploaded_bytes, seen.copied_bytes, seen.graph_launches) == (0, 0, 0, 3)
    assert result is given
    assert_close([buffer.numpy()], expected())


def test_runs_on_other_streams_and_on_the_host_take_turns_on_the_arena(streams):
    model, results = compiled(LAYER, target="cuda"), []
    inputs = [normal(rows, 24, seed=seed) for seed, rows in enumerate([6, 6, 6, 50, 6, 0, 6])]
    for number, x in enumerate(inputs):
        results.append(model.run([DeviceArray.from_numpy(x, streams[number % 2]), B])[0])
    assert_close(model.run([X, B]), expected())
    for result, x in reversed(list(zip(results, inputs))):
        assert_close([result.numpy()], expected(x))


def test_a_result_feeds_another_stream(streams):
    first, second = (compiled(model_of("float[n] x", "y", f"y = {op}(x)"), target="cuda") for op in ("Abs", "Neg"))
    (half_way,) = first.run([B], stream=streams[0])
    assert second.run([ByDlpack(half_way)], stream=streams[1])[0].numpy().tolist() == (-abs(B)).tolist()


def test_a_tensor_that_is_misaligned_or_overlaps_goes_through_a_copy(cuda):
    model = compiled(model_of("float[8,8] x", "y", "y = MatMul(x, x)"), target="cuda")
    memory, x = DeviceArray.from_numpy(np.append(np.float32(0), normal(8, 8))), normal(8, 8)
    shifted = DeviceArray(memory.address + 4, [8, 8], np.float32, owner=memory)
    assert_close([model.run([shifted])[0].numpy()], [x @ x])
    both = DeviceArray.from_numpy(x)
    assert_close([model.run([both], {"y": both})[0].numpy()], [x @ x])
    assert_close(model.run([DeviceArray.from_numpy(x)], {"y": np.empty((8, 8), np.float32)}), [x @ x])


def test_sizes_that_depend_on_data_and_saved_models(cuda, tmp_path):
    compiled(model_of("float[n] x", "y", "y = NonZero(x)"), target="cuda").save(tmp_path / "model.so")
    model, x = loopweave.load(tmp_path / "model.so"), DeviceArray.from_numpy(np.float32([0, 3, 0, 1]))
    assert model.run([x])[0].numpy().tolist() == [[1, 3]]
    assert model.run([x], {"y": DeviceArray.zeros([9], np.int64)})[0].numpy().tolist() == [[1, 3]]
    assert model.run([DeviceArray.zeros([3], np.float32)])[0].numpy().shape == (1, 0)


def test_a_failure_is_raised_by_whatever_comes_next(cuda):
    model = compiled(model_of("int64[n] i", "y", "y = Gather(w, i)", w=B), target="cuda")
    (result,) = model.run([[99]], stream=0)
    with pytest.raises(LoopweaveError, match=r"an earlier run on the GPU failed.*out of range"):
        result.numpy()
    assert model.run([[1]], stream=0)[0].numpy() == B[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"typestr": "<f8", "shape": (3, 24)}, "must be float32, not float64"),
        ({"shape": (3, 24), "strides": (192, 4)}, "must then be contiguous"),
        ({"data": (X.ctypes.data, False)}, "cannot be used as an array on the GPU"),
        ({"mask": X}, "it has a mask"),
    ],
)
@pytest.mark.sampled(2)
def test_what_is_refused(cuda, change, message):
    with pytest.raises(LoopweaveError, match=message):
        compiled(LAYER, target="cuda").run([ByInterface(DeviceArray.from_numpy(X), **change), B])


def test_a_model_for_the_cpu_refuses_them(cuda):
    with pytest.raises(LoopweaveError, match="it lies on a GPU"):
        compiled(LAYER).run([DeviceArray.from_numpy(X), B])
    with pytest.raises(LoopweaveError, match="takes neither a stream"):
        compiled(LAYER).run([X, B], stream=0)


def test_a_capsule_keeps_its_memory_and_nothing_leaks(stand_in):
    x = normal(3, 4).astype(ml_dtypes.bfloat16)
    DeviceArray.from_numpy(x)
    handles, model = stand_in.settings.handles, compiled(model_of("bfloat16[3,4] x", "y", "y = Neg(x)"), target="cuda")
    value = loopweave.OrtValue.from_dlpack(model.run([ByDlpack(DeviceArray.from_numpy(x))])[0])
    del model
    gc.collect()
    assert (value.numpy() == -x).all()
    del value
    gc.collect()
    assert stand_in.settings.handles == handles


def scale(x, out, factor):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = x[i, j] * factor


def doubled(x):
    return x * 2, x.shape[0]


def test_kernels(cuda):
    kernel, memory = loopweave.kernel(scale, target="cuda"), DeviceArray.from_numpy(X)
    turned = DeviceArray(memory.address, [12, 6], np.float32, [8, 96], owner=memory)
    out = DeviceArray.empty([12, 6], np.float32)
    kernel(turned, out, np.float32(2))
    waits = cuda and cuda.settings.waits
    kernel(ByDlpack(turned), out, np.float32(3))
    assert cuda is None or (cuda.settings.waits, cuda.settings.copied_bytes) == (waits, 0)
    assert (out.numpy() == X.T[::2] * 3).all()
    with pytest.raises(IndexError):
        kernel(turned, memory, np.float32(3))
    with pytest.raises(LoopweaveError, match="lies on the host, and another on the GPU"):
        kernel(X, memory, np.float32(3))
    result, count = loopweave.kernel(doubled, target="cuda")(DeviceArray.from_numpy(X))
    assert (result.numpy() == X * 2).all() and count == 6


def test_a_kernel_of_one_thread(cuda):
    @gpu.kernel(target="cuda")
    def number(out):
        out[gpu.thread_id.x] = gpu.thread_id.x

    number[1, 40](out := DeviceArray.zeros([40], np.int32))
    assert out.numpy().tolist() == list(range(40))


def test_io_binding(cuda, streams):
    providers = [("CUDAExecutionProvider", {"user_compute_stream": str(streams[0])})]
    session = loopweave.InferenceSession(LAYER.SerializeToString(), providers=providers)
    x, binding = loopweave.OrtValue.ortvalue_from_numpy(X, "cuda"), session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, x.shape(), x.data_ptr())
    binding.bind_cpu_input("b", B)
    for device in ("cpu", "cuda"):
        binding.bind_output("y", device)
        session.run_with_iobinding(binding)
        assert binding.get_outputs()[0].device_name() == device
        assert_close(binding.copy_outputs_to_cpu(), expected())
    options, y = loopweave.RunOptions(), loopweave.OrtValue.ortvalue_from_shape_and_type([6, 8], np.float32, "cuda")
    options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    x.update_inplace(-X)
    binding.bind_ortvalue_output("y", y)
    waits = cuda and cuda.settings.waits
    session.run_with_iobinding(binding, options)
    assert cuda is None or cuda.settings.waits == waits
    assert_close([y.numpy()], expected(-X))
    assert_close(session.run(None, {"x": x, "b": B}), expected(-X))
