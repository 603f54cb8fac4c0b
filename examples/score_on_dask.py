"""Scores a data set in batches on a Dask cluster. The model is compiled once, and travels to the workers by pickle.

python score_on_dask.py MODEL.onnx DATA.npz SCORES.npz

Each array of the data set is named after an input, and has one row for each example.
"""

import argparse

import numpy as np
from dask.distributed import Client, LocalCluster

import loopweave


def score(client, model, data, batch_size):
    """Each output, for all the rows in order."""
    shared, rows = client.scatter(model, broadcast=True, hash=False), len(next(iter(data.values())))
    batches = (
        {name: array[start : start + batch_size] for name, array in data.items()}
        for start in range(0, rows, batch_size)
    )
    results = client.gather([client.submit(loopweave.Model.run, shared, batch, pure=False) for batch in batches])
    return {port.name: np.concatenate(parts) for port, parts in zip(model.outputs, zip(*results))}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("model", "data", "scores"):
        parser.add_argument(name)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    # The workers share the cores, so each runs the model on one thread.
    model = loopweave.compile(arguments.model, threads=1)
    settings = {"n_workers": arguments.workers, "threads_per_worker": 1, "host": "127.0.0.1"}
    # Dask serves HTTP even with no dashboard, on all interfaces unless it is told otherwise.
    with LocalCluster(**settings, dashboard_address="127.0.0.1:0") as cluster, Client(cluster) as client:
        np.savez(arguments.scores, **score(client, model, dict(np.load(arguments.data)), arguments.batch_size))


if __name__ == "__main__":
    main()
