"""On a machine with an NVIDIA GPU: the CUDA tests on the real driver, then latency beside PyTorch.

    python benchmarks/gpu.py [--no-tests] [--no-inductor] [--profile FILE] [NAME ...]

It needs pytest-xdist, onnxruntime, torch, transformers and onnxscript, but no network: models are built from their
configurations with seeded weights. Each model and batch size has a process. All prepare at once, and are then timed
one after another, from host arrays to host arrays. What is not ready in time is reported as such.
"""

import argparse
import contextlib
import json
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
from gpu_clock import kernel_times

import loopweave

BATCHES = (1, 32)
TEST_SECONDS, READY_SECONDS, TOTAL_SECONDS = 130, 380, 470
TOLERANCES = {"fp32": 1e-4, "tf32": 1e-2}
PEERS = {"eager": "Eager", "graphs": "CUDA graphs", "inductor": "torch.compile"}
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


class Contest:
    """One model at one batch size. `engines` has a call for each precision and engine."""

    def __init__(self, name, batch, device, folder):
        import torch
        import transformers

        kind, settings, self.output, make_inputs = MODELS[name]
        torch.manual_seed(0)
        torch.set_num_threads(1)
        kind = getattr(transformers, kind)
        self.torch, self.device, self.feeds = torch, device, make_inputs(batch)
        self.network = make_models.calibrated(kind(kind.config_class(**settings)), make_inputs()).eval()
        make_models.export(folder, self.network, self.feeds, self.output)
        self.network.to(device)
        self.expected = self.in_torch(self.network, "fp32")()
        self.engines = {}
        for precision in TOLERANCES if device == "cuda" else ["fp32"]:
            ours = loopweave.compile(folder / "model.onnx", target=device, precision=precision, cache=False)
            self.engines[precision] = {
                "loopweave": lambda ours=ours: ours.run(self.feeds)[0],
                "eager": self.in_torch(self.network, precision),
            }

    def allow(self, precision):
        self.torch.backends.cuda.matmul.allow_tf32 = self.torch.backends.cudnn.allow_tf32 = precision == "tf32"

    def on_device(self):
        return {key: self.torch.from_numpy(value).to(self.device) for key, value in self.feeds.items()}

    def in_torch(self, module, precision):
        def call():
            self.allow(precision)
            with self.torch.inference_mode():
                return getattr(module(**self.on_device()), self.output).cpu().numpy()

        return call

    def graphs(self, precision):
        torch, inputs = self.torch, self.on_device()
        self.engines[precision]["eager"]()
        with torch.inference_mode(), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            result = getattr(self.network(**inputs), self.output)

        def call():
            for key, value in self.feeds.items():
                inputs[key].copy_(torch.from_numpy(value))
            graph.replay()
            return result.cpu().numpy()

        return call

    def inductor(self, precision):
        return self.in_torch(self.torch.compile(self.network), precision)

    def enter(self, peer):
        """A peer that fails costs only its own column."""
        try:
            for precision, engines in self.engines.items():
                call = getattr(self, peer)(precision)
                call()
                engines[peer] = call
        except (KeyboardInterrupt, Exception):
            traceback.print_exc(limit=-2)

    def error_of(self, call):
        """From PyTorch in full precision. The third call is a replay."""
        return float(max(np.linalg.norm(call() - self.expected) for _ in range(3)) / np.linalg.norm(self.expected))

    def race(self, precision, profiles):
        engines = self.engines[precision]
        errors = {engine: self.error_of(engines[engine]) for engine in ("loopweave", "eager")}
        samples = {engine: [] for engine in engines}
        for _ in range(3):
            for engine, call in engines.items():
                samples[engine] += milliseconds(call)
        return {
            "milliseconds": {engine: statistics.median(times) for engine, times in samples.items()},
            "errors": errors,
            "kernels": {engine: kernel_times(engines[engine]) for engine in errors} if profiles else {},
        }


def milliseconds(call, seconds=0.1):
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return times


def serve(pipe, name, batch, arguments, folder, deadline):
    """It gives up on torch.compile at `deadline`."""
    os.setsid()
    os.dup2(2, 1)
    try:
        contest = Contest(name, batch, arguments.device, Path(folder))
        if arguments.device == "cuda":
            contest.enter("graphs")
        if not arguments.no_inductor:
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.alarm(max(1, int(deadline - time.time())))
            contest.enter("inductor")
            signal.alarm(0)
        pipe.send("ready")
        pipe.recv()
        pipe.send({precision: contest.race(precision, arguments.profile) for precision in contest.engines})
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


def measure(arguments, start, scratch):
    """Yields each model, batch size and its results by precision, which are None if it failed."""
    context, workers = multiprocessing.get_context("spawn"), {}
    try:
        for job in ((name, batch) for name in arguments.names or MODELS for batch in BATCHES):
            pipe, theirs = context.Pipe()
            folder, deadline = tempfile.mkdtemp(dir=scratch), start + READY_SECONDS - 15
            process = context.Process(target=serve, args=(theirs, *job, arguments, folder, deadline))
            process.start()
            theirs.close()
            workers[job] = pipe, process
        ready = [job for job, (pipe, _) in workers.items() if receive(pipe, start + READY_SECONDS)]
        for job in workers.keys() - ready:
            stop(workers[job][1])
        for job, (pipe, _) in workers.items():
            if job in ready:
                pipe.send("go")
            yield *job, receive(pipe, start + TOTAL_SECONDS) if job in ready else None
    finally:
        for _, process in workers.values():
            stop(process)


def stop(process):
    """With the compilers that it started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def report(results):
    """Prints the table, and says whether all is right."""
    is_right = all(found is not None for _, _, found in results)
    print_row("Model", "Batch", "Precision", "loopweave, ms", *PEERS.values(), "Over the fastest", "Error", "Eager's")
    print_row(*["---"] * 10)
    for name, batch, found in results:
        if found is None:
            print_row(name, batch, "failed, or not ready in time")
            continue
        for precision, result in found.items():
            times, errors = result["milliseconds"], result["errors"]
            ours, fastest = times["loopweave"], min(times[peer] for peer in PEERS if peer in times)
            peers = (f"{times[peer]:.2f}" if peer in times else "" for peer in PEERS)
            wrong = (f"{error:.0e}" for error in errors.values())
            print_row(name, batch, precision, f"{ours:.2f}", *peers, f"{fastest / ours:.2f}", *wrong)
            is_right &= errors["loopweave"] <= TOLERANCES[precision]
    return is_right


def main():
    start, parser = time.time(), argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--no-inductor", action="store_true", help="leave out torch.compile, which takes minutes")
    parser.add_argument("--profile", type=Path, metavar="FILE", help="write each kernel's time there, as JSON")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only rehearses this script")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"unknown models: {', '.join(unknown)}")
    if arguments.device == "cuda" and subprocess.run("nvidia-smi -L", shell=True).returncode:
        sys.exit("this needs an NVIDIA GPU and its driver")
    has_passed = arguments.no_tests or run_tests()
    with tempfile.TemporaryDirectory() as scratch:
        results = list(measure(arguments, start, scratch))
    if arguments.profile:
        arguments.profile.write_text(json.dumps(results))
    sys.exit(not (report(results) and has_passed))


if __name__ == "__main__":
    main()
