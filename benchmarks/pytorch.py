"""`torch.compile(backend="loopweave")` beside eager PyTorch, and Inductor with frozen weights.

    make bench-pytorch
    python benchmarks/pytorch.py [--threads N] [--no-inductor] [NAME]...

The architectures are transformers', with seeded weights. Each engine has its own process and empty caches, and they
take turns. The first result is timed from the call of `torch.compile`. Inductor needs a C++ compiler.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

LLAMA = {
    "vocab_size": 32000, "hidden_size": 512, "intermediate_size": 1408, "num_hidden_layers": 8,
    "num_attention_heads": 8, "num_key_value_heads": 4, "use_cache": False,
}  # fmt: skip
MODELS = {
    "distilbert": ("distilbert", "AutoModel", {}),
    "llama": ("llama", "AutoModelForCausalLM", LLAMA),
    "resnet50": ("resnet", "AutoModelForImageClassification", {"num_labels": 1000}),
    "vit": ("vit", "AutoModelForImageClassification", {"num_labels": 1000}),
}
TOKENS, SIDE, ROUNDS, SECONDS_IN_A_ROUND = 128, 224, 7, 0.3


def feeds(batch):
    import torch

    generator = torch.Generator().manual_seed(batch)
    if module.main_input_name == "pixel_values":
        return {"pixel_values": torch.randn(batch, 3, SIDE, SIDE, generator=generator)}
    ids = torch.randint(1000, 30000, (batch, TOKENS), generator=generator)
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def start(engine, name, threads, cache):
    """Seconds to the first result."""
    global module, run
    os.environ.update(LOOPWEAVE_CACHE=cache, TORCHINDUCTOR_CACHE_DIR=cache, TORCHINDUCTOR_FREEZING="1")
    import torch
    import transformers

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    kind, head, sizes = MODELS[name]
    module = getattr(transformers, head).from_config(transformers.AutoConfig.for_model(kind, **sizes)).eval()
    began, options = time.perf_counter(), {"strict": True} if engine == "loopweave" else None
    run = module if engine == "eager" else torch.compile(module, backend=engine, fullgraph=True, options=options)
    result(1)
    return time.perf_counter() - began


def result(batch):
    return run(**feeds(batch))[0].numpy()


def seconds(batch):
    given, times = feeds(batch), []
    while sum(times) < SECONDS_IN_A_ROUND:
        began = time.perf_counter()
        run(**given)
        times.append(time.perf_counter() - began)
    # Its threads spin for a while.
    time.sleep(0.05)
    return statistics.median(times)


def measure(name, peers, threads):
    """Milliseconds for each engine at batch 1, seconds to its first result, and our larger error at batches 1 and 3."""
    names = ["loopweave", *peers]
    with tempfile.TemporaryDirectory() as cache:
        engines = [ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in names]
        firsts = [own.submit(start, engine, name, threads, cache).result() for own, engine in zip(engines, names)]
        rounds = [[engine.submit(seconds, 1).result() for engine in engines] for _ in range(ROUNDS + 1)][1:]
        pairs = [[engine.submit(result, batch).result() for engine in engines[:2]] for batch in (1, 3)]
        for engine in engines:
            engine.shutdown()
    error = max(np.linalg.norm(ours - eagers) / np.linalg.norm(eagers) for ours, eagers in pairs)
    if not error <= 1e-4:
        raise SystemExit(f"{name}: the results differ by {error:.1e}")
    return np.median(rounds, axis=0) * 1e3, firsts, error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--no-inductor", action="store_true")
    options = parser.parse_args()
    print(
        "| Model | loopweave, ms | Eager | Inductor | Speed-up over the faster | Error | First result, s | Inductor's |"
    )
    print("| --- |" + " --: |" * 7)
    gains = []
    for name in options.names:
        times, firsts, error = measure(
            name, ["eager"] if options.no_inductor else ["eager", "inductor"], options.threads
        )
        gains.append(min(times[1:]) / times[0])
        (own, eager, inductor), (first, _, theirs) = ([*values, np.nan][:3] for values in (times, firsts))
        cells = f"{own:.1f} | {eager:.1f} | {inductor:.1f} | {gains[-1]:.2f} | {error:.0e} | {first:.1f} | {theirs:.1f}"
        print(f"| {name} | {cells} |", flush=True)
    print(f"| geometric mean | | | | **{statistics.geometric_mean(gains):.2f}** | | | |")


if __name__ == "__main__":
    main()
