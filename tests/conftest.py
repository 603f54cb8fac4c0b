import gc
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from skips import for_hardware, pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401  Hooks.
from stand_in import StandIn, toolkit_file
from tiers import left_out, mark_the_rest_long, series_of

from loopweave._driver import options, pipeline
from loopweave._target.cpu import find_target, host, missing_on_host
from loopweave._tools.cli import main

VERIFIES = pytest.StashKey()
# `make test-pytorch` runs these, in an environment that has PyTorch.
collect_ignore = ["pytorch"]


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="run the CUDA tests on NVIDIA's driver, not the stand-in")
    parser.addoption("--one-in", type=int, default=1, metavar="N", help="run one in N of each test's long cases")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    unwanted = set()
    for cases in series_of(items):
        mark_the_rest_long(cases)
        unwanted.update(left_out(cases, config.getoption("--one-in")))
        # Verifying after each pass doubles a compile's time, so only a third of a test's cases do it.
        for number, case in enumerate(cases):
            case.stash[VERIFIES] = number % 3 == 0
    config.hook.pytest_deselected(items=list(unwanted))
    items[:] = [item for item in items if item not in unwanted]
    # What collecting made stays alive, and would slow every later collection of garbage.
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated_environment(request, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPWEAVE_CACHE", str(tmp_path / "cache"))
    if request.node.stash[VERIFIES]:
        monkeypatch.setenv("LOOPWEAVE_VERIFY", "1")
    monkeypatch.delenv("LOOPWEAVE_CACHE_MB", raising=False)


@pytest.fixture(params=["host", "x86-64-v3", "avx512-tiles", "neon-tiles"])
def cpu(request, monkeypatch):
    """A value for `cpu=`. The last two run another processor's vector width and tiles on the host's instructions."""
    name = request.param
    if name.endswith("-tiles"):
        other = find_target("x86-64-v4" if name == "avx512-tiles" else "aarch64")
        borrowed = replace(
            other, architecture=host().architecture, triple=host().triple, cpu=host().cpu, features=host().features
        )
        monkeypatch.setattr(options, "find_target", lambda _: borrowed)
    elif missing := missing_on_host(find_target(name)):
        pytest.skip(for_hardware(f"this machine lacks {missing}"))
    return name


@pytest.fixture
def builds(monkeypatch):
    """Grows by one with each real compile."""
    seen, build = [], pipeline.build
    monkeypatch.setattr(pipeline, "build", lambda *arguments, **options: seen.append(1) or build(*arguments, **options))
    return seen


@pytest.fixture
def corpus():
    if not os.environ.get("LOOPWEAVE_CORPUS"):
        pytest.skip("LOOPWEAVE_CORPUS is not set")
    return Path(os.environ["LOOPWEAVE_CORPUS"])


@pytest.fixture(scope="session")
def installed():
    """Gives a program's path."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed; .ci/run names its Debian package")


@pytest.fixture(scope="session")
def mlir_opt(installed):
    return installed("mlir-opt-22")


@pytest.fixture(scope="session")
def ptxas():
    return toolkit_file("bin/ptxas") or pytest.skip("ptxas is not installed (PyPI: nvidia-cuda-nvcc-cu12)")


@pytest.fixture(scope="session")
def loaded_stand_in(request, tmp_path_factory):
    if request.config.getoption("--real-gpu"):
        return None
    if not shutil.which("cc") or not toolkit_file("include/cuda.h"):
        pytest.skip("the stand-in driver needs a C compiler and cuda.h (PyPI: nvidia-cuda-runtime-cu12)")
    return StandIn(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def cuda(loaded_stand_in):
    """Makes the target "cuda" work. It gives the stand-in, or None on a real GPU."""
    if loaded_stand_in is not None:
        loaded_stand_in.reset()
    yield loaded_stand_in
    assert loaded_stand_in is None or loaded_stand_in.settings.misuses == 0


@pytest.fixture(params=["cpu", "cuda", "simt"])
def target(request):
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.fixture
def stand_in(cuda):
    """For tests that set up or watch the driver. Models of earlier tests are gone."""
    gc.collect()
    return cuda or pytest.skip(for_hardware("it needs the stand-in driver, not a real GPU"))


@pytest.fixture(scope="session")
def minilm():
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:
        pytest.skip(f"cannot download Xenova/all-MiniLM-L6-v2: {error}")


@pytest.fixture(scope="session")
def reference_model():
    """Gives the folder of a model that benchmarks/make_models.py has built. Its tests need a marker too."""
    root = Path(os.environ.get("LOOPWEAVE_MODELS", "~/.cache/loopweave-models")).expanduser()

    def find(name):
        if not (root / name / "inputs.npz").exists():
            pytest.skip(f"{root / name} is not built; `make test-models` builds it")
        return root / name

    return find


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process. Returns the exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code or 0, *capfd.readouterr()

    return run
