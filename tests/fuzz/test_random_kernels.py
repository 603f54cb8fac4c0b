"""Random kernels on vector lanes against the same on fibers."""

import random
import re

import numpy as np
import pytest
from gpu_programs import compile_text, launch, program
from mlir_oracle import execute, optimized
from random_kernels import BINS, LOG_SIZE, OUTPUTS, TABLE_SIZE, RandomKernel, tangle
from tiers import draws

from loopweave._ir.diagnostics import collecting_remarks

COUNT = draws(50)


def claims_about(text):
    """For each value that the analysis calls uniform, whether that holds only within a subgroup."""
    with collecting_remarks() as remarks:
        optimized(text, "print-uniformity")
    matches = (re.match(r"(%v\d+) is uniform( within)?", remark.message) for remark in remarks)
    return {match[1]: bool(match[2]) for match in matches if match}


def disagreements(kernel, claims, log):
    seen = {}
    for number, records in enumerate(log):
        block, thread = divmod(number, kernel.threads)
        for site, turn, value in records[1 : 1 + records[0, 0]].tolist():
            seen.setdefault((site, turn, block, claims[f"%v{site}"] and thread // 32), set()).add(value)
    assert seen
    return {place: values for place, values in seen.items() if len(values) > 1}


def feeds_for(kernel):
    threads, table = kernel.threads * kernel.blocks, np.random.default_rng(0).integers(-99, 99, TABLE_SIZE)
    return [
        np.ones((threads, OUTPUTS), np.int32),
        table,
        np.zeros(BINS, np.int32),
        np.zeros((threads, LOG_SIZE, 3), np.int32),
    ]


@pytest.mark.parametrize("seed", range(COUNT))
@pytest.mark.sampled(4)
def test_lanes_agree_with_cuda_threads(tmp_path, cuda, seed):
    kernel = RandomKernel(seed)
    claims, feeds = claims_about(kernel.text), feeds_for(kernel)
    if cuda is not None:
        cuda.settings.reversed = seed % 2
    out, _, counts, log = compile_text(tmp_path, kernel.logging(claims), "cuda", fuse=False).run(feeds)
    assert disagreements(kernel, claims, log) == {}
    found = compile_text(tmp_path, kernel.text, "simt").run(feeds)
    assert (found[0].tolist(), found[2].tolist()) == (out.tolist(), counts.tolist())


def test_a_false_claim_would_be_seen_on_cuda(tmp_path, cuda):
    kernel = RandomKernel(0)
    claims = claims_about(kernel.text) | {"%v1": True}
    log = compile_text(tmp_path, kernel.logging(claims), "cuda").run(feeds_for(kernel))[3]
    assert {site for site, *_ in disagreements(kernel, claims, log)} == {1}


def as_procedure(text):
    """The oracle runs one function, on memrefs."""
    body = re.sub(r"return (%\w+) : i32", r"scf.yield \1 : i32", text.partition("{")[2])
    return f"""func.func @f(%m: memref<3xi32>) {{
        %a = affine.load %m[0] : memref<3xi32>  %b = affine.load %m[1] : memref<3xi32>
        %result = scf.execute_region -> i32 {{ {body}
        affine.store %result, %m[2] : memref<3xi32>  return }}"""


@pytest.mark.long
def test_a_result_called_uniform_does_not_follow_the_varying_argument(mlir_opt):
    caller = launch("%b = arith.index_cast %tx : index to i32  %v0 = func.call @g(%i1, %b) : (i32, i32) -> i32")
    functions = [tangle(random.Random(seed), "@g", 1 + seed % 6) for seed in range(2 * COUNT)]
    uniform = [text for text in functions if "%v0" in claims_about(program("%m: memref<1xi32>", caller, text))]
    assert len(uniform) > COUNT // 10
    calls = [[np.int32([a, b, 0])] for a in range(3) for b in range(6)]
    for text, results in zip(uniform, execute(list(map(as_procedure, uniform)), calls)):
        assert len({(a, result) for [[a, _, result]] in results}) == 3, text


@pytest.mark.long
def test_lifted_branches_compute_what_mlir_makes_of_the_original(mlir_opt):
    originals = [as_procedure(tangle(random.Random(seed), "@f", 3 + seed % 7)) for seed in range(COUNT)]
    lifted = [optimized(text, "lift-cf-to-scf") for text in originals]
    calls = [[np.int32([a, b, 0])] for a in range(4) for b in (-5, 0, 1, 7)]
    assert not any("cf.br" in text or "execute_region" in text for text in lifted)
    assert execute(lifted, calls) == execute(originals, calls)
