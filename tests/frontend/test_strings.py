"""The ops on strings, against ONNX Runtime."""

import random

import numpy as np
import pytest
from models import assert_close, compiled, model_of, reference
from onnx import helper

import loopweave

TEXTS = [
    "The quick brown fox", "", " ", "  two  spaces ", "a,b,,c,", "Straße ÉTÉ Ωμέγα", "日本語 text 🙂 x", "a\nb_c d-e",
    "the THE The", "nul\0inside", "x", "12 3.5 e4", "ab ab abab",
]  # fmt: skip


def strings(values, *shape):
    return np.array(values, object).reshape(shape or np.shape(values))


def node_model(op, inputs="string[n] x", outputs="y", **attributes):
    domain, _, name = op.rpartition(".")
    names = ", ".join(part.split()[-1] for part in inputs.split(", "))
    model = model_of(inputs, outputs, f"{outputs.replace(' ', ', ')} = {op}({names})")
    model.graph.node[0].attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    assert (model.graph.node[0].domain, model.graph.node[0].op_type) == (domain, name)
    return model


def agree(model, *feeds, **options):
    ours, theirs = compiled(model, **options), reference(model)
    for each in feeds:
        named = each if isinstance(each, dict) else {"x": each}
        assert_close(ours.run(named), theirs.run(None, named))


def test_strings_move_as_numbers_do(tmp_path):
    body = """c = Constant<value_strings=["k", "ü"]>() j = Concat<axis=0>(x, c, z) g = Gather(j, picks) t = Transpose(g)
        same = Equal(t, word) y = Where(same, other, t) s = Shape(y) u, first, back, counts = Unique(j)"""
    weights = {"picks": np.int64([[0, -1, 2], [3, 3, 1]]), "word": strings("x"), "other": strings("found")}
    model = model_of("string[n] x, string[m] z", "y s u first back counts", body, **weights)
    feeds = [{"x": strings(TEXTS), "z": strings(["k", "x"])}, {"x": strings(["", ""]), "z": strings([], 0)}]
    agree(model, *feeds)
    compiled(model).save(tmp_path / "model.so")
    loaded = loopweave.load(tmp_path / "model.so")
    assert_close(loaded.run(feeds[0]), reference(model).run(None, feeds[0]))
    assert (loaded.inputs[0].type, loaded.inputs[0].shape, loaded.outputs[0].shape) == (
        "tensor(string)",
        ("n",),
        (3, 2),
    )


def test_feeds_of_any_form():
    model = compiled(model_of("string[n] x", "y", "y = StringConcat(x, x)"))
    for feed in (["é", "b"], np.array(["é", "b"]), np.array(["é".encode(), b"b"]), strings(["é", "", "b"])[::2]):
        assert model.run([feed])[0].tolist() == ["éé", "bb"]
    for feed, message in (([["a"], ["b", "c"]], "rows of one length"), ([["a"]], r"'x' must have the shape \[n\]")):
        with pytest.raises(loopweave.LoopweaveError, match=message):
            model.run([feed])


def test_a_loop_carries_strings():
    body = """y = Loop(n, "", x) <body = b (int64 i, bool c, s) => (bool d, t) {
        d = Identity(c) k = Cast<to=8>(i) t = StringConcat(s, k) }>"""
    agree(model_of("string[m] x, int64 n", "y", body), *({"x": strings(TEXTS), "n": np.array(n)} for n in (0, 12)))


@pytest.mark.parametrize(
    "attributes", [{}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": "ab", "maxsplit": 2}, {"maxsplit": 0}]
)
@pytest.mark.sampled(3)
def test_split(attributes):
    agree(node_model("StringSplit", outputs="y z", **attributes), strings(TEXTS), strings(["", ""]))


@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": r"\b\w\w+\b"},
        {"separators": [" ", "[,-]"], "mincharnum": 2, "mark": 1},
        {"separators": [""]},
        {"tokenexp": r"\pL+|\d(\.\d)?", "mincharnum": 2},
        {"tokenexp": "a|ab|^T|x$", "mark": 1},
        {"separators": [r"\s*"]},
    ],
)
@pytest.mark.sampled(3)
def test_tokenizer(attributes):
    model = node_model("com.microsoft.Tokenizer", **{"mark": 0, "mincharnum": 1, "pad_value": "#"} | attributes)
    agree(model, strings(TEXTS), strings(["", " "]))


def random_pattern(draw, depth=0):
    atoms = [
        "a",
        "b",
        ".",
        "[ab]",
        "[^a]",
        r"\w",
        r"\W",
        r"\b",
        r"\B",
        "^",
        "$",
        " ",
        r"\n",
        "É",
        r"\p{Lu}",
        "[[:alpha:]-]",
    ]
    parts = []
    for _ in range(draw.randint(1, 3)):
        atom = draw.choice(atoms)
        if depth < 2 and draw.random() < 0.3:
            flags = draw.choice(["", "?:", "?i:", "?s:", "?m:"])
            atom = f"({flags}{random_pattern(draw, depth + 1)}|{random_pattern(draw, depth + 1)})"
        parts.append(atom + draw.choice(["", "", "*", "+", "?", "{2}", "{1,2}", "*?"]))
    return "".join(parts)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.sampled(1)
