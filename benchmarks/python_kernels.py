"""`loopweave.kernel` beside Numba, on the plain loops in benchmarks/loops.

    python benchmarks/python_kernels.py [--threads N] [SET or KERNEL]...

Each engine has its own process, and they take turns. Numba gets `fastmath`, and the better of its serial code and of
`prange` on the marked loops counts. Results are checked against the interpreter's at a small size, and at the timed
one against those of Numba without `fastmath`, which changes chaotic results.
"""

import argparse
import copy
import os
import pickle
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

FOLDER = Path(__file__).parent / "loops"
SETS = ("basic", "algebra", "grids", "irregular")
ROUNDS = 7
TINY, SMALL = 4, 37


def case(path, name):
    found = runpy.run_path(str(path))
    return found[name], *found["CASES"][found[name]]


def compiled(engine, path, name, threads):
    if engine == "loopweave":
        import loopweave

        return loopweave.kernel(case(path, name)[0], threads=threads)
    import numba

    numba.set_num_threads(threads)
    names, text = {"prange": numba.prange}, Path(path).read_text()
    exec(re.sub(r"in range(\(.*\):)  # parallel", r"in prange\1", text) if engine == "prange" else text, names)
    return numba.njit(names[name], fastmath=engine != "exact", parallel=engine == "prange")


def seconds_for_each(kernel, calls):
    start = time.perf_counter()
    for arguments in calls:
        kernel(*arguments)
    return (time.perf_counter() - start) / len(calls)


def serve(engine, path, name, threads):
    """Answers pickled requests. It starts with the seconds of the first call, and of all that led up to its end."""
    _, arguments_for, size = case(path, name)
    tiny = arguments_for(TINY)
    start = time.perf_counter()
    kernel = compiled(engine, path, name, int(threads))
    called = time.perf_counter()
    kernel(*tiny)
    answer, large = (time.perf_counter() - called, time.perf_counter() - start), None
    while True:
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        request = sys.stdin.readline().strip()
        if not request:
            return
        if request == "tiny":
            answer = min(seconds_for_each(kernel, [arguments_for(TINY) for _ in range(200)]) for _ in range(15))
            continue
        large = large or arguments_for(size)
        arguments = arguments_for(SMALL) if request == "small" else copy.deepcopy(large)
        start = time.perf_counter()
        result = kernel(*arguments)
        answer = time.perf_counter() - start if request == "time" else [result, *arguments]


class Engine:
    def __init__(self, engine, path, name, threads, cache):
        command = [sys.executable, __file__, "--serve", engine, str(path), name, str(threads)]
        environment = os.environ | {"LOOPWEAVE_CACHE": cache, "NUMBA_NUM_THREADS": str(threads)}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.first_call, self.first_result = pickle.load(self.process.stdout)

    def ask(self, request):
        self.process.stdin.write(f"{request}\n".encode())
        self.process.stdin.flush()
        answer = pickle.load(self.process.stdout)
        # Its threads spin for a while.
        time.sleep(0.03)
        return answer

    def close(self):
        self.process.communicate()


def require_close(name, found, expected):
    import numpy as np

    for ours, theirs in zip(found, expected, strict=True):
        if theirs is not None:
            ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
            if not np.linalg.norm(ours - theirs) <= 1e-4 * np.linalg.norm(theirs):
                sys.exit(f"{name}: the results differ")


def measure(path, name, threads):
    """Milliseconds for a call, seconds for the first, and microseconds for one on tiny arrays: ours, then Numba's."""
    function, arguments_for, _ = case(path, name)
    is_marked = re.search(rf"def {name}\((?:(?!\ndef ).)*# parallel", path.read_text(), re.S)
    with tempfile.TemporaryDirectory() as cache:
        names = ["loopweave", "serial", *(["prange"] if is_marked else [])]
        ours, *peers = engines = [Engine(engine, path, name, threads, cache) for engine in names]
        (cached := Engine("loopweave", path, name, threads, cache)).close()
        arguments = arguments_for(SMALL)
        require_close(name, ours.ask("small"), [function(*arguments), *arguments])
        exact = Engine("exact", path, name, threads, cache)
        require_close(name, ours.ask("large"), exact.ask("large"))
        exact.close()
        rounds = [[engine.ask("time") for engine in engines] for _ in range(ROUNDS + 1)][1:]
        own, *theirs = (statistics.median(column) * 1e3 for column in zip(*rounds))
        best = peers[theirs.index(min(theirs))]
        tiny = ours.ask("tiny") * 1e6, min(peer.ask("tiny") for peer in peers) * 1e6
        for engine in engines:
            engine.close()
    starts = ours.first_call, best.first_call, ours.first_result, best.first_result, cached.first_result
    return own, min(theirs), *starts, *tiny


def product_beside_matmul(threads, size=1024):
    """Milliseconds for the naive product, and for a model's MatMul with both factors fed and with one constant."""
    import numpy as np
    import onnx

    import loopweave

    function, arguments_for, _ = case(FOLDER / "algebra.py", "product")
    (a, b, c), kernel, square = (
        arguments_for(size),
        loopweave.kernel(function, threads=threads),
        f"float[{size},{size}]",
    )

    def model(inputs, weights):
        text = f'<ir_version: 9, opset_import: ["": 18]> g ({inputs}) => ({square} c) {{ c = MatMul(a, b) }}'
        proto = onnx.parser.parse_model(text)
        proto.graph.initializer.extend(weights)
        return loopweave.compile(proto, threads=threads, cache=False)

    fed, constant = model(f"{square} a, {square} b", []), model(f"{square} a", [onnx.numpy_helper.from_array(b, "b")])
    calls = lambda: kernel(a, b, c), lambda: fed.run([a, b]), lambda: constant.run([a])
    return np.median([[timeit.timeit(call, number=1) for call in calls] for _ in range(3 * ROUNDS)], axis=0) * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*SETS, "matmul"])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for group in SETS:
        path, gains = FOLDER / f"{group}.py", []
        names = [f.__name__ for f in runpy.run_path(str(path))["CASES"] if {group, f.__name__} & {*options.names}]
        if not names:
            continue
        print(f"| {group} | ms | Numba | Speed-up | First call, s | With import | Cached | Tiny, µs |")
        print("| --- |" + " --: |" * 7)
        for name in names:
            own, peer, *starts, cached, tiny, tiny_peer = measure(path, name, options.threads)
            gains.append(peer / own)
            firsts = "{:.2f} / {:.2f} | {:.2f} / {:.2f}".format(*starts)
            cells = f"{own:.1f} | {peer:.1f} | {gains[-1]:.2f} | {firsts} | {cached:.2f} | {tiny:.1f} / {tiny_peer:.1f}"
            print(f"| {name} | {cells} |", flush=True)
        print(f"\nGeometric mean {statistics.geometric_mean(gains):.2f}, least {min(gains):.2f}\n")
    if "matmul" in options.names:
        print(
            "Naive product {:.1f} ms; MatMul {:.1f} ms, or {:.1f} ms with constant weights".format(
                *product_beside_matmul(options.threads)
            )
        )


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1:2] == ["--serve"] else main()
