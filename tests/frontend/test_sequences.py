"""Sequences, optionals and ranks that are found during a run, against ONNX Runtime. None needs a second compile."""

import pickle

import numpy as np
import pytest
from models import assert_close, compiled, emitted, feeds_of, model_of, normal, reference

import loopweave

CONSTANTS = {"zero": np.int64(0), "one": np.int64(1), "last": np.int64(-1), "first": np.int64([0])}


def looping(body, carried="s", results="t", initial="empty"):
    return f"""empty = SequenceEmpty<dtype=1>()
        grown = Loop(n, "", {initial}) <body = b (int64 i, bool c, {carried}) => (bool d, {results}) {{
            d = Identity(c) {body} }}>"""


def either(then, otherwise, result="y", test="flag"):
    return (
        f"{result} = If({test}) <then_branch = p () => (a) {{ {then} }}, else_branch = q () => (b) {{ {otherwise} }}>"
    )


ROW = "row = Gather(x, i) "
APPEND = looping(ROW + "t = SequenceInsert(s, row)")
FILTER = looping(
    ROW + "sum = ReduceSum<keepdims=0>(row) z = CastLike(zero, sum) keep = Greater(sum, z) "
    + either("a = SequenceInsert(s, row)", "b = Identity(s)", "t", "keep")
)  # fmt: skip
GROWING = looping("end = Unsqueeze(i, first) part = Slice(x, first, end) t = SequenceInsert(s, part)")
RANKS = either("a = ReduceSum<keepdims=0>(x, first)", "b = Neg(x)", "v")
COUNTS = [{"m": 6, "n": np.int64(n)} for n in (0, 1, 2, 6)]
SOME = [*COUNTS[1:], {"m": 300, "n": np.int64(300)}]
FLAGS = [{"m": m, "flag": np.bool_(flag)} for m in (1, 3) for flag in (False, True)]
SIZES = [{"m": m} for m in (1, 2, 7, 1500)]
LOOP, BRANCH, PLAIN = "float[m,3] x, int64 n", "float[m,3] x, bool flag", "float[m,3] x"
CASES = {
    "append": (LOOP, APPEND + "y = Identity(grown)", COUNTS),
    "stack": (LOOP, APPEND + "y = ConcatFromSequence<axis=1, new_axis=1>(grown)", SOME),
    "filter": (LOOP, FILTER + "y = Identity(grown)", COUNTS + SOME),
    "growing items": (LOOP, GROWING + "y = ConcatFromSequence<axis=0>(grown)", SOME),
    "prepend": (LOOP, looping(ROW + "t = SequenceInsert(s, row, zero)") + "y = Identity(grown)", COUNTS),
    "erase": (LOOP, GROWING + "fewer = SequenceErase(grown, zero) y = SequenceInsert(fewer, x, zero)", SOME[:3]),
    "reads what it appended": (
        LOOP,
        "top = Gather(x, zero) start = SequenceConstruct(top) "
        + looping(ROW + "old = SequenceAt(s, last) new = Add(old, row) t = SequenceInsert(s, new)", initial="start")
        + "y = ConcatFromSequence<axis=0>(grown)",
        COUNTS,
    ),
    "mixed ranks": (
        LOOP,
        APPEND + "both = SequenceInsert(grown, x) k = Sub(n, one) item = SequenceAt(both, k) y = Shape(item)",
        COUNTS,
    ),
    "position from data": (
        LOOP,
        "u = Neg(x) w = Concat<axis=0>(x, x) s = SequenceConstruct(x, u, w) y = SequenceAt(s, n)",
        [{"m": 2, "n": np.int64(n)} for n in range(-3, 3)],
    ),
    "unbind": (PLAIN, "y = SplitToSequence<keepdims=0>(x)", SIZES),
    "chunks": (PLAIN, "two = Add(one, one) u = Transpose(x) y = SplitToSequence<axis=1>(u, two)", SIZES),
    "lengths from data": (
        "float[m,3] x, int64[k] lengths",
        "y = SplitToSequence(x, lengths)",
        [{"m": 5, "lengths": np.int64(lengths)} for lengths in ([5], [2, 0, 3])],
    ),
    "map": (
        PLAIN,
        "s = SplitToSequence(x) y = SequenceMap(s, x) <body = b (float[1,3] u, float[m,3] w) => (float[m,3] r)"
        "{ r = Mul(u, w) }>",
        SIZES[:3],
    ),
    "lengths differ by arm": (BRANCH, either("a = SequenceConstruct(x)", "b = SequenceConstruct(x, x)"), FLAGS),
    "ranks differ by arm": (BRANCH, RANKS + "u = Exp(v) y = Add(u, v)", FLAGS),
    "reshape by either rank": (BRANCH, RANKS + "s = Shape(v) u = Flatten<axis=0>(v) y = Reshape(u, s)", FLAGS),
    "valid at one rank": (BRANCH, RANKS + "y = Transpose<perm=[1,0]>(v)", FLAGS[::2]),
    "squeeze": (
        "int64[m] k",
        "found = NonZero(k) v = Squeeze(found) y = Gather(k, v)",
        [{"k": np.int64(k)} for k in ([0, 0], [0, 4], [3, 0, 5])],
    ),
    "rank grows once": (
        LOOP,
        "z = Cast<to=1>(one) " + looping("t = Mul(s, x)", initial="z") + "y = Neg(grown)",
        COUNTS,
    ),
    "tensor grows": (LOOP, looping("t = Concat<axis=0>(s, x, x)", initial="x") + "y = Neg(grown)", COUNTS),
    "optional by arm": (
        BRANCH,
        "e = Optional<type=float[m,3]>() "
        + either("a = Optional(x)", "b = Identity(e)", "o")
        + "y = OptionalHasElement(o)",
        FLAGS,
    ),
}