def test_random_regular_expressions(seed):
    draw, names = random.Random(seed), [f"y{number}" for number in range(40)]
    model = model_of("string[n] x", " ".join(names), " ".join(f"{name} = RegexFullMatch(x)" for name in names))
    for node in model.graph.node:
        node.attribute.append(helper.make_attribute("pattern", random_pattern(draw)))
    agree(model, strings(["".join(draw.choices("aabbA \n-éÉ", k=draw.randint(0, 4))) for _ in range(1000)]))


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "not closed"),
        ("a)", "not opened"),
        ("*", "nothing to repeat"),
        (r"(?=a)", "no such group"),
        ("[a", "too soon"),
        (r"\1", "no such escape"),
        ("a{1001}", "at most 1000"),
        (r"\p{Greek}", "scripts"),
        ("[ab]*a[ab]{20}", "20,000 states"),
    ],
)
def test_bad_regular_expressions(pattern, message):
    with pytest.raises(loopweave.LoopweaveError, match=f"RegexFullMatch.*{message}"):
        compiled(node_model("RegexFullMatch", pattern=pattern))


@pytest.mark.parametrize(("action", "is_sensitive"), [("LOWER", 0), ("UPPER", 1), ("NONE", 0)])
@pytest.mark.sampled(2)
def test_normalizer(action, is_sensitive):
    attributes = {"case_change_action": action, "is_case_sensitive": is_sensitive, "stopwords": ["été", "X"]}
    model = node_model("StringNormalizer", locale="C.UTF-8", **attributes)
    agree(model, strings([*TEXTS[:9], "ÉTÉ", "x", "İıǅᾳ"]), strings(["X"]))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.sampled(2)
def test_counts_of_grams(seed):
    draw = random.Random(seed)
    words = ["a", "b", "é", "dd", ""] if seed % 2 else [1, 2, 3, -7, 2**40]
    levels = [list({tuple(draw.choices(words[:4], k=n)): 0 for _ in range(draw.randint(n > 1, 9))}) for n in (1, 2, 3)]
    count, least = sum(map(len, levels)), draw.randint(1, 2)
    attributes = {
        "pool_strings" if seed % 2 else "pool_int64s": [word for level in levels for gram in level for word in gram],
        "ngram_counts": [0, len(levels[0]), len(levels[0]) + 2 * len(levels[1])],
        "ngram_indexes": draw.sample(range(count), count),
        "weights": [draw.random() for _ in range(count)],
        "mode": ["TFIDF", "TF", "IDF"][seed % 3],
        "min_gram_length": least,
        "max_gram_length": draw.randint(least, 3),
        "max_skip_count": draw.randint(0, 2),
    }
    model = node_model("TfIdfVectorizer", f"{'string' if seed % 2 else 'int64'}[n,m] x", **attributes)
    dtype = object if seed % 2 else np.int64
    agree(model, *(np.array(draw.choices(words, k=3 * m), dtype).reshape(3, m) for m in (1, 2, 40)))


@pytest.mark.parametrize("feed", [strings(TEXTS), np.int32([0, -1, 7]), np.int64([-3, 2**40]), np.float32([0.5])])
def test_murmur_hash(feed):
    kind = {"object": "string", "float32": "float"}.get(feed.dtype.name, feed.dtype.name)
    agree(node_model("com.microsoft.MurmurHash3", f"{kind}[n] x", seed=42, positive=len(feed) % 2), feed)


def test_numbers_as_strings():
    draws = np.random.default_rng(0)
    floats = [0, -0.0, 1, 0.5, 1e-4, 9.9999999e-5, 1e8, 99999999, 12345678, np.inf, -np.inf, np.nan, 1e-45, 3e38]
    floats = np.float32([*floats, *draws.standard_normal(2000) * 10.0 ** draws.integers(-12, 12, 2000)])
    agree(node_model("Cast", "float[n] x", to=8), floats)
    agree(node_model("Cast", "int64[n] x", to=8), np.int64([0, -1, 10, 2**63 - 1, -(2**63)]))
    texts = [
        *map(str, floats),
        " 2.5e+3x",
        "-.5",
        "5.",
        "+INF",
        "1e",
        "0.000000000000000000000012345678901234567890123",
    ]
    found = compiled(node_model("Cast", to=1)).run([texts])[0]
    np.testing.assert_array_equal(found, np.float32([*floats, 2500, -0.5, 5, np.inf, 1, 1.2345678901e-23]))
    agree(model := node_model("Cast", to=7), strings(["0", " -12", "+7.9", "9223372036854775807"]))
    with pytest.raises(loopweave.LoopweaveError, match="not a number"):
        compiled(model).run([["1", "one"]])


def test_on_a_gpu(cuda):
    body = "words, counts = StringSplit(x) "
    body += 'y = ai.onnx.ml.LabelEncoder<keys_strings=["ab", "x"], values_int64s=[4, 5]>(words)'
    agree(model_of("string[n] x", "y words", body), strings(TEXTS), target="cuda")
