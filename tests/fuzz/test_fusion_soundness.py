"""Random programs before and after fusion, run by MLIR."""

import subprocess

import numpy as np
import pytest
from mlir_oracle import execute, optimized
from random_programs import ARGUMENTS, RandomProgram, calls, type_of
from tiers import draws

import loopweave

COUNT, BATCH = draws(100), 20


def fused_by_mlir(mlir_opt, text):
    """None where it crashes, or makes invalid IR."""
    done = subprocess.run(
        [mlir_opt, "--affine-loop-fusion", "--mlir-print-local-scope"], input=text, text=True, capture_output=True
    )
    return None if done.returncode else done.stdout


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
@pytest.mark.sampled(1)
def test_results_stay_and_loops_go(mlir_opt, first, record_property):
    programs = [RandomProgram(seed).text for seed in range(first, first + BATCH)]
    expected = execute(programs, calls())
    assert None not in expected
    ours = [optimized(text, "affine-loop-fusion") for text in programs]
    tested = [optimized(text, "test-loop-fusion=test-loop-fusion-transformation") for text in programs]
    for fused in (ours, tested):
        for before, after, wanted, found in zip(programs, fused, expected, execute(fused, calls())):
            assert found == wanted, f"{before}\nbecame\n{after}"

    theirs = [fused_by_mlir(mlir_opt, text) for text in programs]
    results = execute([fused or text for fused, text in zip(theirs, programs)], calls())
    right = [n for n in range(BATCH) if theirs[n] and results[n] == expected[n]]
    counts = [sum(texts[n].count("affine.for") for n in right) for texts in (programs, theirs, ours)]
    record_property("right in MLIR; loops before, after MLIR, after loopweave", [len(right), *counts])
    assert counts[2] <= counts[1] and counts[2] < counts[0]


@pytest.mark.long
def test_compiled_programs_agree_with_mlir(mlir_opt, tmp_path):
    """The whole pipeline, with its bounds checks and vector code."""
    programs = [RandomProgram(seed) for seed in range(COUNT // 2)]
    kinds = ", ".join(map(type_of, ARGUMENTS.values()))
    parameters = ", ".join(f"{name}: {type_of(shape)}" for name, shape in ARGUMENTS.items())
    for program, expected in zip(programs, execute([program.text for program in programs], calls())):
        (tmp_path / "f.mlir").write_text(f"""
            func.func @f({parameters}, %length: memref<?xi8>) -> ({kinds}) {{
              %zero = arith.constant 0 : index
              %n = memref.dim %length, %zero : memref<?xi8>
              {program.body}
              return {", ".join(ARGUMENTS)} : {kinds}
            }}
            "krnl.entry_point"() {{func = @f, numInputs = 5 : i32, numOutputs = 4 : i32}} : () -> ()""")
        model = loopweave.compile(tmp_path / "f.mlir", cache=False)
        found = [[array.tolist() for array in model.run([*arrays, np.zeros(n, np.int8)])] for *arrays, n in calls()]
        assert found == expected, program.text
