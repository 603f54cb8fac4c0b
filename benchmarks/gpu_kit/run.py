"""Tests and times loopweave's target "cuda" on this machine's first GPU, and writes one report.

    python3 run.py [--report FILE] [--seconds N] [--rehearse]

It needs only NVIDIA's driver, and the Python that it was made for. PyTorch and ONNX Runtime's CUDA provider are
raced if they are installed. With --rehearse it runs small sizes on the stand-in, which needs `cc` and cuda.h.
"""

import argparse
import importlib.util
import json
import os
import platform
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder / archive.name.partition(".")[0], filter="data")


def main():
    started, parser = time.time(), argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--report", type=Path, default=Path("gpu-report.json"))
    parser.add_argument("--seconds", type=float, default=450, help="what is not done by then is reported as such")
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    wanted, here = json.loads((HERE / "made-for.json").read_text()), [*platform.python_version_tuple()[:2]]
    if wanted != {"python": ".".join(here), "machine": platform.machine()}:
        sys.exit(f"this kit is for Python {wanted['python']} on {wanted['machine']}; make another with KIT_PYTHON")
    has_oracle = importlib.util.find_spec("onnxruntime") is not None
    names = ["llvm", "packages", "project/installed", *([] if has_oracle else ["oracle"])]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        list(pool.map(lambda archive: unpack(archive, Path(scratch)), HERE.glob("*.tar.xz")))
        folders = [*(Path(scratch, name) for name in names), Path(scratch, "project/tests/support")]
        settings = {
            "report": str(options.report.resolve()),
            "deadline": started + options.seconds,
            "rehearses": options.rehearse,
            "oracle": "ONNX Runtime" if has_oracle else "the target 'cpu'",
        }
        environment = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "GPU_KIT": json.dumps(settings)}
        environment |= {"LOOPWEAVE_CACHE": f"{scratch}/cache", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "benchmarks/gpu_kit/phases.py"]
        sys.exit(subprocess.run(command, cwd=Path(scratch, "project"), env=os.environ | environment).returncode)


if __name__ == "__main__":
    main()
