"""`loopweave opt` and `loopweave translate`, and the FileCheck tests in `ir/`."""

import ctypes
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mlir_oracle import load, optimized, tool

from loopweave._analysis.affine import polyhedra
from loopweave._driver.passes import PASSES

FILES = sorted((Path(__file__).parents[1] / "filecheck").glob("*.mlir"))
COPY = """func.func @copy(%a: memref<?xf32>, %b: memref<?xf32>, %n: index) {
  %t = memref.alloc(%n) : memref<?xf32>
  affine.for %i = 0 to %n {
    %x = affine.load %a[%i] : memref<?xf32>
    affine.store %x, %t[%i] : memref<?xf32>
  }
  affine.for %i = 1 to %n { REMARK
    %x = affine.load %t[%i - 1] : memref<?xf32>
    affine.store %x, %b[%i] : memref<?xf32>
  }
  return
}
"""


@pytest.fixture
def opt(cli, monkeypatch):
    def run(text, *flags, command="opt"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode(errors="surrogateescape"))))
        return cli(command, "-", *flags)

    return run


def run_file(cli, file):
    flags = re.match("// RUN:(.*)", file.read_text())[1].split()
    status, text, errors = cli("opt", file, "--split-input-file", "--verify-diagnostics", *flags)
    assert (status, errors) == (0, "")
    return text


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_file(cli, file):
    text = run_file(cli, file)
    if "CHECK" in file.read_text():
        done = subprocess.run([sys.executable, "-m", "filecheck", file], input=text, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr + text


def test_mlir_accepts_all_that_is_printed(cli, mlir_opt):
    for file in FILES:
        tool(mlir_opt, run_file(cli, file), "--split-input-file", "--allow-unregistered-dialect")


def test_help_lists_every_pass(cli):
    status, text, _ = cli("opt", "--help")
    assert status == 0 and all(f"--{name} " in text for name in PASSES)


def test_an_error_shows_its_line(cli, tmp_path):
    (path := tmp_path / "bad.mlir").write_text("// -----\nfunc.func @f() {\n\t%x = arith.nonsense\n}\n")
    (output := tmp_path / "out.mlir").write_text("earlier")
    shown = f"{path}:3:7: error: unknown op 'arith.nonsense'\n\t%x = arith.nonsense\n\t     ^\n"
    assert cli("opt", path, "-split-input-file", "-o", output) == (1, "", shown)
    assert output.read_text() == "earlier"


@pytest.mark.parametrize(
    ("remark", "complaints"),
    [
        ("// expected-remark@-4 {{fused into}}", []),
        ("", ["unexpected remark"]),
        ("// expected-remark@-4 {{fused onto}}", ["unexpected remark", "was not produced"]),
        ("// expected-remark {{fused into}}", ["unexpected remark", "was not produced"]),
        ("// expected-error@-4 {{fused into}}", ["unexpected remark", "was not produced"]),
    ],
)
def test_verify_diagnostics(opt, remark, complaints):
    status, _, errors = opt(COPY.replace("REMARK", remark), "--affine-loop-fusion", "--verify-diagnostics")
    assert status == bool(complaints) and all(complaint in errors for complaint in complaints)


def test_both_spellings_of_a_test_mode(opt):
    mode, text = "test-loop-fusion-transformation", COPY.replace("REMARK", "")
    fused = opt(text, f"--test-loop-fusion={mode}")
    assert fused == opt(text, "-test-loop-fusion", f"-{mode}") and fused[1].count("affine.for") == 1


def test_fusion_declines_when_isl_reaches_its_bound(opt, monkeypatch):
    monkeypatch.setattr(polyhedra, "MAX_OPERATIONS", 50)
    status, text, remarks = opt(COPY.replace("REMARK", ""), "--affine-loop-fusion")
    assert (status, text.count("affine.for")) == (0, 2) and "reached its limit on work" in remarks


@pytest.mark.parametrize(
    ("text", "flag", "message"),
    [
        ("", "--frobnicate", "unknown flag"),
        ("", "--vectorize=speed=9", "no option 'speed'"),
        ("a\n\udcff", "--vectorize", ":2:1: error"),
    ],
)
def test_mistakes(opt, text, flag, message):
    status, _, errors = opt(text, flag)
    assert status == 1 and message in errors


def test_translated_functions_are_plain_c(opt):
    text = """func.func @total(%a: memref<?xf32>, %start: f32) -> f32 {
      %c0 = arith.constant 0 : index
      %n = memref.dim %a, %c0 : memref<?xf32>
      %l = krnl.define_loops 1
      %r = krnl.iterate(%l) with (%l -> %i = 0 to %n) iter_args(%s = %start) -> (f32) {
        %x = krnl.load %a[%i] : memref<?xf32>
        %t = arith.addf %s, %x : f32
        krnl.yield %t : f32
      }
      return %r : f32
    }"""
    status, source, _ = opt(text, "--mlir-to-llvmir", command="translate")
    address_of, values = load(source), np.float32([1, 2, 4])
    total = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_void_p, ctypes.c_int64, ctypes.c_float)(address_of("total"))
    assert (status, total(values.ctypes.data, 3, 10)) == (0, 17)


def test_what_cannot_be_translated_gives_no_output(opt):
    text = """func.func @f(%x: memref<4xf32>) -> memref<4xf32, 1> {
  %y = memref.memory_space_cast %x : memref<4xf32> to memref<4xf32, 1>
  return %y : memref<4xf32, 1> }"""
    status, source, errors = opt(text, "--mlir-to-llvmir", command="translate")
    assert (status, source) == (1, "")
    assert errors.startswith("<stdin>:2:8: error: cannot generate code for 'memref.memory_space_cast'")


def test_a_float_in_hexadecimal_is_its_bits():
    text = """func.func @f() -> vector<2xf32> {
        %c = arith.constant dense<[0x3FC00000, 0xFF800000]> : vector<2xf32>
        return %c : vector<2xf32> }"""
    assert "dense<[1.500000e+00, 0xff800000]>" in optimized(text)
