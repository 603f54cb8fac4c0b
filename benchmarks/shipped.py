"""Prints the table of models that applications ship, beside ONNX Runtime and OpenVINO.

make_shipped_models.py builds them. Nothing else should be running.
"""

import argparse
import os
import statistics
import sys
import tempfile

from make_shipped_models import MODELS
from run import ROOT, TOLERANCE, cold_start, table

from loopweave._tools.arrays import read_arrays
from loopweave._tools.bench import PEERS, compare


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    rows, gains, errors = [], [], []
    for name in arguments.models:
        print(f"measuring {name}", file=sys.stderr)
        model, feeds = ROOT / name / "model.onnx", read_arrays(ROOT / name / "inputs.npz")
        with tempfile.TemporaryDirectory() as os.environ["LOOPWEAVE_CACHE"]:
            cold, _ = cold_start(model, feeds, arguments.threads)
            ours, *peers = compare(model, feeds, PEERS, arguments.threads, {}, rounds=arguments.rounds)
        gains.append(min(peer.median_ms for peer in peers) / ours.median_ms)
        errors.append(peers[0].error)
        rows.append([
            name, *(f"{timing.median_ms:.3g}" for timing in (ours, *peers)), f"{gains[-1]:.2f}", f"{errors[-1]:.0e}",
            f"{cold:.1f}", f"{ours.first_result_s:.2f}", f"{ours.peak_mb:.0f} / {peers[0].peak_mb:.0f}",
        ])  # fmt: skip
    table(
        ["Model", "loopweave, ms", "ONNX Runtime", "OpenVINO", "Speed-up over the faster", "Error", "Cold, s", "Cached",
         "Peak, MB / ONNX Runtime's"],
        [*rows, ["geometric mean", "", "", "", f"**{statistics.geometric_mean(gains):.2f}**", "", "", "", ""]],
    )  # fmt: skip
    if not max(errors) <= TOLERANCE:
        sys.exit(f"an output differs from ONNX Runtime's by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
