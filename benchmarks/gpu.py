"""On a machine with an NVIDIA GPU: the CUDA tests on the real driver, then latency beside PyTorch.

    python benchmarks/gpu.py [--no-tests] [--precision tf32] [NAME ...]

It needs pytest-xdist, onnxruntime, torch, transformers and onnxscript, but no network: models are built from their
configurations with seeded weights. Each model and batch size has a process. All prepare at once, and are then timed
one after another, from host arrays to host arrays. What is not ready in time is reported as such.
"""

import argparse
import contextlib
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import make_models
import numpy as np

import loopweave

BATCHES = (1, 32)
TEST_SECONDS, READY_SECONDS, TOTAL_SECONDS = 130, 380, 470
TOLERANCES = {"fp32": 1e-4, "tf32": 1e-2}
MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
# The class, the configuration's arguments, the output, and the input.
MODELS = {
    "minilm": ("BertModel", MINILM, "last_hidden_state", make_models.tokens),
    "bert-base": ("BertModel", {}, "last_hidden_state", make_models.tokens),
    "gpt2": ("GPT2LMHeadModel", {"use_cache": False}, "logits", make_models.tokens),
    "vit-base": ("ViTForImageClassification", {"num_labels": 1000}, "logits", make_models.image),
    "resnet50": ("ResNetForImageClassification", {"num_labels": 1000}, "logits", make_models.image),
    "mobilenet-v2": (
        "MobileNetV2ForImageClassification",
        {"num_labels": 1000, "tf_padding": False},
        "logits",
        make_models.image,
    ),
}


def prepare(name, batch, precision, device, folder):
    """Each engine's call, and the result of PyTorch in full precision."""
    import torch
    import transformers

    kind, settings, output, make_inputs = MODELS[name]
    torch.manual_seed(0)
    torch.set_num_threads(1)
    kind = getattr(transformers, kind)
    feeds = make_inputs(batch)
    network = make_models.calibrated(kind(kind.config_class(**settings)), make_inputs()).eval()
    make_models.export(folder, network, feeds, output)
    ours = loopweave.compile(folder / "model.onnx", target=device, precision=precision, cache=False)

    def call(module):
        with torch.inference_mode():
            result = module(**{key: torch.from_numpy(value).to(device) for key, value in feeds.items()})
            return getattr(result, output).cpu().numpy()

    def allow_tf32(allowed):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed

    allow_tf32(False)
    expected = call(network.to(device))
    allow_tf32(precision == "tf32")
    compiled = torch.compile(network)
    return {
        "loopweave": lambda: ours.run(feeds)[0],
        "eager": lambda: call(network),
        "compiled": lambda: call(compiled),
    }, expected


def milliseconds(call, seconds=0.3):
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return times


def serve(pipe, name, batch, precision, device, folder):
    """It is first told when to give up on torch.compile, so that a slow one costs only its own column."""
    os.setsid()
    os.dup2(2, 1)
    try:
        engines, expected = prepare(name, batch, precision, device, Path(folder))
        error = max(np.linalg.norm(engines["loopweave"]() - expected) for _ in range(3)) / np.linalg.norm(expected)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(max(1, int(pipe.recv() - time.time())))
        try:
            engines["compiled"]()
            signal.alarm(0)
        except (KeyboardInterrupt, Exception):
            signal.alarm(0)
            del engines["compiled"]
        pipe.send("ready")
        pipe.recv()
        samples = {engine: [] for engine in engines}
        for _ in range(3):
            for engine, call in engines.items():
                samples[engine] += milliseconds(call)
        pipe.send(({engine: statistics.median(times) for engine, times in samples.items()}, float(error)))
    except Exception:
        traceback.print_exc()


def run_tests():
    command = [sys.executable, "-m", "pytest", "-q", "--real-gpu", "-n", "auto", "--maxprocesses", "8"]
    command += ["-k", "cuda and not minilm"]
    try:
        return subprocess.run(command, cwd=Path(__file__).parents[1], timeout=TEST_SECONDS).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"the tests did not end within {TEST_SECONDS} s")
        return False


def receive(pipe, deadline):
    with contextlib.suppress(EOFError, OSError):
        return pipe.recv() if pipe.poll(max(deadline - time.time(), 0)) else None


def measure(names, precision, device, start, scratch):
    context, workers, is_right = multiprocessing.get_context("spawn"), {}, True
    try:
        for job in ((name, batch) for name in names for batch in BATCHES):
            pipe, theirs = context.Pipe()
            process = context.Process(
                target=serve, args=(theirs, *job, precision, device, tempfile.mkdtemp(dir=scratch))
            )
            process.start()
            theirs.close()
            pipe.send(start + READY_SECONDS - 15)
            workers[job] = pipe, process
        ready = [job for job, (pipe, _) in workers.items() if receive(pipe, start + READY_SECONDS)]
        for job in workers.keys() - ready:
            stop(workers[job][1])
        print(
            "| Model | Batch | loopweave, ms | Eager | Speed-up | torch.compile | Speed-up | Error |\n"
            + "|---" * 8
            + "|"
        )
        for job, (pipe, _) in workers.items():
            if job in ready:
                pipe.send("go")
            result = receive(pipe, start + TOTAL_SECONDS) if job in ready else None
            is_right &= result is not None and result[1] <= TOLERANCES[precision]
            print(
                "|",
                " | ".join(map(str, [*job, *(cells(*result) if result else ["failed, or not ready in time"])])),
                "|",
                flush=True,
            )
    finally:
        for _, process in workers.values():
            stop(process)
    return is_right


def stop(process):
    """With the compilers that it started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def cells(times, error):
    ours = times["loopweave"]
    peers = (
        f"{times[peer]:.3f} | {times[peer] / ours:.2f}" if peer in times else "not ready |"
        for peer in ("eager", "compiled")
    )
    return [f"{ours:.3f}", *peers, f"{error:.1e}"]


def main():
    start, parser = time.time(), argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--precision", choices=TOLERANCES, default="fp32")
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only rehearses this script")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"unknown models: {', '.join(unknown)}")
    if arguments.device == "cuda" and subprocess.run("nvidia-smi -L", shell=True).returncode:
        sys.exit("this needs an NVIDIA GPU and its driver")
    has_passed = arguments.no_tests or run_tests()
    with tempfile.TemporaryDirectory() as scratch:
        is_right = measure(arguments.names or list(MODELS), arguments.precision, arguments.device, start, scratch)
    sys.exit(not (has_passed and is_right))


if __name__ == "__main__":
    main()
