"""Makes a folder that tests and times the target "cuda" on a machine with no network. `make gpu-kit` runs it."""

import argparse
import json
import lzma
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
MOST_BYTES = 60_000_000
# Folders that nothing imports, or that only these packages' own tests do.
UNUSED = [
    "**/__pycache__", "bin", "numpy/**/tests", "numpy/f2py", "numpy/_core/include", "onnx/backend/test", "onnx/test",
]  # fmt: skip


def install(folder, requirements, version, *flags):
    platforms = (
        f"--platform=manylinux{tag}_{platform.machine()}" for tag in ("_2_28", "_2_27", "_2_26", "_2_24", "2014")
    )
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
    wheels = ["--only-binary=:all:", f"--python-version={version}", *platforms]
    subprocess.run([*command, *wheels, f"--target={folder}", *flags, *requirements], check=True)


def write_oracle(scratch, version):
    """ONNX Runtime does not fit. For a machine that lacks it, the target "cpu" takes its place, with its converter."""
    install(scratch / "whole", ["onnxruntime"], version, "--no-deps")
    (package := scratch / "oracle/onnxruntime").joinpath("transformers").mkdir(parents=True)
    for name in ("LICENSE", "transformers/float16.py"):
        shutil.copy(scratch / "whole/onnxruntime" / name, package / name)
    (package / "__init__.py").write_text("from loopweave.onnxruntime import *\n")


def gather(scratch, version):
    """LLVM has a folder of its own, since it takes as long to pack as all the rest."""
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    install(scratch / "llvm", [own for own in needed if own.startswith("llvmlite")], version)
    install(
        scratch / "packages",
        [*(own for own in needed if not own.startswith(("llvmlite", "ziglang"))), "pytest"],
        version,
    )
    write_oracle(scratch, version)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", scratch, ROOT], check=True)
    install(scratch / "project/installed", [*scratch.glob("loopweave-*.whl")], version, "--no-deps")
    subprocess.run(["strip", *scratch.glob("llvm/**/libllvmlite.so")], check=True)
    for name in ("tests", "benchmarks/gpu_kit"):
        shutil.copytree(ROOT / name, scratch / "project" / name, ignore=shutil.ignore_patterns("saved", "filecheck"))
    shutil.copy(ROOT / "pyproject.toml", scratch / "project")
    folders = [scratch / name for name in ("llvm", "packages", "oracle", "project")]
    for path in [path for folder in folders for pattern in UNUSED for path in folder.glob(pattern)]:
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
    shutil.rmtree(scratch / "packages/tests", ignore_errors=True)
    return folders


def pack(folder, kit):
    """That takes minutes, so an archive stays if its packages are the same."""
    versions, stamp = sorted(path.name for path in folder.glob("*.dist-info")), kit / f"{folder.name}.txt"
    listing = "\n".join([*versions, *sorted(path.name for path in folder.rglob("*.so"))])
    if versions and stamp.exists() and stamp.read_text() == listing:
        return
    stamp.unlink(missing_ok=True)
    # The first filter makes the calls in machine code repeat.
    filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": 64 << 20}]
    with (
        lzma.open(kit / f"{folder.name}.tar.xz", "wb", filters=filters) as file,
        tarfile.open(fileobj=file, mode="w") as tar,
    ):
        tar.add(folder, ".")
    stamp.write_text(listing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=".".join(platform.python_version_tuple()[:2]), help="such as 3.12")
    options = parser.parse_args()
    (kit := options.folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        list(pool.map(lambda folder: pack(folder, kit), gather(Path(scratch), options.python)))
    shutil.copy(ROOT / "benchmarks/gpu_kit/run.py", kit)
    (kit / "made-for.json").write_text(json.dumps({"python": options.python, "machine": platform.machine()}))
    size = sum(path.stat().st_size for path in kit.iterdir())
    print(f"{kit} has {size / 1e6:.1f} MB. On a machine with a GPU, run `python3 run.py` in it.")
    if size > MOST_BYTES:
        sys.exit(f"that is more than {MOST_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
