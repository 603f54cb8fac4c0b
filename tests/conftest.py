import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from loopweave._driver import options
from loopweave._driver.cli import main
from loopweave._support import target


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPWEAVE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LOOPWEAVE_VERIFY", "1")
    monkeypatch.delenv("LOOPWEAVE_CACHE_MB", raising=False)


@pytest.fixture(params=["host", "x86-64-v3", "avx512-tiles", "neon-tiles"])
def cpu(request, monkeypatch):
    """A value for `cpu=`. The last two run another processor's vector width and tiles on the host's instructions."""
    name = request.param
    if name.endswith("-tiles"):
        other = target.find_target("x86-64-v4" if name == "avx512-tiles" else "aarch64")
        host = target.host()
        borrowed = replace(
            other, architecture=host.architecture, triple=host.triple, cpu=host.cpu, features=host.features
        )
        monkeypatch.setattr(options, "find_target", lambda _: borrowed)
    elif missing := target.missing_on_host(target.find_target(name)):
        pytest.skip(f"this machine lacks {missing}")
    return name


def unavailable(reason):
    """CI always has the corpus and the oracles, so their absence there is a fault."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def corpus():
    if not os.environ.get("LOOPWEAVE_CORPUS"):
        pytest.skip("LOOPWEAVE_CORPUS is not set")
    return Path(os.environ["LOOPWEAVE_CORPUS"])


@pytest.fixture(scope="session")
def mlir_opt():
    return shutil.which("mlir-opt-22") or unavailable("mlir-opt-22 is not installed (Debian: mlir-22-tools)")


@pytest.fixture(scope="session")
def minilm():
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:
        return unavailable(f"cannot download Xenova/all-MiniLM-L6-v2: {error}")


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process. Returns the exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code or 0, *capfd.readouterr()

    return run
