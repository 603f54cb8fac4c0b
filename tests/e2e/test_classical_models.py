"""Models of scikit-learn, XGBoost and LightGBM, as their converters write them, against ONNX Runtime."""

import functools
import pkgutil

import numpy as np
import onnx
import pytest
from models import assert_close, compiled, model_of, reference

pytestmark = pytest.mark.filterwarnings("ignore")
WORDS = ["cheap", "pills", "Offer", "meeting", "agenda", "the", "café", "now!", "42", "re:", "lunch", "free"]


def make(path, *arguments, **options):
    return pkgutil.resolve_name(path if path.startswith(("xgboost", "lightgbm")) else f"sklearn.{path}")(
        *arguments, **options
    )


@functools.cache
def table(seed, rows=200):
    draws = np.random.default_rng(seed)
    x = draws.standard_normal((rows, 6)).astype(np.float32)
    towns = draws.choice(["Oslo", "Zürich", "Lima", "Pune"][: 3 + seed], (rows, 1)).astype(object)
    notes = np.array([[" ".join(draws.choice(WORDS, draws.integers(1, 9)))] for _ in range(rows)], object)
    return (
        x,
        towns,
        notes,
        x[:, 0] + x[:, 1] * x[:, 2] + (towns[:, 0] == "Oslo") + np.char.count(notes[:, 0].astype(str), "ee"),
    )


def targets(kind):
    y = table(0)[3]
    return {
        "number": y,
        "two": (y > 1).astype(int),
        "names": np.array(["low", "mid", "high"])[np.digitize(y, [0.3, 1.6])],
    }[kind]


def agree(model, feeds, tolerance=1e-4):
    ours, theirs = compiled(model), reference(model)
    for rows in (slice(None), slice(1)):
        some = {name: value[rows] for name, value in feeds.items()}
        assert_close(ours.run(some), theirs.run(None, some), tolerance)


ESTIMATORS = [
    ("ensemble.RandomForestClassifier", "names", {"n_estimators": 11}),
    ("svm.SVC", "names", {"probability": True}),
    ("linear_model.LogisticRegression", "two", {}),
    ("ensemble.GradientBoostingClassifier", "two", {"n_estimators": 20}),
    ("ensemble.RandomForestClassifier", "two", {"n_estimators": 11}),
    ("ensemble.GradientBoostingClassifier", "names", {"n_estimators": 10}),
    ("ensemble.ExtraTreesRegressor", "number", {"n_estimators": 10}),
    ("ensemble.HistGradientBoostingRegressor", "number", {"max_iter": 10}),
    ("ensemble.AdaBoostClassifier", "names", {"n_estimators": 5}),
    ("ensemble.AdaBoostRegressor", "number", {"n_estimators": 5}),
    ("ensemble.BaggingClassifier", "two", {"n_estimators": 3}),
    ("ensemble.IsolationForest", "number", {"n_estimators": 3}),
    ("tree.DecisionTreeClassifier", "two", {}),
    ("linear_model.LogisticRegression", "names", {}),
    ("linear_model.RidgeClassifier", "two", {}),
    ("linear_model.SGDClassifier", "names", {"loss": "modified_huber"}),
    ("linear_model.PoissonRegressor", "two", {}),
    ("svm.SVC", "two", {"kernel": "poly"}),
    ("svm.SVC", "names", {}),
    ("svm.LinearSVC", "two", {}),
    ("svm.SVR", "number", {}),
    ("svm.OneClassSVM", "number", {}),
    ("naive_bayes.GaussianNB", "names", {}),
    ("naive_bayes.BernoulliNB", "two", {}),
    ("neighbors.KNeighborsClassifier", "names", {}),
    ("neighbors.KNeighborsRegressor", "number", {"weights": "distance"}),
    ("neural_network.MLPClassifier", "names", {"max_iter": 20}),
    ("calibration.CalibratedClassifierCV", "two", {"cv": 2, "method": "isotonic"}),
    ("discriminant_analysis.LinearDiscriminantAnalysis", "names", {}),
    ("cluster.KMeans", "number", {"n_clusters": 3}),
    ("mixture.GaussianMixture", "number", {"n_components": 2}),
    ("decomposition.PCA", "number", {"n_components": 3}),
    ("preprocessing.PolynomialFeatures", "number", {}),
    ("preprocessing.KBinsDiscretizer", "number", {"encode": "onehot-dense"}),
    ("preprocessing.PowerTransformer", "number", {}),
    ("preprocessing.RobustScaler", "number", {}),
    ("feature_selection.SelectKBest", "two", {"k": 2}),
    ("impute.KNNImputer", "number", {}),
]


