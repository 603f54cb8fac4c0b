"""If, Loop, Scan, functions and sequences, against ONNX Runtime."""

import numpy as np
import pytest
from models import assert_close, check, compiled, emitted, model_of, normal, reference

from loopweave import LoopweaveError
from loopweave._driver import pipeline


def branches(then, otherwise, test="c", result="y"):
    return f"{result} = If<then_branch=g () => (a) {{ {then} }}, else_branch=g () => (b) {{ {otherwise} }}>({test})"


def looping(body, operands, results="y", outputs="w", test="d = Identity(c)"):
    return f"{results} = Loop<body=g (int64 i, bool c, v) => (d, {outputs}) {{ {body} {test} }}>({operands})"


BOTH = [{"c": np.bool_(taken), "n": n} for n in (1, 5, 40) for taken in (True, False)]


@pytest.mark.parametrize(
    ("then", "otherwise"),
    [
        ("a = Relu(e)", "b = MatMul(e, w)"),
        ("a = Concat<axis=0>(x, e)", "b = ReduceSum(x)"),
        ("a = Identity(x)", "b = Identity(w)"),
        ("m = Greater(x, e) p = NonZero(m) a = Cast<to=1>(p)", "b = Neg(x)"),
    ],
)
@pytest.mark.sampled(6)
def test_branches(target, then, otherwise):
    body = f"e = Sin(x) {branches(then, otherwise)} z = Softmax(y)"
    check(model_of("float[n,4] x, bool c", "y z", body, w=normal(4, 4)), *BOTH, target=target)


def test_a_known_condition_leaves_no_branch():
    model = model_of("float[3] x", "y", branches("a = Relu(x)", "b = Neg(x)"), c=True)
    assert "branch" not in emitted(model, "graph")
    check(model)


@pytest.mark.parametrize("invalid", ["a = Reshape(x, three)", "a = Gather(x, far)", "a = Add(w, wrong)"])
def test_a_branch_fails_only_if_it_runs(invalid):
    weights = {"three": [3], "far": [4], "w": normal(2), "wrong": normal(5)}
    model = compiled(model_of("float[n] x, bool c", "y", branches(invalid, "b = Neg(x)"), **weights))
    with pytest.raises(LoopweaveError, match="the node that makes 'a'"):
        model.run([[1.0, 2.0], True])
    assert model.run([[1.0, 2.0], False])[0].tolist() == [-1, -2]


def test_sizes_may_break_an_assumption_inside_a_branch():
    model = model_of("float[n] x, float[m] z, bool c", "y", branches("a = Add(x, z)", "b = Neg(x)"))
    check(model, *({"c": np.bool_(c), "n": 3, "m": m} for m in (3, 1, 1) for c in (False, True)))


def test_the_rank_may_follow_a_size_or_an_input():
    arms = "a = Squeeze(x, first)", "b = Identity(x)"
    by_size = f"s = Shape<end=1>(x) c = Equal(s, one) {branches(*arms)}"
    check(model_of("float[n,m] x", "y", by_size, first=[0], one=[1]), {"n": 4, "m": 3}, {"n": 1, "m": 3})
    check(model_of("float[1,n] x, bool c", "y", branches(*arms), first=[0]), *BOTH)


COUNTS = [
    {"count": np.int64(count), "go": np.bool_(go), "n": n}
    for count, go, n in [(3, 1, 2), (0, 1, 2), (4, 0, 5), (70, 1, 9), (1, 1, 1)]
]


