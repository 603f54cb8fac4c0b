"""Compiles a published sentence encoder, embeds a few sentences, and times it beside ONNX Runtime."""

import json
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import loopweave

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The cat sleeps on the warm windowsill.",
    "A kitten is napping in the sun by the window.",
    "The compiler turns loops into vector instructions.",
    "Vectorised machine code comes out of the code generator.",
]


def download():
    """The model and its tokenizer, or None if they cannot be had."""
    from huggingface_hub import hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return [hf_hub_download(REPOSITORY, file) for file in ("onnx/model.onnx", "tokenizer.json")]
    except Exception as error:
        print(f"Cannot download {REPOSITORY} ({type(error).__name__}): there seems to be no network.")
        return None


def compile_model(path):
    start = time.perf_counter()
    model = loopweave.compile(path)
    print(f"Compiled, or loaded from the cache, in {time.perf_counter() - start:.1f} s.\n")
    return model


def embed_sentences(path, vocabulary):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(vocabulary).compile()
    tokens = [tokenizer.encode(sentence, padding=None).ids for sentence in SENTENCES]
    ids = np.zeros((len(tokens), max(map(len, tokens))), np.int64)
    mask = np.zeros_like(ids)
    for row, sentence in enumerate(tokens):
        ids[row, : len(sentence)], mask[row, : len(sentence)] = sentence, 1
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    (states,) = compile_model(path).run(feeds)
    vectors = (states * mask[..., None]).sum(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    print("Cosine similarities:")
    for row, sentence in zip(vectors @ vectors.T, SENTENCES):
        print(" ".join(f"{value:6.2f}" for value in row), " ", sentence)
    return feeds


def classify_noise(path):
    model = compile_model(path)
    (image,) = model.inputs
    feeds = {image.name: np.random.default_rng(0).standard_normal(image.shape, dtype=np.float32)}
    print(f"Its output has the shape {list(model.run(feeds)[0].shape)}.")
    return feeds


def time_beside_onnxruntime(path, feeds):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(inputs := Path(folder, "inputs.npz"), **feeds)
        command = ["bench", str(path), "--input", str(inputs), "--against", "onnxruntime", "--json"]
        printed = subprocess.run([sys.executable, "-m", "loopweave", *command], check=True, stdout=subprocess.PIPE)
    report = json.loads(printed.stdout)
    ours, theirs = report["engines"]
    print(f"\nLatency with {report['threads']} thread(s):")
    print(f"  loopweave     {ours['median_ms']:8.2f} ms")
    print(f"  ONNX Runtime  {theirs['median_ms']:8.2f} ms")
    print(f"  speed-up {theirs['median_ms'] / ours['median_ms']:.2f}, relative error {theirs['error']:.0e}")


def main():
    if files := download():
        path = files[0]
        feeds = embed_sentences(*files)
    else:
        import onnx

        print("Using the ResNet-50 graph inside the onnx package, whose weights are placeholders.")
        path = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
        feeds = classify_noise(path)
    time_beside_onnxruntime(path, feeds)


if __name__ == "__main__":
    main()
