"""What a call of a Python kernel takes, gives and raises. The language itself is tested with the front end."""

import gc
import os
import pickle
import threading
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import loopweave
from loopweave import LoopweaveError
from loopweave._driver.kernels import build


def axpy(x, y, scale=2, *, shift=0.5):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            y[i, j] += scale * x[i, j] + shift


def running_sum(x, y):
    for i in range(1, len(x)):
        y[i] = y[i - 1] + x[i]


@loopweave.kernel(threads=2)
def total(x):
    found = 0.0
    for i in range(len(x)):
        found += x[i]
    return found


def numbers(*shape, dtype=np.float64):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


def agree(kernel, make_arguments):
    """`make_arguments` gives the memory to compare, and the arguments, which are views of it."""
    (ours, first), (theirs, second) = make_arguments(), make_arguments()
    np.testing.assert_equal(kernel(*first), kernel.python_function(*second))
    np.testing.assert_array_equal(ours, theirs)


@pytest.fixture
def compiles(monkeypatch):
    """The mode of each compile."""
    seen, compile_kernel = [], build.compile_kernel
    monkeypatch.setattr(build, "compile_kernel", lambda r, mode: seen.append(mode.value) or compile_kernel(r, mode))
    return seen


def test_sizes_and_values_share_a_compile(compiles):
    kernel = loopweave.kernel(axpy)
    for shape in ((3, 4), (0, 2), (40, 1)):
        x, y = numbers(*shape), np.zeros(shape)
        kernel(x, y)
        kernel(y=y, x=x, scale=3, shift=1.0)
        kernel(pickle.loads(pickle.dumps(x)), y, 1)
        np.testing.assert_array_equal(y, 6 * x + 2)
    assert compiles == ["fast"]
    with pytest.raises(TypeError, match=r"axpy\(\) missing 1 required positional argument: 'y'"):
        kernel(x)
    assert (kernel.__name__, kernel.__wrapped__) == ("axpy", axpy)


def unaligned(array):
    (moved := np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape))[...] = array
    return moved


VIEWS = {
    "backwards": lambda a: a[4:0:-1, 11:1:-2],
    "fortran": lambda a: a.ravel()[:20].reshape(5, 4).T,
    "rows": lambda a: a[7::-2, 2:7],
    "columns": lambda a: a.T[:4, 1:6],
}


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.sampled(1)
def test_layouts(name, target):
    def make():
        memory = numbers(2, 8, 12)
        return memory, [VIEWS[name](memory[0]), VIEWS[name](memory[1])]

    kernel = loopweave.kernel(axpy, target=target)
    for _ in range(2):
        agree(kernel, make)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("convert", [unaligned, lambda a: a.astype(">f8")], ids=["unaligned", "swapped"])
def test_arrays_that_must_be_copied(convert):
    kernel, x = loopweave.kernel(axpy), convert(numbers(3, 4))
    kernel(x, y := convert(np.ones((3, 4))))
    np.testing.assert_array_equal(y, 2 * x + 1.5)
    with pytest.raises(LoopweaveError, match="must be copied"):
        kernel(x[:2], x[1:])


def test_read_only_arrays_and_tensors():
    class Tensor:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    @loopweave.kernel
    def fill(x, y):
        y[0] = x[0]
        return y

    x, y = np.frombuffer(np.ones(2).tobytes()), np.zeros(2)
    assert fill(x, y) is y
    tensor = Tensor(y)
    assert fill(Tensor(x + 1), tensor) is tensor and y[0] == 2
    tensor.__dlpack__ = lambda stream=None: y.__dlpack__()  # As before version 1.
    assert fill(x, tensor) is tensor and y[0] == 1
    for read_only in (x, Tensor(x)):
        with pytest.raises(ValueError, match="read-only: argument 'y'"):
            fill(y, read_only)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1.0], "'x' is a list"),
        (np.array(["a"]), "type <U1"),
        (np.zeros(2, np.longdouble), "cannot take"),
        (np.ma.zeros(2), "MaskedArray"),
    ],
)
def test_what_is_no_argument(value, message):
    with pytest.raises(LoopweaveError, match=message):
        total(value)


def test_wrong_options():
    for options in ({"target": "tpu"}, {"threads": 0}, {"cpu": "z80"}, {"gpu": "sm_10"}):
        with pytest.raises(LoopweaveError):
            loopweave.kernel(**options)
    with pytest.raises(LoopweaveError, match="options go by name"):
        loopweave.kernel("cuda")


