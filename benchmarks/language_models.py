"""Language models beside llama.cpp, ONNX Runtime GenAI and ONNX Runtime. make_language_models.py builds them.

    python benchmarks/language_models.py [--threads N] [--prompt N] [--quality] [NAME]...

loopweave and ONNX Runtime run the same script, with IO binding and one buffer for each past and its present. That gives
logits for the whole prompt, where the other two give them for its last token. Each engine has its own process, and they
take turns. All are fed the same tokens.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(os.environ.get("LOOPWEAVE_MODELS", "~/.cache/loopweave-models")).expanduser()
NEW_TOKENS = 64
PEERS = ("llama.cpp", "GenAI", "ONNX Runtime")


class Bound:
    def __init__(self, ort, folder, threads, capacity):
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = ort.InferenceSession(str(folder / "model.onnx"), options, providers=["CPUExecutionProvider"])
        self.binding, self.length, self.caches = self.session.io_binding(), 0, []
        self.binding.bind_output("logits")
        decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
        shape = 1, decoder["num_key_value_heads"], capacity, decoder["head_size"]
        for name in (arg.name for arg in self.session.get_inputs() if arg.name.startswith("past")):
            self.caches.append(value := ort.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32)))
            self.binding.bind_ortvalue_input(name, value)
            self.binding.bind_ortvalue_output(name.replace("past_key_values", "present"), value)

    def reset(self):
        self.length = 0

    def logits(self, tokens):
        self.length += len(tokens)
        self.binding.bind_cpu_input("input_ids", tokens[None])
        self.binding.bind_cpu_input("attention_mask", np.ones((1, self.length), np.int64))
        self.binding.bind_output("logits")
        self.session.run_with_iobinding(self.binding)
        return self.binding.get_outputs()[0].numpy()[0]

    def step(self, tokens):
        return self.logits(tokens)[-1].argmax()


class GenAI:
    def __init__(self, folder, threads, capacity):
        import onnxruntime_genai as genai

        config = genai.Config(str(folder))
        config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
        self.model = genai.Model(config)
        parameters = genai.GeneratorParams(self.model)
        parameters.set_search_options(max_length=capacity + 1, do_sample=False)
        self.generator = genai.Generator(self.model, parameters)

    def reset(self):
        self.generator.rewind_to(0)

    def step(self, tokens):
        self.generator.append_tokens(tokens.astype(np.int32))
        return self.generator.get_logits().argmax()


class Llama:
    """The file has no vocabulary, which only the C interface accepts."""

    def __init__(self, folder, threads, capacity):
        import llama_cpp as api

        self.api, self.quiet = api, api.llama_log_callback(lambda *_: None)
        api.llama_log_set(self.quiet, None)
        api.llama_backend_init()
        model = api.llama_model_load_from_file(bytes(folder / "model.gguf"), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_ctx, options.n_batch, options.n_threads, options.n_threads_batch = (
            capacity,
            capacity,
            threads,
            threads,
        )
        self.context = api.llama_init_from_model(model, options)
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def reset(self):
        self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)

    def step(self, tokens):
        given = (self.api.llama_token * len(tokens))(*tokens.tolist())
        if self.api.llama_decode(self.context, self.api.llama_batch_get_one(given, len(tokens))):
            raise RuntimeError("llama.cpp failed")
        return np.ctypeslib.as_array(self.api.llama_get_logits_ith(self.context, -1), (self.vocabulary,)).argmax()


def load(name, folder, threads, prompt):
    """Seconds to the first token, with the import."""
    global engine, tokens
    start, tokens = time.perf_counter(), np.load(folder / "tokens.npy")
    if name in ("GenAI", "llama.cpp"):
        engine = (GenAI if name == "GenAI" else Llama)(folder, threads, prompt + NEW_TOKENS)
    else:
        package = __import__("loopweave.onnxruntime" if name == "loopweave" else "onnxruntime", fromlist=["_"])
        engine = Bound(package, folder, threads, prompt + NEW_TOKENS)
    engine.step(tokens[:prompt])
    return time.perf_counter() - start


def rates(prompt):
    """Tokens a second for the prompt, and for decoding."""
    engine.reset()
    start = time.perf_counter()
    engine.step(tokens[:prompt])
    middle = time.perf_counter()
    for position in range(prompt, prompt + NEW_TOKENS):
        engine.step(tokens[position : position + 1])
    end = time.perf_counter()
    # Its threads spin for a while.
    time.sleep(0.1)
    return prompt / (middle - start), NEW_TOKENS / (end - middle)


def peak_megabytes():
    return int(next(line for line in Path("/proc/self/status").open() if line.startswith("VmHWM")).split()[1]) / 1024


def quality(prompt):
    """The perplexity over windows of the text, each ending in single steps, and the tokens of greedy decoding."""
    losses, length = [], prompt + NEW_TOKENS
    for window in (tokens[start : start + length + 1] for start in range(0, 8 * length, length)):
        engine.reset()
        logits = np.concatenate([engine.logits(part).copy() for part in np.split(window[:-1], range(prompt, length))])
        logits -= logits.max(1, keepdims=True)
        losses += list(np.log(np.exp(logits).sum(1)) - logits[np.arange(length), window[1:]])
    engine.reset()
    greedy = [engine.step(tokens[:prompt])]
    while len(greedy) < NEW_TOKENS:
        greedy.append(engine.step(np.array(greedy[-1:])))
    return float(np.exp(np.mean(losses))), greedy


def read_bandwidth(threads):
    from loopweave._target.cpu import find_target
    from loopweave._tools.profile import machine_limits

    return machine_limits.__wrapped__(find_target("host"), threads)[1] * 1e9


def traffic(prompt):
    """The bytes that a step of decoding reads. Only a model that was just compiled knows its tables."""
    model = engine.session._model
    program = next(iter(model._plans.values())).executable
    tables = model._origin.artifact.tables
    weights = sum(segment.data.nbytes for segment in program.segments) - sum(end - start for start, end in tables)
    cache = sum(value.numpy().nbytes for value in engine.caches) * (prompt + NEW_TOKENS / 2) / (prompt + NEW_TOKENS)
    return weights + cache


def started(name, folder, options):
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    return process, process.submit(load, name, folder, options.threads, options.prompt).result()


def measure(folder, options):
    peers = [name for name in options.peers if name != "llama.cpp" or (folder / "model.gguf").exists()]
    first, cold = started("loopweave", folder, options)
    compiling = first.submit(peak_megabytes).result()
    read = first.submit(traffic, options.prompt).result()
    first.shutdown()
    engines, starts = zip(*(started(name, folder, options) for name in ("loopweave", *peers)))
    rounds, bandwidths = [], []
    for _ in range(options.rounds):
        bandwidths.append(read_bandwidth(options.threads))
        rounds.append([engine.submit(rates, options.prompt).result() for engine in engines])
    ours, *theirs = found = np.median(rounds, axis=0)
    for name, engine, start, (reading, decoding) in zip(("loopweave", *peers), engines, starts, found):
        memory = engine.submit(peak_megabytes).result()
        print(f"| {folder.name} | {name} | {reading:.0f} | {decoding:.1f} | {start:.2f} | {memory:.0f} |", flush=True)
    if theirs:
        print("Over the fastest peer: {:.2f} for the prompt, {:.2f} for decoding.".format(*ours / np.max(theirs, 0)))
    print(f"Cold, the first token takes {cold:.1f} s and {compiling:.0f} MB.")
    if options.quality:
        (own, greedy), (other, wanted) = (engines[n].submit(quality, options.prompt).result() for n in (0, -1))
        print(f"Perplexity {own:.3f} against {other:.3f}. Greedy tokens {'agree' if greedy == wanted else 'differ'}.")
    bandwidth = np.median(bandwidths)
    print(f"A step reads {read / 1e6:.0f} MB, at {read * ours[1] / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s.")
    for engine in engines:
        engine.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["chat-135m-int4", "chat-360m-int4", "chat-135m"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--prompt", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--quality", action="store_true", help="compare with the last peer's perplexity and tokens")
    options = parser.parse_args()
    print("| Model | Engine | Prompt, tokens/s | Decoding | First token, s | Peak, MB |\n| --- | --- |" + " --: |" * 4)
    with tempfile.TemporaryDirectory() as os.environ["LOOPWEAVE_CACHE"]:
        for name in options.names:
            measure(ROOT / name, options)


if __name__ == "__main__":
    main()
