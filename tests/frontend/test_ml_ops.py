"""The ops of ai.onnx.ml, on random attributes, against ONNX Runtime."""

import itertools
import random

import numpy as np
import onnx
import pytest
from models import assert_close, compiled, model_of, normal, reference
from onnx import helper, numpy_helper

import loopweave

SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.0, 2.0, np.inf, -np.inf, np.nan, 1e-45]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]


def ml_model(op, inputs, outputs="y", version=3, **attributes):
    names = ", ".join(part.split()[-1] for part in inputs.split("; "))
    model = model_of(inputs.replace(";", ","), outputs, f"{outputs.replace(' ', ', ')} = ai.onnx.ml.{op}({names})")
    model.opset_import[1].version = version
    model.graph.node[0].attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
    return model


def agree(model, *feeds, **options):
    ours, theirs = compiled(model, **options), reference(model)
    for each in feeds:
        named = dict(zip(("x", "z"), each if isinstance(each, tuple) else [each]))
        assert_close(ours.run(named), theirs.run(None, named), 1e-4)


def features(dtype=np.float32):
    values = np.random.default_rng(0).choice([*SPECIAL, 0.25, -3, 0.5 + 1e-12], (300, 5)).astype(dtype)
    return values, values[:1], values[:37]


def listed_trees(draw, stem, targets_of):
    nodes, votes = [], []

    def grow(tree, numbers, depth):
        nodes.append(node := [tree, number := next(numbers), draw.choice([0, 1, 3]), 0.0, "LEAF", 0, 0, 0])
        if depth == 0 or draw.random() < 0.15:
            votes.extend((tree, number, target, draw.randint(-50, 50) / 64) for target in targets_of(tree))
        else:
            node[3:6] = draw.choice(SPECIAL[:-2]), draw.choice(MODES), draw.randint(0, 1)
            node[6:] = grow(tree, numbers, depth - 1), grow(tree, numbers, depth - 1)
        return number

    for tree in range(draw.choice([3, 8, 21])):
        grow(tree, itertools.count(), draw.randint(1, 6))
    names = "treeids nodeids featureids values modes missing_value_tracks_true truenodeids falsenodeids"
    attributes = {f"nodes_{name}": column for name, column in zip(names.split(), zip(*nodes))}
    return attributes | {
        f"{stem}_{n}": column for n, column in zip(("treeids", "nodeids", "ids", "weights"), zip(*votes))
    }