@pytest.mark.sampled(1)
def test_overlap_gives_the_interpreters_result(target, compiles):
    kernel = loopweave.kernel(axpy, target=target)
    agree(kernel, lambda: (a := numbers(2, 9, 40), [a[0], a[1]]))
    assert compiles == ["fast"]
    agree(kernel, lambda: (a := numbers(9, 40), [a[:-1], a[1:]]))
    agree(kernel, lambda: (a := numbers(9, 40), [a, a]))
    assert compiles == ["fast", "overlapping"]


@pytest.mark.long
def test_interleaved_and_repeated_elements(target, compiles):
    kernel = loopweave.kernel(axpy, target=target)
    agree(kernel, lambda: (a := numbers(9, 40), [a[:, ::2], a[:, 1::2]]))
    assert compiles == ["fast"]
    agree(kernel, lambda: (a := numbers(60), [numbers(9, 40), as_strided(a, (9, 40), (16, 8))]))
    agree(kernel, lambda: (a := numbers(9), [numbers(9, 40), as_strided(a, (9, 40), (8, 0))]))
    agree(kernel, lambda: (a := numbers(9, 40), [np.broadcast_to(numbers(40), (9, 40)), a]))


@pytest.mark.sampled(1)
def test_an_error_has_its_line_and_keeps_earlier_writes(target, compiles):
    kernel, y = loopweave.kernel(running_sum, target=target), np.zeros(3)
    with pytest.raises(IndexError, match=rf"{__file__}:{running_sum.__code__.co_firstlineno + 2}"):
        kernel(np.ones(5), y)
    assert y.tolist() == [0, 1, 2] and compiles == ["fast", "general"]
    kernel(np.full(3, 2.0), y)
    assert y.tolist() == [0, 2, 4]


@pytest.mark.sampled(1)
def test_results_have_the_interpreters_types(target):
    def mixed(x, count, pair, flag, kind):
        made = np.zeros((len(x), count), kind)
        for i in range(len(x)):
            for j in range(count):
                made[i, j] = x[i] + j
        return made, x, x[1::2], (x[0], count + 1, pair[0] * 2, pair[1], not flag), None

    x, kernel = np.uint8([200, 3, 4, 5]), loopweave.kernel(mixed, target=target)
    arguments = x, 3, (1.5, np.float32(2)), True, np.uint16
    for found in [kernel(*arguments) for _ in range(2)]:
        np.testing.assert_equal(found, expected := mixed(*arguments))
        assert [*map(type, found[3])] == [*map(type, expected[3])]
        assert found[0].dtype == np.uint16 and found[1] is x and np.shares_memory(found[2], x)
    with pytest.raises(OverflowError, match="'count'"):
        kernel(x, 2**63, *arguments[2:])


@pytest.mark.long
def test_results_outlive_their_kernel_and_are_freed():
    def ramp(n):
        made = np.empty(n)
        for i in range(n):
            made[i] = i
        return made

    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    kernel = loopweave.kernel(ramp)
    kept, before = [kernel(n) for n in (0, 5, 5, 10**6)], resident()
    for _ in range(40):
        kernel(10**6)
    assert resident() - before < 100e6
    with pytest.raises(MemoryError):
        kernel(2**50)
    del kernel
    gc.collect()
    kept[1] += 1
    assert [each.sum() for each in kept] == [0, 15, 10, np.arange(10**6).sum()]


def test_named_tuples_keep_their_fields():
    kernel = loopweave.kernel(lambda span: span.end - span.start)
    for _ in range(2):
        assert kernel(namedtuple("Span", "start end")(2, 7)) == 5
        assert kernel(namedtuple("Span", "end start")(2, 7)) == -5


def test_a_constant_that_is_rebound_is_seen():
    factor = 2

    @loopweave.kernel
    def scaled(x):
        return x * factor

    assert scaled(3) == 6
    factor = 5
    assert scaled(3) == 15


def test_threads_compile_once_and_run_without_the_gil(compiles):
    @loopweave.kernel(threads=1)
    def spin(rounds):
        state = 1
        for _ in range(rounds):
            state = (state * 75 + 74) % 65537
        return state

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(spin, range(8))) == [*map(spin.python_function, range(8))]
    assert compiles == ["fast"]
    (worker := threading.Thread(target=spin, args=[50_000_000])).start()
    wakings = 0
    while worker.is_alive():
        time.sleep(0.001)
        wakings += 1
    assert wakings > 5


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_and_pickles():
    x = np.ones(1 << 20)
    assert total(x) == len(x)
    if not (child := os.fork()):
        try:
            os._exit(0 if total(x) == total(x) == len(x) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert pickle.loads(pickle.dumps(total)) is total
    for original in (loopweave.kernel(axpy, exact=True), total.scheduled(lambda s: s.block("i", 4))):
        copy = pickle.loads(pickle.dumps(original))
        assert (copy.python_function, copy.settings) == (original.python_function, original.settings)
