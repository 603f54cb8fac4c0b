"""Larger models against ONNX Runtime. benchmarks/make_models.py builds them in $LOOPWEAVE_MODELS."""

import os
from pathlib import Path

import numpy as np
import pytest
from models import compiled, reference

from loopweave._driver import pipeline
from loopweave._driver.arrays import relative_error

pytestmark = pytest.mark.skipif(not os.environ.get("LOOPWEAVE_MODELS"), reason="LOOPWEAVE_MODELS is not set")


def both(name):
    folder = Path(os.environ["LOOPWEAVE_MODELS"], name)
    return compiled(folder / "model.onnx"), reference(str(folder / "model.onnx")), dict(np.load(folder / "inputs.npz"))


def test_greedy_decoding_with_a_cache(monkeypatch):
    ours, theirs, start = both("gpt2-cache")
    monkeypatch.delattr(pipeline, "build")

    def decode(run):
        ids, _, *past = start.values()
        past = [part[:, :, :0] for part in past]
        for _ in range(64):
            mask = np.ones((1, past[0].shape[2] + ids.shape[1]), np.int64)
            logits, *past = run(dict(zip(start, [ids, mask, *past])))
            yield (ids := logits[:, -1:].argmax(-1)), logits

    for (token, logits), (wanted, expected) in zip(decode(ours.run), decode(lambda feeds: theirs.run(None, feeds))):
        assert token == wanted and relative_error(logits, expected) < 1e-4


def test_detection():
    ours, theirs, feeds = both("detr")
    assert relative_error(ours.run(feeds)[0], theirs.run(None, feeds)[0]) < 1e-4


def test_speech():
    ours, theirs, feeds = both("kokoro")
    (waveform, pitch), expected = ours.run(feeds), theirs.run(None, feeds)
    assert waveform.shape == expected[0].shape and relative_error(pitch, expected[1]) < 1e-4
