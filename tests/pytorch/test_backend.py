"""What `torch.compile(backend="loopweave")` promises, beyond the values of ops."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.testing import assert_close

import loopweave
from loopweave._driver.pytorch import changes


def compiled(function, **options):
    return torch.compile(function, backend="loopweave", **{"options": {"strict": True}} | options)


def network():
    return nn.Sequential(nn.Linear(24, 40), nn.GELU(), nn.Linear(40, 8)).eval()


def test_new_sizes_are_no_new_compile(compiles):
    module = nn.TransformerEncoderLayer(32, 4, 48, batch_first=True).eval()
    fast = compiled(module, dynamic=True)
    for shape in ((2, 5, 32), (3, 17, 32), (7, 4, 32)):
        assert_close(fast(x := torch.randn(shape)), module(x))
    assert len(compiles) == 1


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fused_layers_of_torch_nn(norm_first):
    layer = nn.TransformerEncoderLayer(32, 4, 48, activation="gelu", batch_first=True, norm_first=norm_first).eval()
    x, padding, causal = (
        torch.randn(2, 6, 32),
        torch.arange(6) >= torch.tensor([[6], [4]]),
        torch.ones(6, 6).triu(1) > 0,
    )

    def function(x):
        attended = layer.self_attn(x, x, x, key_padding_mask=padding, average_attn_weights=norm_first)
        return attended, layer(x, src_key_padding_mask=padding), layer(x, causal), layer(x, causal, padding)

    assert_close(compiled(function)(x), function(x))


def test_a_size_that_counts_from_the_end():
    def function(x, y):
        return x[-y.shape[0] :] * y, x[:, -1].sum() + x.shape[0]

    fast = compiled(function, dynamic=True)
    for rows, fewer in ((9, 4), (12, 7)):
        assert_close(fast(x := torch.randn(rows, 5), y := torch.randn(fewer, 5)), function(x, y))


@pytest.mark.parametrize(
    "view", [lambda x: x.t(), lambda x: x[1::2, 2:7], lambda x: x[0].expand(3, -1), lambda x: x[:0]]
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_any_strides_cross_and_results_have_eagers(view, dynamic):
    x = view(torch.randn(8, 10))
    assert_close(compiled(lambda x: x.exp() + 1, dynamic=dynamic)(x), x.exp() + 1, check_stride=bool(x.numel()))


def test_mutated_inputs_and_buffers_and_views_behave_as_in_eager():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            x[1].mul_(2)
            self.total += x.sum(0)
            doubled = x * self.total
            return x[0], doubled, doubled.t()

    ours, theirs, x, y = Counting(), Counting(), torch.ones(2, 3), torch.ones(2, 3)
    fast = compiled(ours)
    for _ in range(3):
        row, doubled, turned = found = fast(x)
        assert_close((found, x, ours.total), (theirs(y), y, theirs.total))
    assert (row.data_ptr(), turned.data_ptr()) == (x.data_ptr(), doubled.data_ptr())


def write_through_numpy(module):
    module[0].weight.detach().numpy()[3, 5] += 1


CHANGES = {
    "load_state_dict": lambda module: module.load_state_dict(network().state_dict()),
    "assign": lambda module: module.load_state_dict(network().state_dict(), assign=True),
    "in place": lambda module: module[2].weight.mul_(2),
    "one element, through data": lambda module: module[0].weight.data[3, 5].add_(1),
    "new data": lambda module: setattr(module[0].weight, "data", torch.randn(40, 24)),
    "numpy": write_through_numpy,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_parameter_never_gives_a_stale_result(change, compiles):
    module, x = network(), torch.randn(5, 24)
    fast, other = compiled(module), compiled(lambda x: module(x) + 1)
    for _ in range(5):
        assert_close((fast(x), other(x)), (module(x), module(x) + 1), atol=1e-4, rtol=1e-5)
        CHANGES[change](module)
    # What keeps changing ends as an input.
    assert change == "assign" or len(compiles) == 2 * 3


def test_an_array_that_shares_a_parameters_memory():
    module, x = network(), torch.randn(5, 24)
    array, fast = module[0].weight.detach().numpy(), compiled(module)
    for _ in range(2):
        assert_close(fast(x), module(x))
        array[0, 0] += 1


def test_parameters_that_stay_are_not_read_again(tmp_path, monkeypatch, compiles):
    safetensors.torch.save_file(network().state_dict(), tmp_path / "weights")
    module, x = network(), torch.randn(5, 24)
    module.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), assign=True)
    (fast := compiled(module))(x)
    with monkeypatch.context() as patch:
        patch.setattr(changes, "digest", None)
        assert_close(fast(x), module(x))
    module[2].bias.data.add_(1)
    assert_close(fast(x), module(x))
    assert len(compiles) == 2


def test_modules_that_share_a_graph_keep_their_own_parameters(compiles):
    modules, x = [network(), network()], torch.randn(5, 24)
    fast = compiled(lambda module, x: module(x))
    for module in modules * 3:
        assert_close(fast(module, x), module(x))
    assert len(compiles) == 2


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_floats_of_16_bits_and_autocast(dtype):
    module, x = network(), torch.randn(5, 24)
    with torch.autocast("cpu", dtype):
        assert_close(compiled(module)(x), module(x), atol=2e-2, rtol=2e-2)
    module, x = module.to(dtype), x.to(dtype)
    assert_close(compiled(module)(x), module(x), atol=2e-2, rtol=2e-2)


def test_an_op_that_we_lack_stays_in_pytorch_with_one_warning(compiles):
    def function(x):
        return (torch.lgamma(torch.lgamma(x.exp()).t().abs() + 2) * x.t()).sum(1)

    x = torch.rand(4, 6)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fast = compiled(function, options={})
        assert_close([fast(x), fast(x)], [function(x)] * 2)
    (message,) = [str(warning.message) for warning in caught if "loopweave" in str(warning.message)]
    assert "aten.lgamma.default at test_backend.py:" in message and len(compiles) == 3
    torch.compiler.reset()
    with pytest.raises(Exception, match=r"lgamma.*'strict' forbids"):
        compiled(function)(x)


def test_sizes_that_depend_on_data():
    def function(x):
        return (x * 2)[x > 0].sum() + x.max().item()

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fast = compiled(function, options={}, fullgraph=True)
        for x in torch.randn(2, 30):
            assert_close(fast(x), function(x))


def test_a_call_that_needs_gradients_runs_in_eager(compiles):
    module, x = network(), torch.randn(5, 24)
    with torch.enable_grad(), pytest.warns(UserWarning, match="needs gradients"):
        compiled(module, options={})(x).sum().backward()
    assert module[0].weight.grad.abs().sum() > 0 and not compiles


def test_an_error_names_the_line():
    table = nn.Embedding(5, 4)
    fast = compiled(lambda ids: table(ids) + 1)
    for wrong in (5, -1):
        with pytest.raises(loopweave.LoopweaveError, match=r"test_backend.py:\d+ \(aten.embedding.default\).*range"):
            fast(torch.tensor([1, wrong]))


def test_pytorchs_threads_do_the_work():
    module, x = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 64)).eval(), torch.randn(300, 256)
    fast = compiled(module)
    expected = fast(x)
    torch.set_num_threads(3)
    with torch.inference_mode():
        module(x).sum()
        assert_close(fast(x), expected)
        before = set(os.listdir("/proc/self/task"))
        assert_close(fast(x), module(x))
        assert set(os.listdir("/proc/self/task")) <= before

    def call(_):
        with torch.no_grad():
            return fast(x)

    call(0)
    with ThreadPoolExecutor(3) as pool:
        assert_close([*pool.map(call, range(30))], [expected] * 30)


def test_a_kernel_takes_tensors():
    @loopweave.kernel
    def scale(x, out):
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                out[i, j] = 2 * x[i, j]

    scale(x := torch.randn(4, 3).t(), out := torch.empty(3, 4))
    assert_close(out, 2 * x)
    with torch.enable_grad(), pytest.raises(loopweave.LoopweaveError, match="detach"):
        scale(torch.randn(3, 4, requires_grad=True), out)


class Exportable(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 4, 3, 2, 1))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, image):
        self.calls += 1
        features = self.layers(image).flatten(2)
        return features.mean(2), features.argmax(1)


def test_an_exported_program_becomes_a_library(tmp_path):
    module, auto = Exportable().eval(), torch.export.Dim.AUTO
    program = torch.export.export(module, (torch.randn(2, 3, 20, 16),), dynamic_shapes=({0: auto, 2: auto},))
    torch.export.save(program, tmp_path / "model.pt2")
    loopweave.compile(tmp_path / "model.pt2").save(tmp_path / "model.so")
    x = torch.randn(3, 3, 27, 16)
    for model in (loopweave.compile(program), loopweave.load(tmp_path / "model.so")):
        assert [port.name for port in model.outputs] == ["output_0", "output_1", "b_calls"]
        *results, calls = model.run({"image": x, "b_calls": np.float32(4)})
        assert_close([*map(torch.from_numpy, results)], [*module(x)])
        assert calls == 5


def test_what_cannot_be_compiled_whole_is_refused(tmp_path):
    class Gamma(nn.Module):
        def forward(self, x):
            return x.lgamma()

    (tmp_path / "other.pt2").write_bytes(b"something else")
    for model, message in [
        (torch.export.export(Gamma(), (torch.ones(2),)), r"aten.lgamma.default at test_backend.py:\d+"),
        (Gamma(), "must be exported first"),
        (tmp_path / "other.pt2", "not what torch.export.save writes"),
        (tmp_path / "absent.pt2", "cannot read"),
    ]:
        with pytest.raises(loopweave.LoopweaveError, match=message):
            loopweave.compile(model)
