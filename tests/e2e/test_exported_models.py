"""Larger models against ONNX Runtime. `make test-models` builds them and runs these."""

import numpy as np
import onnx
import pytest
from models import compiled, reference
from networks import REFERENCE_MODELS, in_float16

from loopweave._driver import pipeline
from loopweave._tools.arrays import relative_error

AMPLIFIES = pytest.mark.xfail(reason="with its seeded weights it amplifies the rounding of activations to 1.3e-2")


def both(folder):
    return compiled(folder / "model.onnx"), reference(str(folder / "model.onnx")), dict(np.load(folder / "inputs.npz"))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("distilgpt2-cache", marks=pytest.mark.exported_decoder),
        pytest.param("gpt2-cache", marks=pytest.mark.reference_models),
    ],
)
def test_greedy_decoding_with_a_cache(monkeypatch, reference_model, name):
    ours, theirs, start = both(reference_model(name))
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


@pytest.mark.reference_models
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=AMPLIFIES if name == "mobilenet-v2" else ()) for name in REFERENCE_MODELS]
)
def test_float16_on_cuda(cuda, reference_model, name):
    folder = reference_model(name)
    model, feeds = in_float16(onnx.load(folder / "model.onnx")), dict(np.load(folder / "inputs.npz"))
    found, expected = compiled(model, target="cuda").run(feeds)[0], reference(model).run(None, feeds)[0]
    print(f"{name}: {relative_error(found, expected):.1e}")
    assert relative_error(found, expected) < 1e-2


@pytest.mark.reference_models
def test_rounding_mobilenets_activations_moves_onnx_runtime_as_far(reference_model):
    """ONNX Runtime computes a float16 model in float32 on a CPU. Here it rounds each result, as the model says."""
    folder = reference_model("mobilenet-v2")
    model, feeds = onnx.load(folder / "model.onnx"), dict(np.load(folder / "inputs.npz"))
    expected, nodes = reference(model).run(None, feeds)[0], []
    for node in model.graph.node:
        nodes.append(node)
        if node.op_type in ("Conv", "Add"):
            name, node.output[0] = node.output[0], f"wide {node.output[0]}"
            nodes.append(onnx.helper.make_node("Cast", node.output, [f"half {name}"], to=onnx.TensorProto.FLOAT16))
            nodes.append(onnx.helper.make_node("Cast", [f"half {name}"], [name], to=onnx.TensorProto.FLOAT))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    drift = relative_error(reference(model).run(None, feeds)[0], expected)
    print(f"drift: {drift:.1e}")
    assert drift > 1e-2


@pytest.mark.reference_models
def test_detection(reference_model):
    ours, theirs, feeds = both(reference_model("detr"))
    assert relative_error(ours.run(feeds)[0], theirs.run(None, feeds)[0]) < 1e-4


# Kokoro sums its pitch into angles of thousands of radians, takes their sines, and then the phases of their spectrum.
PITCH = "/encoder/F0_proj/Conv_output_0"
ANGLES = "/decoder/decoder/generator/m_source/l_sin_gen/Transpose_3_output_0"
SIGNAL = "/decoder/decoder/generator/Reshape_3_output_0"
SPECTRUM = "/decoder/decoder/generator/STFT_output_0"
WINDOW = "/decoder/decoder/generator/Constant_17_output_0"


def fed(name):
    return f"fed {name}"


def run_by_name(session, feeds):
    return dict(zip((port.name for port in session.get_outputs()), session.run(None, feeds)))


class Kokoro:
    def __init__(self, folder):
        self.path, self.feeds = folder / "model.onnx", dict(np.load(folder / "inputs.npz"))
        self.expected = run_by_name(reference(self.cut_at()), self.feeds)

    def cut_at(self, *names):
        """Those tensors are still computed and shown, but the nodes that read them get an input in their place."""
        model = onnx.load(self.path)
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, (ANGLES, SIGNAL, SPECTRUM)))
        for node in model.graph.node:
            node.input[:] = [fed(name) if name in names else name for name in node.input]
        for name in names:
            shape = self.expected[name].shape
            model.graph.input.append(onnx.helper.make_tensor_value_info(fed(name), onnx.TensorProto.FLOAT, shape))
        return model

    def their_drift(self, name, value):
        """How far ONNX Runtime's waveform moves when it is given this value for that tensor."""
        waveform = run_by_name(reference(self.cut_at(name)), self.feeds | {fed(name): value})["waveform"]
        return relative_error(waveform, self.expected["waveform"])

    def exact_spectrum(self):
        (window,) = (onnx.numpy_helper.to_array(t) for t in onnx.load(self.path).graph.initializer if t.name == WINDOW)
        frames = np.lib.stride_tricks.sliding_window_view(self.expected[SIGNAL].ravel(), len(window))[::5]
        spectrum = np.fft.rfft(frames.astype(np.float64) * window)
        return np.stack([spectrum.real, spectrum.imag], -1)[None].astype(np.float32)


@pytest.fixture(scope="module")
def kokoro(reference_model):
    return Kokoro(reference_model("kokoro"))


@pytest.mark.reference_models
def test_speech_agrees_up_to_the_sines_as_it_is_published(kokoro):
    model = compiled(kokoro.cut_at())
    found = dict(zip((port.name for port in model.outputs), model.run(kokoro.feeds)))
    assert found["waveform"].shape == kokoro.expected["waveform"].shape
    for name in (PITCH, ANGLES):
        assert relative_error(found[name], kokoro.expected[name]) < 1e-5


@pytest.mark.reference_models
def test_speech_agrees_after_each_step_that_amplifies_rounding(kokoro):
    cuts = (ANGLES, SIGNAL, SPECTRUM)
    model = compiled(kokoro.cut_at(*cuts))
    results = model.run(kokoro.feeds | {fed(name): kokoro.expected[name] for name in cuts})
    found = dict(zip((port.name for port in model.outputs), results))
    for name, expected in kokoro.expected.items():
        assert relative_error(found[name], expected) < 1e-4, name
    exact = kokoro.exact_spectrum()
    assert relative_error(found[SPECTRUM], exact) <= relative_error(kokoro.expected[SPECTRUM], exact)


@pytest.mark.reference_models
def test_one_ulp_of_the_pitch_changes_onnx_runtimes_speech_wholly(kokoro):
    pitch = kokoro.expected[PITCH]
    assert kokoro.their_drift(PITCH, pitch) < 1e-4
    assert kokoro.their_drift(PITCH, np.nextafter(pitch, np.float32(np.inf))) > 0.3


@pytest.mark.reference_models
def test_a_correctly_rounded_spectrum_changes_onnx_runtimes_speech_wholly(kokoro):
    """At frequency 0 the imaginary part is exactly 0. The sign of its error decides between the phases pi and -pi."""
    exact = kokoro.exact_spectrum()
    assert relative_error(exact, kokoro.expected[SPECTRUM]) < 1e-5
    assert kokoro.their_drift(SPECTRUM, exact) > 0.7
