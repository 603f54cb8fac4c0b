"""Decoders with a cache against ONNX Runtime, and generation with them."""

import collections
import functools
import io
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from decoders import CONTEXT, GROUPS, HEAD, LAYERS, WORDS, Decoder, feeds_for_step, write_folder
from models import assert_close, compiled, emitted, reference

import loopweave
from loopweave._driver.language.sampling import Sampling
from loopweave._driver.language.text import until_stop
from loopweave._target.cpu import find_target, missing_on_host

TOKENS = np.random.default_rng(0).integers(0, 256, (2, 200))
AVX2 = "host" if missing_on_host(find_target("x86-64-v3")) else "x86-64-v3"


@pytest.mark.parametrize(
    ("style", "bits", "options"),
    [
        ("qwen", 0, {}),
        ("gemma", 4, {"cpu": AVX2}),
        ("phi", 8, {}),
        ("spelled", 0, {}),
        ("spelled", 4, {"cpu": AVX2}),
        ("gemma", 0, {}),
        ("phi", 4, {"target": "simt"}),
    ],
)
@pytest.mark.sampled(2)
def test_steps_of_any_length(style, bits, options):
    model = Decoder(style, bits).model()
    ours, theirs = compiled(model, **options), reference(model)
    for tokens, cuts in ((TOKENS[:1], [130, 131, 134, 139]), (TOKENS[:, :9], [7, 8])):
        pasts = None
        for part in np.split(tokens, cuts, 1):
            _, *pasts = expected = theirs.run(None, feeds := feeds_for_step(model, part, pasts))
            assert_close(ours.run(feeds), expected, 1e-4)
    assert not ours._variants


def test_a_layer_has_four_products_and_stores_no_scores():
    text = emitted(Decoder("qwen", 4).model(), "graph")
    assert (text.count("opaqueop.product"), text.count("opaqueop.attention")) == (4 * LAYERS + 1, LAYERS)
    assert "reduce.dot" not in text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("decoder"), "gemma")


@functools.cache
def chat_of(folder):
    return loopweave.LanguageModel(folder, threads=2)


def greedy(folder, tokens, count):
    model = onnx.load(folder / "model.onnx")
    session, pasts, found = reference(model), None, []
    while len(found) < count:
        logits, *pasts = session.run(None, feeds_for_step(model, found[-1:] or tokens, pasts))
        found.append(int(logits[0, -1].argmax()))
    return found


def test_the_cache_is_updated_in_place(folder):
    model = onnx.load(folder / "model.onnx")
    ours, theirs = loopweave.compile(folder / "model.onnx", threads=2), reference(model)
    # Rows past the length are neither read nor written.
    caches = [np.full((1, GROUPS, 50, HEAD), np.nan, np.float32) for _ in range(2 * LAYERS)]
    out, pasts = {value.name: cache for value, cache in zip(model.graph.output[1:], caches)}, None
    for part in np.split(TOKENS[:1, :12], [10, 11], 1):
        logits, *pasts = theirs.run(None, feeds := feeds_for_step(model, part, pasts))
        feeds |= {name.replace("present", "past_key_values"): cache for name, cache in out.items()}
        assert_close(ours.run(feeds, out)[:1], [logits], 1e-4)
        length = pasts[0].shape[2]
        assert_close([cache[:, :, :length] for cache in caches], pasts, 1e-4)
        assert all(np.isnan(cache[:, :, length:]).all() for cache in caches)


@pytest.mark.parametrize("style", ["gemma", "spelled"])
def test_greedy_tokens_and_the_reuse_of_the_cache(folder, tmp_path, style):
    folder = folder if style == "gemma" else write_folder(tmp_path, style)
    chat, prompt = chat_of(folder), TOKENS[0, :150].tolist()
    run = functools.partial(chat.generate_tokens, max_new_tokens=12, stop_tokens=[])
    first = list(run(prompt))
    assert first == greedy(folder, prompt, 12)
    # This one is read in two parts, and outgrows the cache.
    longer = [*prompt, *first, *TOKENS.ravel().tolist(), *prompt[:125]]
    assert list(run(longer)) == greedy(folder, longer, 12) and chat.statistics.reused_tokens == 161
    # Two answers at once take the cache from each other.
    other = [*prompt[:70], 5, 6]
    assert list(zip(run(prompt), run(other))) == list(zip(first, greedy(folder, other, 12)))
    assert list(run(prompt, stop_tokens=[first[3]])) == first[: first.index(first[3])]
    assert len(list(run([1] * (CONTEXT - 2)))) == 2


def test_text_goes_through_the_template_and_comes_in_pieces(folder):
    chat, options = chat_of(folder), {"max_new_tokens": 40, "stop_tokens": []}
    for prompt, settings, tokens in [
        ("héllo", {}, [257, *"héllo".encode(), 256, 258]),
        ([{"role": "system", "content": "a"}, {"role": "user", "content": "b"}], {}, [259, 97, 256, 257, 98, 256, 258]),
        ("héllo", {"chat": False}, [*"héllo".encode()]),
    ]:
        expected = bytes(token for token in greedy(folder, tokens, 40) if token < 256).decode(errors="replace")
        pieces = list(chat.generate(prompt, **settings, **options))
        assert "".join(pieces) == expected and len(pieces) > 5
    assert (
        "".join(chat.generate("héllo", chat=False, stop=expected[9:12], **options))
        == expected.partition(expected[9:12])[0]
    )
    answers = ["".join(chat.generate("a", temperature=2, seed=seed, **options)) for seed in (1, 1, 2)]
    assert answers[0] == answers[1] != answers[2]


