"""Attention in its spellings gets the kernel with the online softmax, and ONNX Runtime's results."""

import numpy as np
import pytest
from attention_spellings import CONSTANTS, OTHERS, SIZES, SPELLINGS
from models import check, emitted, model_of, normal

from loopweave._graph.passes import attention
from loopweave._target.cpu import find_target, missing_on_host


@pytest.fixture(autouse=True)
def wherever_it_can(request, monkeypatch):
    if "chosen" not in request.node.name:
        monkeypatch.setattr(attention, "_gains", lambda _: True)


def is_online(model):
    return "opaqueop.attention" in emitted(model, "graph")


@pytest.mark.parametrize("cpu", [cpu for cpu in ("host", "x86-64-v3") if not missing_on_host(find_target(cpu))])
@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.sampled(4)
def test_results(name, cpu):
    inputs, body = SPELLINGS[name]
    check(model_of(inputs, "y", body, opset=23, **CONSTANTS), *SIZES, tolerance=1e-4, cpu=cpu)


@pytest.mark.parametrize("name", SPELLINGS)
def test_it_is_found(name):
    assert is_online(model_of(SPELLINGS[name][0], "y", SPELLINGS[name][1], opset=23, **CONSTANTS))


@pytest.mark.parametrize("name", ["Attention", "MultiHeadAttention"])
def test_a_causal_mask_takes_no_memory(name):
    text = emitted(model_of(SPELLINGS[name][0], "y", SPELLINGS[name][1], opset=23), "graph")
    # A bias would be padded for the kernel.
    assert "opaqueop.attention" in text and "insertslices" not in text


@pytest.mark.parametrize(
    ("name", "keys", "is_chosen"),
    [("plain", "s", False), ("plain", 600, True), ("a mask of keys", "s", False), ("guarded against NaN", "s", True)],
)
def test_where_it_is_chosen(name, keys, is_chosen):
    inputs, body = SPELLINGS[name]
    assert is_online(model_of(inputs.replace(",s", f",{keys}"), "y", body, **CONSTANTS)) == is_chosen


@pytest.mark.parametrize("name", OTHERS)
def test_what_it_must_leave(name):
    inputs, body, outputs = OTHERS[name]
    assert not is_online(model_of(inputs, outputs, body, **CONSTANTS))


def test_blocks_that_a_mask_closes_and_rows_that_it_closes_whole():
    mask = np.where(np.tril(np.ones((150, 150), bool)), normal(150, 150), CONSTANTS["least"])
    mask[:, :40], mask[100] = CONSTANTS["least"], -np.inf
    inputs, body = SPELLINGS["heads in the batch"]
    check(model_of(inputs, "y", body), {"b": 2, "t": 150, "s": 150, "m": mask}, tolerance=1e-4)
