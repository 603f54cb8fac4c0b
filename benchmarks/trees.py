"""Tree ensembles from scikit-learn, XGBoost and LightGBM, beside ONNX Runtime.

    python benchmarks/trees.py [--threads N] [NAME]...

Each is converted with its converter's defaults, so a classifier's probabilities come as a list of dicts. Each engine
has its own process, and they take turns.
"""

import argparse
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

FEATURES, ROWS, ROUNDS = 28, 10_000, 9
ENSEMBLES = {
    "xgboost-100": ("xgboost.XGBClassifier", 2, {"n_estimators": 100}),
    "xgboost-1000": ("xgboost.XGBRegressor", 0, {"n_estimators": 1000, "max_depth": 8, "learning_rate": 0.05}),
    "xgboost-5x100": ("xgboost.XGBClassifier", 5, {"n_estimators": 100}),
    "lightgbm-100": ("lightgbm.LGBMClassifier", 2, {"n_estimators": 100, "verbose": -1}),
    "lightgbm-1000": ("lightgbm.LGBMRegressor", 0, {"n_estimators": 1000, "num_leaves": 63, "verbose": -1}),
    "boosting-300": ("sklearn.ensemble.GradientBoostingRegressor", 0, {"n_estimators": 300, "max_features": 5}),
    "forest-100": ("sklearn.ensemble.RandomForestClassifier", 2, {"n_estimators": 100}),
    "forest-1000": ("sklearn.ensemble.RandomForestClassifier", 5, {"n_estimators": 1000, "max_depth": 12}),
}


def samples(count, classes, seed):
    weights, draws = np.random.default_rng(0).standard_normal((FEATURES, max(classes, 1))), np.random.default_rng(seed)
    x = draws.standard_normal((count, FEATURES), np.float32)
    y = np.sin(2 * x) @ weights + x[:, :1] * x[:, 1:2] + draws.standard_normal((count, 1))
    return x, y.argmax(1) if classes else y[:, 0]


def converted(name):
    import pkgutil

    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    path, classes, options = ENSEMBLES[name]
    x, y = samples(5000, classes, 1)
    trained, library = pkgutil.resolve_name(path)(**options).fit(x, y), path.partition(".")[0]
    if library == "sklearn":
        return skl2onnx.to_onnx(trained, x[:1]).SerializeToString()
    convert = getattr(onnxmltools, f"convert_{library}")
    return convert(trained, initial_types=[("X", FloatTensorType([None, FEATURES]))]).SerializeToString()


def load(engine, model, threads):
    """Seconds, with the import."""
    global run
    start = time.perf_counter()
    if engine == "loopweave":
        import loopweave

        run = loopweave.compile(model, threads=threads, cache=False).run
    else:
        import functools

        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        run = functools.partial(onnxruntime.InferenceSession(model, options).run, None)
    return time.perf_counter() - start


def scores():
    last = run({"X": samples(ROWS, 0, 2)[0]})[-1]
    return np.array([list(row.values()) for row in last]) if isinstance(last, list) else last


def seconds(rows):
    """Single rows differ from call to call, so that no branch is learnt."""
    x = samples(ROWS, 0, 2)[0]
    times = []
    for feeds in [{"X": x}] * 3 if rows > 1 else [{"X": row[None]} for row in x[:500]]:
        start = time.perf_counter()
        run(feeds)
        times.append(time.perf_counter() - start)
    # Its threads spin for a while.
    time.sleep(0.05)
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(ENSEMBLES))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print(
        "| Ensemble | 10,000 rows, ms | ONNX Runtime | Speed-up | One row, µs | ONNX Runtime | Speed-up | Compile, s |"
    )
    print("| --- |" + " --: |" * 7)
    for name in options.names:
        maker, *engines = (ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in range(3))
        with maker:
            model = maker.submit(converted, name).result()
        loads = [
            own.submit(load, engine, model, options.threads).result() for own, engine in zip(engines, ("loopweave", ""))
        ]
        ours, theirs = (engine.submit(scores).result() for engine in engines)
        if not np.linalg.norm(ours - theirs) <= 1e-4 * np.linalg.norm(theirs):
            raise SystemExit(f"{name}: the results differ")
        cells = []
        for rows, unit in ((ROWS, 1e3), (1, 1e6)):
            own, peer = np.median([[e.submit(seconds, rows).result() for e in engines] for _ in range(ROUNDS)], axis=0)
            cells += [f"{own * unit:.1f}", f"{peer * unit:.1f}", f"{peer / own:.2f}"]
        print(f"| {name} | {' | '.join(cells)} | {loads[0]:.1f} |", flush=True)
        for engine in engines:
            engine.shutdown()


if __name__ == "__main__":
    main()
