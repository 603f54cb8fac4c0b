"""Compiles the runtime's C to the LLVM IR that is checked in, so that users need no C compiler.

It uses the clang of the `ziglang` wheel, which brings glibc's headers for both architectures, and NVIDIA's cuda.h.
Both come with the `test` extra.
"""

import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

NATIVE = Path(__file__).parents[1] / "src/loopweave/_runtime/native"
ARCHITECTURES = ("x86_64", "aarch64")
PARTS = {
    "core": ("pool.c", "context.c", "program.c", "python.c", "halves.c"),
    "cuda": ("cuda.c",),
    "library": ("processor.c", "tensors.c", "sharing.c", "interface.c"),
    "kernel": ("kernel_python.c",),
    "kernel_library": ("processor.c", "tensors.c", "sharing.c", "interface.c", "kernel_interface.c"),
}
# Against an old glibc's headers, the code calls nothing that only newer ones have.
GLIBC = "2.17"
FLAGS = (
    *("-std=gnu11", "-Wall", "-Wextra", "-Werror", "-Wno-unused-command-line-argument"),
    *("-Os", "-g0", "-fPIC", "-fno-strict-aliasing"),
    *("-fno-sanitize=all", "-fno-stack-protector", "-fno-vectorize", "-fno-slp-vectorize", "-ffp-contract=off"),
)
# The target decides these when the IR is compiled. The rest would tie the text to a machine, or to clang's release.
PROCESSOR_ATTRIBUTES = re.compile(r' "(target-cpu|target-features|tune-cpu)"="[^"]*"')
PROVENANCE = re.compile(r"^(; |source_filename|target |!llvm\.ident|!\d+ = !\{!\"clang version).*\n", re.MULTILINE)
BLOCK_COMMENTS = re.compile(r" +; preds = .*")


def cuda_headers() -> Path:
    package = importlib.util.find_spec("nvidia.cuda_runtime")
    if package is None:
        sys.exit("cuda.h is missing: install the extra 'test'")
    return Path(package.submodule_search_locations[0], "include")


def compile_part(part: str, architecture: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "whole.c"), Path(folder, "whole.ll")
        source.write_text("".join(f'#include "{name}"\n' for name in PARTS[part]))
        clang = [sys.executable, "-m", "ziglang", "cc", "-target", f"{architecture}-linux-gnu.{GLIBC}", *FLAGS]
        includes = ["-iquote", NATIVE, "-isystem", cuda_headers()]
        subprocess.run([*clang, *includes, "-S", "-emit-llvm", source, "-o", output], check=True)
        text = output.read_text()
    for pattern in (PROCESSOR_ATTRIBUTES, PROVENANCE, BLOCK_COMMENTS):
        text = pattern.sub("", text)
    return f"; Made from {', '.join(PARTS[part])} by `make runtime`. Do not edit it.\n{text}"


def path_of(part: str, architecture: str) -> Path:
    return NATIVE / "ir" / architecture / f"{part}.ll"


if __name__ == "__main__":
    for architecture in ARCHITECTURES:
        for part in PARTS:
            path = path_of(part, architecture)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(compile_part(part, architecture))