def test_a_stop_across_pieces():
    assert list(until_stop(["ab", "c<", "e", "x<e", "nd>z"], ["<end>"])) == ["ab", "c", "<ex"]
    assert list(until_stop(["a<e"], ["<end>"])) == ["a", "<e"]


CHANCES = np.array([0.1, 0.4, 0.05, 0.25, 0.2])


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ((1, 0, 1, 0, 1), CHANCES),
        ((0.5, 0, 1, 0, 1), CHANCES**2),
        ((1, 2, 1, 0, 1), CHANCES * [0, 1, 0, 1, 0]),
        ((1, 0, 0.7, 0, 1), CHANCES * [0, 1, 0, 1, 1]),
        ((1, 3, 0.7, 0, 1), CHANCES * [0, 1, 0, 1, 0]),
        ((1, 0, 0, 0, 1), CHANCES * [0, 1, 0, 0, 0]),
        ((1, 0, 1, 0.2, 1), CHANCES * [1, 1, 0, 1, 1]),
        ((1, 0, 1, 0, 2), CHANCES ** [1, 2, 1, 1, 1]),
        ((0, 0, 1, 0, 2), CHANCES * [0, 0, 0, 1, 0]),
    ],
)
def test_the_distribution_of_samples(settings, weights):
    draws = (np.arange(1000) + 0.5) / 1000
    picks = (
        Sampling(*settings).pick(np.log(CHANCES, dtype=np.float32), [1, 1], draw, False) for draw in draws.tolist()
    )
    counts = collections.Counter(picks)
    np.testing.assert_allclose([counts[token] for token in range(5)], 1000 * weights / weights.sum(), atol=1)


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("a" * CONTEXT, {}, f"{CONTEXT + 3} tokens, which fill the context length of {CONTEXT}"),
        ("", {"chat": False}, "no tokens"),
        (b"a", {}, "not bytes"),
        (["a"], {}, "'role'"),
        ("a", {"temperature": -1}, "temperature must be"),
        ("a", {"top_p": 2}, "top_p must be a number from 0 to 1"),
        ("a", {"max_new_tokens": 1.5}, "max_new_tokens"),
        ("a", {"stop": ""}, "none may be empty"),
    ],
)
def test_bad_requests_fail_at_once(folder, prompt, options, message):
    with pytest.raises(loopweave.LoopweaveError, match=message):
        chat_of(folder).generate(prompt, **options)


def test_a_failed_step_leaves_the_model_usable(folder):
    with pytest.raises(loopweave.LoopweaveError, match="out of range"):
        list(chat_of(folder).generate_tokens([1, WORDS]))
    assert list(chat_of(folder).generate_tokens([1, 2], max_new_tokens=3, stop_tokens=[])) == greedy(folder, [1, 2], 3)


def test_bad_folders(tmp_path):
    with pytest.raises(loopweave.LoopweaveError, match=r"no model\.onnx here"):
        loopweave.LanguageModel(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"a": 1})[:-1])
    with pytest.raises(loopweave.LoopweaveError, match=r"config\.json: it is not JSON"):
        loopweave.LanguageModel(tmp_path)


def test_the_command(folder, cli, monkeypatch):
    chat, options = chat_of(folder), ("--max-new-tokens", "5", "--threads", "2")
    messages = [{"role": "user", "content": "hi"}]
    first = "".join(chat.generate(messages, max_new_tokens=5))
    status, text, errors = cli("generate", folder, "--prompt", "hi", *options)
    assert (status, text) == (0, f"{first}\n") and "tokens/s" in errors
    messages += [{"role": "assistant", "content": first}, {"role": "user", "content": "more"}]
    monkeypatch.setattr("sys.stdin", io.StringIO("hi\n\nmore\n"))
    assert cli("generate", folder, *options)[1] == f"{first}\n{''.join(chat.generate(messages, max_new_tokens=5))}\n"


def test_the_example_in_c_generates_from_a_saved_model(folder, tmp_path):
    loopweave.compile(folder / "model.onnx", threads=2).save(tmp_path / "model.so")
    source = Path(__file__).parents[2] / "examples/generate.c"
    command = ["cc", "-Wall", "-Werror", source, f"-I{tmp_path}", tmp_path / "model.so", "-o", tmp_path / "generate"]
    subprocess.run(command, check=True)
    printed = subprocess.check_output([tmp_path / "generate", str(HEAD), "9", "72", "105", "33"], text=True)
    assert [*map(int, printed.split())] == greedy(folder, [72, 105, 33], 9)


@pytest.mark.long
def test_generating_on_a_gpu_leaves_the_cache_there(cuda, tmp_path):
    folder = write_folder(tmp_path / "chat", "qwen", 4)
    ours, theirs = (loopweave.LanguageModel(folder, target=target, cache=False) for target in ("cuda", "cpu"))
    assert [*ours.generate_tokens([1, 2, 3], max_new_tokens=4)] == [
        *theirs.generate_tokens([1, 2, 3], max_new_tokens=4)
    ]
    assert all(isinstance(cache, loopweave.DeviceArray) for cache in ours._decoder._caches)
