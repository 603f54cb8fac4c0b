"""One engine in a process of its own, timing rounds of a model on request. Speaks JSON lines."""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from loopweave._driver.api import compile
from loopweave._tools.arrays import as_array, read_arrays, write_arrays

Runner = Callable[[Mapping[str, Any]], Any]
_MIN_RUNS = 3


def _loopweave(model: str, threads: int, options: dict[str, Any]) -> Runner:
    return compile(model, threads=threads, **options).run


def _onnxruntime(model: str, threads: int, _: dict[str, Any]) -> Runner:
    ort = importlib.import_module("onnxruntime")
    settings = ort.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 3
    session = ort.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def _openvino(model: str, threads: int, options: dict[str, Any]) -> Runner:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Importing it would report usage.
    core = importlib.import_module("openvino").Core()
    precision = "bf16" if options.get("precision") == "bf16" else "f32"
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda feeds: request.infer(feeds).to_tuple()


ENGINES = {"loopweave": _loopweave, "onnxruntime": _onnxruntime, "openvino": _openvino}


def peak_megabytes(process: int | str = "self") -> float | None:
    """The most memory that a process has held, where the system tells."""
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
    except OSError:
        return None
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), None)


def _round(run: Runner, feeds: Mapping[str, Any], seconds: float) -> list[float]:
    run(feeds)  # Wakes the engine's threads, and takes the caches back from the other engines.
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < _MIN_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(feeds)
        times.append(time.perf_counter() - start)
    return times


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def answer(message: Any) -> None:
        print(json.dumps(message), file=answers, flush=True)

    job = json.loads(sys.stdin.readline())
    feeds = read_arrays(Path(job["inputs"]))
    try:
        run = ENGINES[job["engine"]](job["model"], job["threads"], job["options"])
        outputs = run(feeds)
    except Exception as error:
        answer({"error": f"{type(error).__name__}: {error}"})
        return
    answer({"ready": time.time()})
    write_arrays(Path(job["outputs"]), {str(n): as_array(output) for n, output in enumerate(outputs)})
    del outputs
    for line in sys.stdin:
        answer({"times": _round(run, feeds, json.loads(line)), "peak_mb": peak_megabytes()})


if __name__ == "__main__":
    _serve()