def check_case(name, **options):
    inputs, body, cases = CASES[name]
    model = model_of(inputs, "y", body, **CONSTANTS)
    ours, theirs = compiled(model, **options), reference(model)
    for feeds in (feeds_of(model, case) for case in cases):
        assert_close(ours.run(feeds), theirs.run(None, feeds), 1e-4)
    assert not ours._variants


@pytest.mark.parametrize("name", CASES)
def test_on_cpu(name):
    check_case(name)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sampled(3)
def test_on_cuda(cuda, name):
    check_case(name, target="cuda")


@pytest.mark.parametrize(
    ("name", "appends"), [("append", 2), ("filter", 2), ("tensor grows", 1), ("prepend", 1), ("rank grows once", 0)]
)
def test_what_grows_at_its_end_is_not_copied_each_time(name, appends):
    inputs, body, _ = CASES[name]
    assert emitted(model_of(inputs, "y", body, **CONSTANTS), "graph").count("appending") == appends


@pytest.mark.parametrize(
    ("name", "case", "message"),
    [
        ("position from data", {"m": 2, "n": np.int64(3)}, "SequenceAt.*out of range for a sequence of 3"),
        ("position from data", {"m": 2, "n": np.int64(-4)}, "SequenceAt.*position"),
        ("stack", COUNTS[0], "ConcatFromSequence.*empty"),
        ("lengths from data", {"m": 5, "lengths": np.int64([2, 2])}, "do not add up"),
        ("lengths from data", {"m": 5, "lengths": np.int64([6, -1])}, "SplitToSequence"),
        ("valid at one rank", FLAGS[1], "Transpose"),
    ],
)
def test_errors_during_a_run(name, case, message):
    inputs, body, _ = CASES[name]
    model = model_of(inputs, "y", body, **CONSTANTS)
    with pytest.raises(loopweave.LoopweaveError, match=message):
        compiled(model).run(feeds_of(model, case))


def test_sequences_and_optionals_as_inputs(tmp_path):
    body = "has = OptionalHasElement(o) " + either(
        "u = OptionalGetElement(o) a = SequenceInsert(s, u)", "b = Identity(s)", test="has"
    )
    model = model_of("seq(float[a,b]) s, optional(float[k,2]) o", "y", body)
    ours, theirs = compiled(model), reference(model)
    assert [(port.name, port.type) for port in ours.inputs] == [(port.name, port.type) for port in theirs.get_inputs()]
    ours.save(tmp_path / "model.so")
    items = [normal(2, 3), normal(0, 1), normal(3, 2).T]
    for each in (ours, pickle.loads(pickle.dumps(loopweave.load(tmp_path / "model.so")))):
        assert_close(each.run({"s": items}), [items])
        assert_close(each.run([items, None]), [items])
        assert_close(each.run({"s": [], "o": normal(4, 2)}), [[normal(4, 2)]])
    for feeds, message in [
        ({"s": normal(2, 2)}, "list of arrays"),
        ({"s": [normal(2)]}, "rank 2"),
        ({}, "'s' is missing"),
    ]:
        with pytest.raises(loopweave.LoopweaveError, match=message):
            ours.run(feeds)
