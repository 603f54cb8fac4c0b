"""Times a model beside other engines: each in its own process, in alternating rounds, after warm-up."""

from __future__ import annotations

import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from loopweave._support.errors import LoopweaveError
from loopweave._tools.arrays import read_arrays, relative_error, write_arrays

PEERS = ("onnxruntime", "openvino")
# Long enough for the previous engine's threads to stop spinning.
_SETTLE_SECONDS = 0.15


@dataclass(frozen=True)
class Timing:
    engine: str
    median_ms: float
    runs: int
    first_result_s: float
    """From the start of a new process."""
    peak_mb: float | None
    error: float | None
    """The greatest relative L2 distance of an output from loopweave's."""


class EngineProcess:
    def __init__(self, engine: str, model: Path, inputs: Path, threads: int, options: Mapping[str, Any]) -> None:
        self.engine, self.outputs = engine, inputs.with_name(f"{engine}-{uuid.uuid4()}.npz")
        started = time.time()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "loopweave._tools.bench_engine"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
        )  # fmt: skip
        paths = {"model": str(model), "inputs": str(inputs), "outputs": str(self.outputs)}
        try:
            ready = self.ask({"engine": engine, "threads": threads, "options": options, **paths})["ready"]
        except BaseException:
            self.close()
            raise
        self.first_result_s: float = ready - started

    def ask(self, request: Any) -> Any:
        assert self.process.stdin is not None and self.process.stdout is not None
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline() or '{"error": "its process ended"}')
        if "error" in answer:
            raise LoopweaveError(f"{self.engine} could not run the model: {answer['error']}")
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def compare(
    model: Path,
    feeds: Mapping[str, NDArray[Any]],
    peers: Sequence[str],
    threads: int,
    options: Mapping[str, Any],
    *,
    variants: Sequence[Mapping[str, Any]] = (),
    rounds: int = 5,
    seconds: float = 0.4,
) -> list[Timing]:
    """loopweave's timing, then each peer's, then loopweave's under each of `variants` in place of `options`."""
    for peer in peers:
        if peer not in PEERS:
            raise LoopweaveError(f"cannot compare with {peer!r}", hint=f"choose from: {', '.join(PEERS)}")
        if importlib.util.find_spec(peer) is None:
            raise LoopweaveError(f"{peer} is not installed", hint=f"pip install {peer}")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        write_arrays(inputs := Path(folder, "inputs.npz"), feeds)
        engines = []
        entrants = [(name, options) for name in dict.fromkeys(("loopweave", *peers))]
        for name, settings in entrants + [("loopweave", variant) for variant in variants]:
            engines.append(EngineProcess(name, model, inputs, threads, settings))
            stack.callback(engines[-1].close)
            engines[-1].ask(seconds)
        answers: dict[EngineProcess, list[Any]] = {engine: [] for engine in engines}
        for _ in range(rounds):
            for engine in engines:
                time.sleep(_SETTLE_SECONDS)
                answers[engine].append(engine.ask(seconds))
        ours = read_arrays(engines[0].outputs).values()
        timings = []
        for engine, replies in answers.items():
            times = [elapsed for reply in replies for elapsed in reply["times"]]
            errors = map(relative_error, ours, read_arrays(engine.outputs).values())
            error = None if engine is engines[0] else max(errors, default=0.0)
            median = statistics.median(times) * 1e3
            timings.append(
                Timing(engine.engine, median, len(times), engine.first_result_s, replies[-1]["peak_mb"], error)
            )
        return timings
