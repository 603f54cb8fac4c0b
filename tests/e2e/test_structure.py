"""Imports point one way, and the package works where it is installed."""

import ast
import graphlib
import os
import runpy
import shutil
import site
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from models import model_of, normal

ROOT = Path(__file__).parents[2]
ORDER = [
    "_support",
    "_target",
    "_runtime",
    "_ir",
    "_graph",
    "_frontend",
    "_dispatch",
    "_analysis",
    "_lowering",
    "_passes",
    "_codegen",
    "_driver",
    "_tools",
    "backend",
    "gpu",
    "onnxruntime",
    "",
    "__main__",
]


def imports_of_modules():
    """What each module imports when it runs. Imports for type checkers alone are left out."""
    files = {
        ".".join(file.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): file
        for file in ROOT.glob("src/**/*.py")
    }

    def found_in(node):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from (name if (name := f"{node.module}.{each.name}") in files else node.module for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            for child in ast.iter_child_nodes(node):
                yield from found_in(child)

    return {module: files.keys() & found_in(ast.parse(file.read_text())) for module, file in files.items()}


def test_imports_point_one_way():
    def rank(module):
        return ORDER.index(module.partition(".")[2].partition(".")[0])

    for module, imported in (graph := imports_of_modules()).items():
        assert not [other for other in imported if rank(other) > rank(module)], module
    graphlib.TopologicalSorter(graph).prepare()


def test_importing_is_light():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, loopweave; print(*sys.modules)"], text=True)
    assert {"onnx", "xdsl", "islpy", "llvmlite"}.isdisjoint(loaded.split())


def run(*command, **options):
    return subprocess.run(
        [str(word) for word in command], check=True, text=True, stdout=subprocess.PIPE, **options
    ).stdout


@pytest.mark.parametrize("form", ["wheel", "git"])
@pytest.mark.sampled(1)
def test_installed_copy_needs_no_c_compiler(tmp_path, form):
    shutil.copytree(ROOT / "src", tmp_path / "clone/src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "clone")
    if form == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=tmp_path / "clone")
        (requirement,) = (tmp_path / "clone/dist").glob("*.whl")
    elif shutil.which("git"):
        for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m all"):
            run("git", *command.split(), cwd=tmp_path / "clone")
        requirement = f"git+{(tmp_path / 'clone').as_uri()}"
    else:
        pytest.skip("git is not installed")
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
        requirement,
    )
    shutil.rmtree(tmp_path / "clone")

    onnx.save(model_of("float[n,8] x", "y", "y = MatMul(x, w)", w=normal(8, 3)), tmp_path / "model.onnx")
    # Without `site`, the checkout's editable install is out of sight, and only the dependencies are borrowed.
    path = os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])
    environment = os.environ | {"PATH": "", "PYTHONPATH": path}
    printed = run(
        sys.executable, "-S", tmp_path / "site/bin/loopweave", "run", "model.onnx", cwd=tmp_path, env=environment
    )
    assert printed.startswith("'y': float32[1, 3]")
    tool = sys.executable, "-S", tmp_path / "site/bin/loopweave"
    run(*tool, "compile", "model.onnx", "-o", "model.so", cwd=tmp_path, env=environment)
    assert run(*tool, "run", "model.so", cwd=tmp_path, env=environment) == printed
    assert (tmp_path / "site/loopweave/py.typed").exists()


def test_the_page_of_ops_is_current():
    tool = runpy.run_path(str(ROOT / "tools/list_ops.py"))
    assert tool["updated_page"]() == tool["PAGE"].read_text()
