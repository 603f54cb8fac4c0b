"""A published model, end to end: one compile for every batch and length."""

import numpy as np
import pytest
from models import reference

import loopweave
from loopweave._driver import pipeline
from loopweave._tools.arrays import relative_error


def tokens(batch, length):
    generator = np.random.default_rng(length)
    mask = np.arange(length) < generator.integers(1, length + 1, (batch, 1))
    ids, kinds = generator.integers(0, 30522, (batch, length)), generator.integers(0, 2, (batch, length))
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": kinds}


@pytest.mark.sampled(1)
def test_every_size_from_one_compile(minilm, cpu, monkeypatch):
    model, oracle = loopweave.compile(minilm, cpu=cpu), reference(minilm)
    monkeypatch.delattr(pipeline, "build")
    with pytest.raises(loopweave.LoopweaveError, match="sequence_length = 513"):
        model.run(tokens(1, 513))
    for batch, length in [(1, 1), (8, 2), (7, 5), (6, 17), (5, 31), (4, 64), (3, 127), (1, 128), (2, 257), (1, 512)]:
        feeds = tokens(batch, length)
        assert relative_error(model.run(feeds)[0], oracle.run(None, feeds)[0]) <= 1e-4