@pytest.mark.parametrize(
    "body",
    [
        "p = MatMul(v, m) w = Tanh(p)",
        "w = Identity(v)",
        "w = Identity(x)",
        "f = Cast<to=1>(i) q = Mul(x, f) w = Concat<axis=0>(v, q)",
        "w = Slice(v, one, far)",
        "t = Transpose(v) w = Sin(t)",
        f"k = Less(i, two) {branches('a = Concat<axis=0>(v, v)', 'b = Cos(v)', 'k', 'w')}",
        "w = Loop<body=h (int64 j, bool e, u) => (o, z) { o = Identity(e) z = Add(u, x) }>(i, c, v)",
    ],
)
@pytest.mark.sampled(5)
def test_carried_values(target, body):
    text = "start = Sin(x) " + looping(body, "count, go, start") + " after = Exp(x) z2 = Neg(y)"
    model = model_of("float[n,4] x, int64 count, bool go", "after z2", text, m=normal(4, 4), one=[1], two=2, far=[99])
    check(model, *COUNTS, target=target, tolerance=1e-4)


@pytest.mark.parametrize("count", ["count", '""'])
def test_stacked_outputs_of_a_loop_that_ends_by_itself(target, count):
    test = "top = ReduceMax<keepdims=0>(w) d = Less(top, limit)"
    text = looping(
        "w = Add(v, one) s = Mul(w, w)", f"{count}, go, x", "y, all, turns", "w, s, i2", test + " i2 = Identity(i)"
    )
    model = model_of("float[n] x, int64 count, bool go, float limit", "y all turns", text, one=np.float32(1))
    cases = (
        {"count": np.int64(50), "go": np.True_, "limit": np.float32(limit), "n": n}
        for limit, n in [(5, 3), (99, 7), (-9, 1)]
    )
    check(model, *cases, target=target)


def test_a_stacked_output_must_keep_its_shape():
    text = looping("w = Concat<axis=0>(v, v) s = Neg(v)", "count, , x", "y, all", "w, s")
    model = compiled(model_of("float[2] x, int64 count", "all", text))
    assert model.run([[1, 2], 1])[0].tolist() == [[-1, -2]]
    with pytest.raises(LoopweaveError, match="changes between iterations"):
        model.run([[1, 2], 2])


def test_carried_values_may_trade_places():
    text = "a, b = Loop<body=g (int64 i, bool c, u, v) => (c, w, s) { w = Identity(v) s = Add(u, v) }>(count, , x, x)"
    assert compiled(model_of("int64 x, int64 count", "a", text)).run([1, 50])[0] == 20365011074


def test_an_error_inside_a_loop_ends_the_run(target):
    text = looping("e = Gather(x, i) w = Add(v, e)", "count, , x")
    model = compiled(model_of("float[3] x, int64 count", "y", text), target=target)
    with pytest.raises(LoopweaveError, match="out of range"):
        model.run([[1, 2, 3], 2**40])
    assert model.run([[1, 2, 3], 3])[0].tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (looping("w = Neg(v)", '"", "", x'), "never ends"),
        (looping("w = Cast<to=7>(v)", 'two, "", x'), "different types"),
        (looping("w = Neg(v)", 'two, "", x, x'), "takes 3 inputs, but would get 4"),
        (looping("w = Frobnicate(v)", 'two, "", x'), "(?s)not supported:.*Frobnicate"),
        (branches("a = Neg(x)", "b = Shape(x)", "c"), "different types"),
        (branches("a = Neg(x)", "b = Neg(x)", "x"), "not a bool"),
    ],
)
def test_bad_control_flow(text, message):
    with pytest.raises(LoopweaveError, match=message):
        compiled(model_of("float[3] x, bool c", "y", text, axes=[0], two=2))


@pytest.mark.parametrize(
    "attributes", ["", "scan_input_directions=[1,0], scan_output_directions=[1], scan_output_axes=[-1],"]
)
def test_scan(target, attributes):
    body = "g (v, p, q) => (w, s) { t = Add(v, p) w = Tanh(t) s = Mul(w, q) }"
    text = f"last, all = Scan<{attributes} scan_input_axes=[0,1], num_scan_inputs=2, body={body}>(h, x, z)"
    check(
        model_of("float[m] h, float[n,m] x, float[m,n] z", "last all", text),
        {"n": 1, "m": 3},
        {"n": 9, "m": 20},
        target=target,
    )