def regressor(seed):
    draw, targets = random.Random(seed), 3 if seed % 3 else 1
    targets_of = (
        (lambda tree: [tree % targets]) if seed % 2 else lambda _: draw.sample(range(targets), 1 + targets // 2)
    )
    attributes = listed_trees(draw, "target", targets_of) | {
        "aggregate_function": ["SUM", "AVERAGE", "MIN", "MAX"][seed % 4],
        "post_transform": draw.choice(TRANSFORMS),
    }
    # ONNX Runtime drops the base value of a target for which no leaf votes.
    if seed % 2 or targets == 1:
        attributes["base_values"] = [draw.random() for _ in range(targets)]
    kind, dtype = ("double", np.float64) if seed % 5 == 2 else ("float", np.float32)
    return ml_model("TreeEnsembleRegressor", f"{kind}[n,5] x", n_targets=targets, **attributes), *features(dtype)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.sampled(6)
def test_tree_regressor(seed):
    agree(*regressor(seed))


@pytest.mark.parametrize("target", ["simt", "cuda"])
def test_trees_on_the_gpu_targets(cuda, target):
    agree(*regressor(4), target=target)


@pytest.mark.parametrize("seed", range(48))
@pytest.mark.sampled(8)
def test_tree_classifier(seed):
    draw, count = random.Random(seed), 2 if seed % 4 else 3
    voted = [range(count), [0], [1], [0]][seed % 4] if seed % 8 != 7 else [0, 1]
    attributes = listed_trees(draw, "class", lambda _: voted) | {"post_transform": draw.choice(TRANSFORMS)}
    if draw.random() < 0.5:
        attributes["class_weights"] = [abs(weight) / 4 for weight in attributes["class_weights"]]
    if base := [0.125, -0.25, 0.5][: draw.choice([0, 1, 2] if count == 2 else [0, 3])]:
        attributes["base_values"] = base
    attributes |= (
        {"classlabels_strings": ["no", "é", ""][:count]} if seed % 3 else {"classlabels_int64s": [7, 9, 2][:count]}
    )
    agree(ml_model("TreeEnsembleClassifier", "float[n,5] x", "y z", **attributes), *features())


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sampled(3)
def test_tree_ensemble(seed):
    """ONNX Runtime and ONNX's evaluator disagree on such trees, so this walks them as the schema says."""
    draw, nodes, leaves, members = random.Random(seed), [], [], []
    dtype = np.float64 if seed % 2 else np.float32

    def grow(depth):
        if depth == 0:
            leaves.append((draw.randrange(2), draw.randint(-50, 50) / 64))
            return len(leaves) - 1, 1
        nodes.append(node := [draw.randrange(5), draw.choice(SPECIAL[:-2]), draw.choice([0, 1, 2, 3, 4, 5, 6, 6])])
        number = len(nodes) - 1
        if node[2] == 6:
            members.extend([*draw.sample([1.0, 2.0, 0.0, -3.0, 7.0, 40.0], draw.randint(1, 5)), np.nan])
        node += [draw.randint(0, 1), *grow(draw.randrange(depth)), *grow(depth - 1)]
        return number, 0

    roots = [grow(4)[0] for _ in range(9)]
    names = "featureids splits modes missing_value_tracks_true truenodeids trueleafs falsenodeids falseleafs"
    attributes = {f"nodes_{name}": column for name, column in zip(names.split(), zip(*nodes))}
    attributes["leaf_targetids"], attributes["leaf_weights"] = zip(*leaves)
    attributes["membership_values"] = members
    for name in ("nodes_splits", "leaf_weights", "membership_values", "nodes_modes"):
        attributes[name] = numpy_helper.from_array(np.array(attributes[name], np.uint8 if "modes" in name else dtype))
    attributes |= {"tree_roots": roots, "n_targets": 2}
    sets = iter(np.split(members, np.flatnonzero(np.isnan(members)) + 1))
    sets = [next(sets) if node[2] == 6 else None for node in nodes]

    def scores_of(row, number, is_leaf=False):
        if is_leaf:
            return np.eye(2)[leaves[number][0]] * leaves[number][1]
        feature, split, mode, missing_is_true, *children = nodes[number]
        x = row[feature]
        holds = (
            x in sets[number]
            if mode == 6
            else [x <= split, x < split, x >= split, x > split, x == split, x != split][mode]
        )
        return scores_of(row, *(children[:2] if holds or (missing_is_true and np.isnan(x)) else children[2:]))

    model = ml_model("TreeEnsemble", f"{'double' if seed % 2 else 'float'}[n,5] x", version=5, **attributes)
    x = features(dtype)[0]
    expected = np.array([sum(scores_of(row, root) for root in roots) for row in x], dtype)
    assert_close(compiled(model).run([x]), [expected])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_truenodeids": [5, 0, 0]}, "node that it does not have"),
        ({"nodes_featureids": [2, 0, 0]}, "feature 2, and its input has 2"),
        ({"nodes_featureids": [0, 0]}, "'nodes_featureids' has 2 elements"),
        ({"target_ids": [0, 1]}, "not among the 1"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "a mode is 'BRANCH'"),
    ],
)
def test_malformed_trees(change, message):
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [0] * 3, "values": [0.5] * 3}
    nodes |= {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    attributes = {f"nodes_{name}": column for name, column in nodes.items()}
    attributes |= {
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    }
    with pytest.raises(loopweave.LoopweaveError, match=f"TreeEnsembleRegressor.*{message}"):
        compiled(ml_model("TreeEnsembleRegressor", "float[n,2] x", **attributes | change))


def numbers(*shape):
    return normal(*shape, seed=5).ravel().tolist()


@pytest.mark.parametrize(("rows", "transform"), [*itertools.product((3, 1), TRANSFORMS)])
@pytest.mark.sampled(3)
def test_linear_models(rows, transform):
    shared = {"coefficients": numbers(rows, 4), "intercepts": numbers(rows), "post_transform": transform}
    labels = ["b", "a", "c"][: max(rows, 2)]
    agree(ml_model("LinearClassifier", "float[n,4] x", "y z", classlabels_strings=labels, **shared), normal(9, 4))
    agree(ml_model("LinearRegressor", "float[n,4] x", targets=rows, **shared), normal(9, 4))


def test_probit():
    model = ml_model("LinearRegressor", "float[n,1] x", coefficients=[1.0], intercepts=[0.0], post_transform="PROBIT")
    agree(model, np.float32([[0.01], [0.2], [0.7], [0.999]]))


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.sampled(2)
def test_support_vector_machines(seed):
    draw, count = random.Random(seed), 2 + seed % 3
    pairs, counts = count * (count - 1) // 2, [draw.randint(1, 4) for _ in range(count)]
    shared = {"kernel_type": ["RBF", "POLY", "SIGMOID", "LINEAR"][seed % 4], "kernel_params": [0.3, 0.5, 3.0]}
    shared |= {"support_vectors": numbers(sum(counts), 4), "post_transform": draw.choice(TRANSFORMS[:3])}
    own = {"coefficients": numbers(count - 1, sum(counts)), "rho": numbers(pairs), "vectors_per_class": counts}
    if seed % 8 in (1, 2, 6):
        own |= {"prob_a": numbers(pairs, 1), "prob_b": numbers(1, pairs)}
    if seed % 8 == 5:
        own = {"coefficients": numbers(count, 4), "rho": [0.25]}
    labels = [5, 3, 8, 1][:count]
    agree(ml_model("SVMClassifier", "float[n,4] x", "y z", classlabels_ints=labels, **shared, **own), normal(20, 4))
    own = {"coefficients": numbers(sum(counts)), "rho": [0.5], "n_supports": sum(counts), "one_class": seed % 2}
    agree(ml_model("SVMRegressor", "float[n,4] x", **shared, **own), normal(20, 4))


WORDS = np.array([["a", "é"], ["", "zz"], ["a", "b"]], object)
ROWS = np.float32([[0, 0, 0], [1, -2, 3], [-1, -2, -0.5]])
HOLES = np.float32([[np.nan, 0, 2], [-0.0, np.nan, 1.5]])
INTEGERS = np.int64([[1, -5], [2**40, 3]])
PREPROCESSING = [
    ("Scaler", "double[n,3] x", {"offset": numbers(3), "scale": numbers(1, 3)}, ROWS.astype(float)),
    ("Scaler", "int64[n,2] x", {"offset": [0.5], "scale": [2.0]}, INTEGERS),
    ("Imputer", "float[n,3] x", {"imputed_value_floats": numbers(3), "replaced_value_float": np.nan}, HOLES),
    ("Imputer", "int64[n,2] x", {"imputed_value_int64s": [9], "replaced_value_int64": -5}, INTEGERS),
    ("Binarizer", "float[n,3] x", {"threshold": -0.5}, ROWS),
    *(("Normalizer", "float[n,3] x", {"norm": norm}, ROWS) for norm in ("MAX", "L1", "L2")),
    ("ArrayFeatureExtractor", "string[n,2] x; int64[m] z", {}, (WORDS, np.int64([1, 1, 0]))),
    ("ArrayFeatureExtractor", "float[n] x; int64[m,1] z", {}, (ROWS[1], np.int64([[2], [0]]))),
    ("FeatureVectorizer", "float[n,3] x; float[n,3] z", {"inputdimensions": [2, 4]}, (ROWS, -ROWS)),
    ("OneHotEncoder", "string[n,2] x", {"cats_strings": ["é", "a", ""]}, WORDS),
    ("OneHotEncoder", "float[n,3] x", {"cats_int64s": [0, -2, 3]}, ROWS),
    ("CategoryMapper", "string[n,2] x", {"cats_strings": ["a", "", "a"], "cats_int64s": [4, 5, 6]}, WORDS),
    ("CategoryMapper", "int64[n,2] x", {"cats_strings": ["p", "é"], "cats_int64s": [2**40, 1]}, INTEGERS),
    ("LabelEncoder", "string[n,2] x", {"version": 1, "classes_strings": ["zz", "a"]}, WORDS),
    ("LabelEncoder", "int64[n,2] x", {"version": 1, "classes_strings": ["zz", "a"]}, INTEGERS),
    ("LabelEncoder", "float[n,3] x", {"version": 4, "keys_floats": [np.nan, 0, 2], "values_strings": [*"pqr"]}, HOLES),
    ("LabelEncoder", "string[n,2] x", {"keys_strings": ["a", "b", "a"], "values_floats": numbers(3)}, WORDS),
    ("LabelEncoder", "int64[n,2] x", {"keys_int64s": range(-95, 99, 7), "values_int64s": range(28)}, INTEGERS + 2),
    ("ZipMap", "float[n,3] x", {"classlabels_strings": ["z", "a", "é"]}, ROWS),
    ("ZipMap", "float[n,2] x", {"classlabels_int64s": [3, -1]}, ROWS[:, :2]),
    ("DictVectorizer", "map(string,float) x", {"string_vocabulary": ["a", "b", "é", "a"]}, {"é": 1.5, "q": 2, "a": 3}),
    ("DictVectorizer", "map(int64,float) x", {"int64_vocabulary": [5, 2, 9]}, {9: 1.5, 4: 2.0, 5: 3.0}),
    ("CastMap", "map(int64,float) x", {}, {9: 1.5, 4: -2e3}),
    ("CastMap", "map(int64,float) x", {"cast_to": "TO_INT64", "map_form": "SPARSE", "max_map": 4}, {2: 1.5, 7: 3.0}),
    ("CastMap", "map(int64,float) x", {"cast_to": "TO_STRING", "map_form": "SPARSE", "max_map": 3}, {2: -1.25, 0: 1e9}),
]  # fmt: skip


@pytest.mark.parametrize(("op", "inputs", "attributes", "feed"), PREPROCESSING, ids=[case[0] for case in PREPROCESSING])
def test_preprocessing(op, inputs, attributes, feed):
    agree(ml_model(op, inputs, **attributes), feed)


def test_maps_of_strings():
    """ONNX Runtime's Python package cannot feed these."""
    feed = {9: "1.5", 4: "-2e3"}
    model = compiled(ml_model("DictVectorizer", "map(int64,string) x", int64_vocabulary=[4, 2, 9]))
    assert model.run([feed])[0].tolist() == [["-2e3", "", "1.5"]]
    assert compiled(ml_model("CastMap", "map(int64,string) x")).run([feed])[0].tolist() == [[-2000, 1.5]]


def test_an_unknown_category_is_an_error_if_the_node_says_so():
    model = compiled(ml_model("OneHotEncoder", "int64[n] x", cats_int64s=[1, 2], zeros=0))
    assert model.run([[2, 1]])[0].tolist() == [[0, 1], [1, 0]]
    with pytest.raises(loopweave.LoopweaveError, match=r"OneHotEncoder.*not among the categories"):
        model.run([[2, 3]])


def test_the_whole_domain_is_supported():
    from loopweave._frontend.onnx.registry import LOWERINGS

    schemas = [schema for schema in onnx.defs.get_all_schemas() if schema.domain == "ai.onnx.ml"]
    assert len(schemas) > 15 and all(f"ai.onnx.ml.{schema.name}" in LOWERINGS for schema in schemas)
