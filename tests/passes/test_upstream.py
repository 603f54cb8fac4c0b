"""MLIR's and onnx-mlir's own test inputs."""

import re

import numpy as np
import pytest
from mlir_oracle import execute, optimized, tool

from loopweave._ir.text.parser import parse_module
from loopweave._ir.text.printer import format_op

# The cases of loop-fusion.mlir in which MLIR leaves fewer loops, and why loopweave does not follow it.
EXCEPTIONS = {
    "R3_to_R2_reshape": 'MLIR drops 15 in 16 runs of the unknown op "foo" and repeats the others, whatever its effects.'
}


def parts_of(file):
    return [part for part in file.read_text().split("// -----") if "func.func" in part]


@pytest.mark.parametrize("mode", ["dependence-check", "slice-computation"])
def test_expected_remarks(cli, corpus, tmp_path, mode):
    file = corpus / f"upstream/mlir/loop-fusion-{mode}.mlir"
    flags = [
        "--allow-unregistered-dialect",
        "--split-input-file",
        "--verify-diagnostics",
        f"--test-loop-fusion=test-loop-fusion-{mode}",
    ]
    assert cli("opt", file, *flags)[::2] == (0, "")
    (wrong := tmp_path / "wrong.mlir").write_text(
        re.sub(r"(expected-remark.*depth:? )\d", r"\g<1>7", file.read_text(), count=1)
    )
    status, _, errors = cli("opt", wrong, *flags)
    assert status == 1 and "was not produced" in errors


@pytest.mark.long
def test_fuses_as_much_as_mlir(corpus, mlir_opt):
    behind = set()
    for part in parts_of(corpus / "upstream/mlir/loop-fusion.mlir"):
        ours = tool(mlir_opt, optimized(part, "affine-loop-fusion"), "--allow-unregistered-dialect")
        theirs = tool(mlir_opt, part, "--allow-unregistered-dialect", "--affine-loop-fusion")
        if ours.count("affine.for") > theirs.count("affine.for"):
            behind.add(re.search(r"func.func @(\w+)", part)[1])
        # No nest is simply deleted: whatever it computed is still computed.
        assert all(ours.count(op) >= part.count(op) for op in ("arith.addf", "arith.mulf", '"foo"', '"op'))
    assert behind == set(EXCEPTIONS)


@pytest.mark.parametrize("flag", ["affine-loop-fusion", "test-loop-fusion=test-loop-fusion-transformation"])
def test_programs_that_mlir_fuses_wrongly(corpus, mlir_opt, flag):
    for part in parts_of(corpus / "kernels/unsound-fusion.mlir"):
        # Scalars become constants and the result is stored, so that the oracle can call it.
        name, parameters, result = re.search(r"@(\w+)\((.*)\)(.*)\{", part).groups()
        kinds = [parameter.split(": ")[1] for parameter in parameters.split(", ")]
        shapes = [[int(size) for size in re.findall(r"(\d+)x", kind)] for kind in kinds]
        memrefs = ", ".join(f"%v{n}: {kind}" for n, kind in enumerate(kinds) if shapes[n])
        scalars = [
            f"%v{n} = arith.constant {'9' if k == 'index' else '0.5'} : {k}"
            for n, k in enumerate(kinds)
            if not shapes[n]
        ]
        operands = ", ".join(f"%v{n}" for n in range(len(kinds)))
        call = f"func.call @{name}({operands}) : ({', '.join(kinds)}) {result.strip() or '-> ()'}"
        last = f"%r = {call}\naffine.store %r, %v1[0] : {kinds[1]}" if result.strip() else call
        caller = "\n".join([f"func.func @f({memrefs}) {{", *scalars, last, "return }"])
        private = part.replace("func.func @", "func.func private @")
        texts = [
            tool(mlir_opt, text, "--inline=default-pipeline=", "--symbol-dce")
            for text in (private + caller, optimized(private + caller, flag))
        ]
        arrays = [np.random.default_rng(n).random(shape, np.float32) for n, shape in enumerate(shapes) if shape]
        before, after = execute(texts, [arrays])
        assert before is not None and before == after


def loop_headers(lines):
    """Each loop's constant bounds, `min` and step, but for loops from 0 to 1. Other bounds become `?`."""
    headers = []
    for line in lines:
        if found := re.search(r"affine\.for \S+ = (.*?) to (min )?(.*?)( step \d+)?( iter_args.*)? \{$", line.rstrip()):
            ends = (re.sub(r"\[\[CST_(\d+)_\]\]", r"\1", end) for end in (found[1], found[3]))
            lower, upper = (end if end.isdigit() else "?" for end in ends)
            headers += [(lower, bool(found[2]), upper, found[4], bool(found[5]))] * ((lower, upper) != ("0", "1"))
    return headers


def test_krnl_files(corpus, mlir_opt):
    files = sorted((corpus / "upstream/onnx-mlir").glob("*.mlir"))
    assert len(files) == 8
    for file in files:
        for part in parts_of(file):
            module = parse_module(part, file.name)
            for generic in (False, True):
                printed = format_op(module, generic=generic)
                assert format_op(parse_module(printed, "printed"), generic=generic) == printed
            lowered = tool(mlir_opt, optimized(part, "convert-krnl-to-affine"))
            if "convert-krnl-to-affine" in file.read_text():
                expected = [re.sub(r"\{\{\.\*\}\}", "", line) for line in part.splitlines() if "CHECK" in line]
                assert loop_headers(lowered.splitlines()) == loop_headers(expected), part