FUNCTIONS = """
    <domain: "local", opset_import: ["" : 20]> leak <slope: float = 0.5> (x, shift) => (y, unused) {
        l = LeakyRelu<alpha: float = @slope>(x)  y = Clip(l, shift)  unused = Neg(x) }
    <domain: "local", opset_import: ["" : 20, "local" : 1]> twice <rate> (x) => (y) {
        t = local.leak<slope: float = @rate>(x)  y = local.leak(t) }
"""


def test_local_functions():
    text = "a = local.twice<rate=0.1>(x)  b = local.leak(a, low)  y = local.twice(b)"
    x, model = normal(9), compiled(model_of("float[n] x", "a y", text, functions=FUNCTIONS, low=np.float32(-0.02)))
    a = np.where(x < 0, x / 20, x)
    assert_close(model.run([x]), [a, np.where(x < 0, np.maximum(a / 2, -0.02) / 4, x)])


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        (["f0"], "calls itself"),
        ([f"f{n + 1}" for n in range(22)], "more than 1,000,000 nodes"),
        ([f"f{n + 1}" for n in range(99)], "deep"),
    ],
)
def test_functions_past_the_limits_are_refused(calls, message):
    head = '<domain: "local", opset_import: ["" : 20, "local" : 1]>'
    functions = [f"{head} f{n} (x) => (y) {{ t = local.{f}(x) y = local.{f}(t) }}" for n, f in enumerate(calls)]
    last = f"{head} f{len(calls)} (x) => (y) {{ y = Neg(x) }}"
    with pytest.raises(LoopweaveError, match=message):
        compiled(model_of("float[3] x", "y", "y = local.f0(x)", functions=" ".join([*functions, last])))


def test_sequences():
    body = "g (int64 i, bool c, s) => (c, t) { p = SequenceAt(parts, i) e = Exp(p) t = SequenceInsert(s, e, zero) }"
    text = f"""parts = SplitToSequence(x, two) count = SequenceLength(parts) none = SequenceEmpty()
        turned = Loop<body={body}>(count, yes, none)  rest = SequenceErase(turned)
        m = SequenceMap<body=h (u) => (v) {{ v = Neg(u) }}>(rest)  y = ConcatFromSequence<axis=0>(m)
        pair = SequenceConstruct(x, x) z = ConcatFromSequence<axis=-1, new_axis=1>(pair)"""
    model = model_of("float[n,3] x", "y z", text, two=2, zero=0, yes=True)
    x = normal(5, 3)
    assert_close(compiled(model).run([x]), [-np.exp(x[[4, 2, 3]]), np.stack([x, x], -1)])


def test_a_decoder_needs_no_compile_as_its_cache_grows(monkeypatch):
    text = """e = Gather(table, ids)  q = MatMul(e, wq)  k = MatMul(e, wk)
        y, keys, values = Attention<is_causal=1, q_num_heads=2, kv_num_heads=2>(q, k, e, , past_keys, past_values)
        logits = MatMul(y, out)"""
    inputs = "int64[1,length] ids, float[1,2,past,8] past_keys, float[1,2,past,8] past_values"
    weights = {"table": normal(30, 16), "wq": normal(16, 16), "wk": normal(16, 16, seed=1), "out": normal(16, 30)}
    model = model_of(inputs, "logits keys values", text, opset=23, **weights)
    ours, theirs = compiled(model), reference(model)
    monkeypatch.delattr(pipeline, "build")
    feeds = [np.int64([[3, 1, 4]]), *np.zeros((2, 1, 2, 0, 8), np.float32)]
    for _ in range(20):
        found = ours.run(feeds)
        assert_close(found, theirs.run(None, {port.name: feed for port, feed in zip(ours.inputs, feeds)}), 1e-4)
        feeds = [found[0][:, -1:].argmax(-1), *found[1:]]
