"""Ctrl-C and `terminate` end runs that would take hours, or for ever, and leave the code usable."""

import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from models import assert_close, compiled, model_of, normal, reference

import loopweave
from loopweave._runtime.stopping import stopping_when
from loopweave._support.errors import Terminated
from loopweave.onnxruntime.capi.onnxruntime_pybind11_state import Fail

PATIENCE = 60
COUNTING = model_of(
    "int64 n, float[4] x",
    "y",
    """y = Loop(n, , x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
        d = Identity(c) s = Sin(v) w = Add(s, v) }>""",
)


def error_in_thread(function):
    """A daemon thread, so that code which cannot be stopped fails the test instead of hanging it."""
    errors = []

    def work():
        with pytest.raises(Exception) as caught:
            function()
        errors.append(caught.value)

    (thread := threading.Thread(target=work, daemon=True)).start()
    thread.join(PATIENCE)
    return errors[0]


def assert_stops(function):
    # The first question comes before the run, and the others from within it.
    answers = iter([False, False, True])

    def run():
        with stopping_when(lambda: next(answers)):
            function()

    assert isinstance(error_in_thread(run), Terminated)


def endless(a, n):
    x = 1
    while x != n:
        x = (x * 5 + 2) % 64
    return x


def counting_down(a, n):
    x = 0.5
    while n > 0 and x < 100:
        x, n = x * 0.5 + 1, n - 1
    return x + n


def short_searches_without_end(a, n):
    total = 0
    for _ in range(n):
        j = 0
        while j < len(a) and a[j] + total % 2 < 5:
            j += 1
        total += j
    return total


def scalar_loop(a, n):
    x = 0.5
    for i in range(3, n, 3):
        x = x * 0.99 + i % 7
    return x


def short_loops_in_a_long_one(a, n):
    for _ in range(n):
        for i in range(1, len(a)):
            a[i] = 0.5 * a[i - 1] + 0.25
    return a[-1]


def long_loops_on_threads(a, n):
    for i in range(len(a)):
        x = a[i]
        for _ in range(n):
            x = x * x * 0.25 + 0.5
        a[i] = x
    return a[-1]


def diverging_on_threads(a, n):
    for i in range(len(a)):
        x, steps = a[i], 0
        while steps < n and x < 10:
            x, steps = x * 0.5 + 1, steps + 1
        a[i] = x
    return a[-1]


def small_parallel_loops(a, n):
    for _ in range(n):
        a[:] = a * 0.5 + a.sum() * 1e-6
    return a[-1]


@pytest.mark.parametrize(
    "function",
    [
        endless,
        long_loops_on_threads,
        scalar_loop,
        counting_down,
        short_searches_without_end,
        short_loops_in_a_long_one,
        diverging_on_threads,
        small_parallel_loops,
    ],
)
@pytest.mark.sampled(4)
def test_a_kernel(function):
    kernel = loopweave.kernel(function, threads=2)
    assert kernel(np.ones(300), 7) == pytest.approx(function(np.ones(300), 7))
    assert_stops(lambda: kernel(np.ones(300), 2**50))
    assert kernel(np.ones(300), 37) == pytest.approx(function(np.ones(300), 37))


def test_a_loop_that_is_cut_into_strips_misses_no_iteration():
    def total(first, end):
        result = 0
        for i in range(first, end, 3):
            result = (result + i % 1009) ^ 5
        return result

    kernel = loopweave.kernel(total)
    for first, end in ((0, 0), (5, 2), (-7, 2_000_003), (2**63 - 20, 2**63 - 4)):
        assert kernel(first, end) == total(first, end)


def test_a_loop_of_a_model(target):
    model, feeds = compiled(COUNTING, target=target), {"n": np.array(5), "x": normal(4)}
    assert_stops(lambda: model.run(feeds | {"n": np.array(2**31 - 2)}))
    assert_close(model.run(feeds), reference(COUNTING).run(None, feeds))


@pytest.mark.parametrize("threads", [1, 2])
def test_one_long_kernel(threads):
    graph = model_of(
        "float[n,1] x", "y", "t = Transpose(x) d = Sub(x, t) s = Sin(d) y = ReduceMax(s, axes)", axes=np.int64([1])
    )
    model, feeds = compiled(graph, threads=threads), {"x": normal(9, 1)}
    assert_stops(lambda: model.run({"x": normal(2_000_000, 1)}))
    assert_close(model.run(feeds), reference(graph).run(None, feeds))


@pytest.mark.parametrize("package", [loopweave, onnxruntime], ids=["ours", "theirs"])
def test_terminate(package):
    session, options = loopweave.InferenceSession(COUNTING.SerializeToString()), package.RunOptions()
    feeds = {"n": np.array(5), "x": normal(4)}
    threading.Timer(0.2, setattr, (options, "terminate", True)).start()
    assert isinstance(error_in_thread(lambda: session.run(None, feeds | {"n": np.array(2**31 - 2)}, options)), Fail)
    with pytest.raises(Fail, match="terminate"):
        session.run(None, feeds, options)
    options.terminate = False
    assert_close(session.run(None, feeds, options), reference(COUNTING).run(None, feeds))


INTERRUPTED = """
import signal, sys, numpy as np, loopweave

@loopweave.kernel
def spin(n):
    x = 1
    while x != n:
        x = (x * 5 + 2) % 64
    return x

loopweave.compile("model.onnx").save("model.so")
model = loopweave.load("model.so")
calls = []

def on_third_signal(*_):
    calls.append(1)
    if len(calls) % 3 == 0:
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGALRM, on_third_signal)
for run in (spin, lambda n: model.run([np.array(n), np.zeros(4, np.float32)])[0].sum()):
    run(7)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        run(2**31 - 2)
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(len(calls), run(7))
"""


def test_signals_are_handled_during_a_run_and_ctrl_c_ends_it(tmp_path):
    onnx.save(COUNTING, tmp_path / "model.onnx")
    (tmp_path / "script.py").write_text(INTERRUPTED)
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True, timeout=2 * PATIENCE)
    assert printed.split() == ["3", "7", "6", "0.0"]