@pytest.mark.parametrize(("path", "kind", "options"), ESTIMATORS, ids=[f"{p}-{k}" for p, k, _ in ESTIMATORS])
@pytest.mark.sampled(3)
def test_estimator(path, kind, options):
    import skl2onnx

    np.random.seed(0)
    trained = make(path, **options).fit(table(0)[0], targets(kind))
    agree(skl2onnx.to_onnx(trained, table(0)[0][:1], target_opset={"": 18, "ai.onnx.ml": 3}), {"X": table(1)[0]})


@pytest.mark.parametrize(
    ("vectorizer", "options", "encoder"),
    [
        (
            "TfidfVectorizer",
            {"ngram_range": (1, 2), "stop_words": ["the"]},
            ("OneHotEncoder", {"handle_unknown": "ignore"}),
        ),
        (
            "CountVectorizer",
            {"binary": True},
            ("OrdinalEncoder", {"handle_unknown": "use_encoded_value", "unknown_value": -1}),
        ),
        ("TfidfVectorizer", {"analyzer": "char", "sublinear_tf": True}, ("TargetEncoder", {})),
    ],
)
@pytest.mark.sampled(1)
def test_pipeline_with_text_and_categories(vectorizer, options, encoder):
    import skl2onnx
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    numbers = make("pipeline.make_pipeline", make("impute.SimpleImputer"), make("preprocessing.StandardScaler"))
    words = make(f"feature_extraction.text.{vectorizer}", **options)
    parts = [
        ("x", numbers, list(range(6))),
        ("town", make(f"preprocessing.{encoder[0]}", **encoder[1]), [6]),
        ("note", words, 7),
    ]
    steps = make("compose.ColumnTransformer", parts), make("linear_model.LogisticRegression")
    trained = make("pipeline.make_pipeline", *steps).fit(np.hstack(table(0)[:3]), targets("two"))
    types = [("x", FloatTensorType([None, 6])), *((name, StringTensorType([None, 1])) for name in ("town", "note"))]
    model = skl2onnx.convert_sklearn(trained, initial_types=types)
    # ONNX Runtime needs the locale to be installed.
    for node in (node for node in model.graph.node if node.op_type == "StringNormalizer"):
        node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
    x, towns, notes, _ = table(1)
    agree(model, {"x": np.where(x > 1.5, np.nan, x), "town": towns, "note": notes})


@pytest.mark.parametrize("kind", ["two", "names", "number"])
@pytest.mark.parametrize("stem", ["xgboost.XGB", "lightgbm.LGBM"])
@pytest.mark.sampled(2)
def test_boosted_trees_with_missing_values(stem, kind):
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    def with_holes(seed):
        x = table(seed)[0]
        return np.where(x < -1.2, np.nan, np.hstack([x[:, :5], np.floor(abs(x[:, :1]) * 4)]))

    y = np.unique(targets(kind), return_inverse=True)[1] if kind == "names" and "xgb" in stem else targets(kind)
    options = {"categorical_feature": [5]} if "light" in stem else {}
    trained = make(stem + ("Regressor" if kind == "number" else "Classifier"), n_estimators=12, n_jobs=1)
    convert = getattr(onnxmltools, f"convert_{stem.partition('.')[0]}")
    model = convert(trained.fit(with_holes(0), y, **options), initial_types=[("X", FloatTensorType([None, 6]))])
    agree(model, {"X": with_holes(1)})


def test_the_command_line_shows_and_checks_strings_and_maps(cli, tmp_path):
    from onnxruntime.datasets import get_example

    status, text, _ = cli("check", get_example("logreg_iris.onnx"))
    assert status == 0 and text.count("agrees") == 2
    body = """y = StringConcat(x, x)  s = SplitToSequence(l)
        l = ai.onnx.ml.LabelEncoder<keys_strings=["é"], values_int64s=[4]>(x)"""
    model = model_of("string[n] x", "y s", body)
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", ["é", "bc"])
    assert cli("run", tmp_path / "model.onnx", "--input", tmp_path / "x.npy", "-o", tmp_path / "out.npz")[0] == 0
    assert {name: value.tolist() for name, value in np.load(tmp_path / "out.npz").items()} == {
        "y": ["éé", "bcbc"],
        "s": [4, -1],
    }
    assert cli("check", tmp_path / "model.onnx")[1].count("agrees") == 2
