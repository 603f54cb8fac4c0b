"""Calls that overlap, and the one pool of a process."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from models import compiled, model_of, normal

import loopweave
from loopweave._runtime.executable import allocate_outputs

NEGATION = model_of("float[n] x", "y", "y = Neg(x)")
COUNTING = """
import gc, os, time, numpy as np, loopweave
def threads():
    time.sleep(0.05)  # A thread that was joined is still listed for a moment.
    return len(os.listdir("/proc/self/task"))
def run(model):
    assert model.run([np.ones(1 << 20, np.float32)])[0][-1] == -1
"""


def printed_by(script, folder):
    onnx.save(NEGATION, folder / "m.onnx")
    return subprocess.check_output(
        [sys.executable, "-c", COUNTING + script], cwd=folder, text=True, timeout=200
    ).split()


def test_twenty_models_share_one_pool_whose_threads_end_with_them(tmp_path):
    script = """
loopweave.compile("m.onnx", threads=4).save("m.so")
before = threads()
models = [loopweave.load("m.so", 4) if n % 2 else loopweave.compile("m.onnx", threads=4) for n in range(20)]
run(loopweave.load("m.so", 1))
print(threads() - before)
run(small := loopweave.load("m.so", 2))
print(threads() - before)
for model in models:
    run(model)
print(threads() - before)
del small, model
while models:
    run(models[-1])
    del models[0]
gc.collect()
print(threads() - before)
"""
    assert printed_by(script, tmp_path) == ["0", "1", "3", "0"]


def test_a_process_may_exit_during_a_run(tmp_path):
    script = """
import threading
def forever(model):
    while True:
        run(model)
threading.Thread(target=forever, args=[loopweave.compile("m.onnx", threads=2)], daemon=True).start()
time.sleep(0.1)
print("done")
"""
    assert printed_by(script, tmp_path) == ["done"]


def test_two_calls_are_in_flight_at_once():
    """Each holds its context until its results are collected, and there waits for the other."""
    model, meeting = compiled(model_of("int64[n] x", "y", "y = NonZero(x)")), threading.Barrier(2, timeout=60)

    def allocate(layouts):
        meeting.wait()
        return allocate_outputs(layouts)

    def run(x):
        plan, arrays = model._prepare([x])
        return plan.executable.call(plan.arguments, arrays, [], allocate)[0].tolist()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, [[1, 0, 1], [0, 1, 0]])) == [[[0, 2]], [[1]]]


def test_many_callers_with_mixed_thread_counts_and_errors(tmp_path):
    table = normal(50, 64)
    source = model_of("int64[n] ids", "y", "e = Gather(table, ids) s = Softmax(e) y = Add(s, e)", table=table)
    compiled(source).save(tmp_path / "m.so")
    kept = [compiled(source, threads=3), *(loopweave.load(tmp_path / "m.so", threads) for threads in (1, 2, 8))]
    expected = np.exp(table) / np.exp(table).sum(1, keepdims=True) + table

    def run(n):
        # A model that is dropped takes the threads that it started out of the pool, while others use them.
        model = kept[n % 5] if n % 5 < len(kept) else loopweave.load(tmp_path / "m.so", 12)
        ids = np.random.default_rng(n).integers(0, 50, 1 + 37 * n % 3000)
        if n % 7 == 0:
            with pytest.raises(loopweave.LoopweaveError, match="out of range"):
                model.run([[*ids, 50]])
        np.testing.assert_allclose(model.run([ids])[0], expected[ids], atol=1e-5)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(200)))


def test_overlapping_calls_draw_from_one_seeded_series():
    source, x = model_of("float[n] x", "y", "y = RandomUniformLike<seed=1.0>(x)"), np.zeros(50_000, np.float32)
    alone, shared = compiled(source), compiled(source)
    with ThreadPoolExecutor(4) as pool:
        found = sorted(pool.map(lambda _: shared.run([x])[0][0], range(40)))
    assert found == sorted(alone.run([x])[0][0] for _ in range(40))


def test_calls_take_turns_where_a_kernel_has_a_variable(tmp_path):
    (tmp_path / "count.mlir").write_text("""
memref.global "private" @total : memref<1xi64> = dense<0>
func.func @count(%x: memref<?xi64>) -> memref<1xi64> {
  %zero = arith.constant 0 : index
  %length = memref.dim %x, %zero : memref<?xi64>
  %total = memref.get_global @total : memref<1xi64>
  affine.for %i = 0 to %length {
    %old = affine.load %total[0] : memref<1xi64>
    %step = affine.load %x[%i] : memref<?xi64>
    %new = arith.addi %old, %step : i64
    affine.store %new, %total[0] : memref<1xi64>
  }
  func.return %total : memref<1xi64>
}
"krnl.entry_point"() {func = @count, numInputs = 1 : i32, numOutputs = 1 : i32} : () -> ()
""")
    model, ones = compiled(tmp_path / "count.mlir"), np.ones(500_000, np.int64)
    with ThreadPoolExecutor(4) as pool:
        totals = sorted(pool.map(lambda _: model.run([ones])[0].item(), range(40)))
    assert totals == [ones.size * n for n in range(1, 41)]
