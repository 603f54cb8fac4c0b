"""The back end on CUDA tensors. With no GPU, the stand-in driver works on PyTorch's CPU tensors in their place."""

import pytest
import torch
from stand_in import StandIn
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

from loopweave._driver.pytorch import parts
from loopweave._driver.pytorch.partition import Partition
from loopweave._runtime.device.driver import driver

aten = torch.ops.aten


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    return None if torch.cuda.is_available() else StandIn(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def device(stand_in, monkeypatch, tmp_path):
    if stand_in is None:
        yield "cuda"
        return
    run = parts.run_on_gpu

    def finished(*arguments):
        """A CPU tensor is read and freed with no regard for streams."""
        results = run(*arguments)
        driver().call("cuStreamSynchronize", 1)
        return results

    stand_in.reset()
    monkeypatch.setenv("LOOPWEAVE_CACHE", str(tmp_path))
    monkeypatch.setattr(parts, "is_gpu", lambda _: True)
    monkeypatch.setattr(parts, "run_on_gpu", finished)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _=None: 0)
    yield "cpu"
    assert stand_in.settings.launches and not (stand_in.settings.misuses or stand_in.settings.copied_bytes)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_layer_and_a_change_of_its_weights(device, dtype):
    module = nn.TransformerEncoderLayer(64, 2, 96, batch_first=True).eval().to(device, dtype)
    compiled, tolerance = (
        torch.compile(module, backend="loopweave", options={"strict": True}),
        8 * torch.finfo(dtype).eps,
    )
    x = torch.randn(20, 2, 64).to(device, dtype).transpose(0, 1)
    for _ in range(2):
        assert_close(compiled(x), module(x), rtol=0, atol=max(tolerance, 1e-4))
        module.linear1.weight.data.neg_()


@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_the_attention_ops_of_cuda(kind):
    def attend(q, k, v, bias):
        op = getattr(aten, f"_scaled_dot_product_{kind}_attention").default
        return [
            op(q, k, v, 0.0, True, scale=0.3)[0]
            if kind == "flash"
            else op(q, k, v, bias, False, 0.0, False, scale=0.3)[0]
        ]

    tensors = [*torch.randn(3, 2, 4, 16, 8), torch.randn(2, 4, 16, 16)]
    tensors = [tensor.clone() for tensor in tensors]
    partition = Partition(make_fx(attend, tracing_mode="fake")(*tensors), ())
    mask = {"is_causal": True} if kind == "flash" else {"attn_mask": tensors[3]}
    assert not partition.left
    assert_close(
        partition.rewritten()(*tensors)[0], nn.functional.scaled_dot_product_attention(*tensors[:3], scale=0.3, **mask)
    )
