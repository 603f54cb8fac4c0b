"""What is special to the target "simt": the code that it makes, and models through the GPU's schedules."""

from pathlib import Path

import numpy as np
import pytest
from gpu_programs import compile_text, launch, program
from mlir_oracle import optimized, tool
from models import assert_close, check, compiled, reference
from networks import IMAGE_SIZES, REFERENCE_MODELS, sentences, small_cnn, small_transformer

from loopweave import LoopweaveError

INTS = "memref<?xi32>"
PASSES = ["gpu-sink-constants", "gpu-kernel-outlining", "convert-gpu-to-simt"]


def lowered(body, threads=(64,), passes=PASSES):
    return optimized(program(f"%a: {INTS}", launch(body, threads=threads)), *passes).partition("func.func private")[2]


@pytest.mark.parametrize(
    ("subscript", "threads", "loads"),
    [
        ("%bx", (64,), ["affine.load"]),
        ("%bx + %tx", (64,), ["affine.vector_load"]),
        ("%ty", (32, 2), ["affine.load"]),
        ("%ty", (16, 2), ["affine.load"] * 2),
        ("%ty * 100 + %tx", (8, 4), ["affine.vector_load"] * 4),
        ("%tx", (20,), ["vector.maskedload"]),
        ("%tx * 2", (64,), ["vector.gather"]),
    ],
)
def test_the_pattern_of_addresses_decides_the_load(subscript, threads, loads):
    text = lowered(f"%x = affine.load %a[{subscript}] : {INTS}  memref.store %x, %a[%tx] : {INTS}", threads)
    assert [word for word in text.split() if word.endswith(("load", "gather"))] == loads


def test_uniform_work_stays_scalar_only_with_the_analysis():
    body = f"""%x = memref.load %a[%bx] : {INTS}  %p = arith.cmpi eq, %x, %i1 : i32
        scf.if %p {{ %y = arith.muli %x, %x : i32  memref.store %y, %a[%c0] : {INTS} }}"""
    assert "vector" not in lowered(body) and "scf.if" in lowered(body)
    assert "vector.scatter" in lowered(body, passes=[*PASSES[:2], "convert-gpu-to-simt=uniformity=false"])


def test_mlir_accepts_what_is_made(mlir_opt):
    for file in (Path(__file__).parents[2] / "benchmarks/kernels").glob("*.mlir"):
        for option in ("true", "false"):
            text = optimized(file.read_text(), *PASSES[:2], f"convert-gpu-to-simt=uniformity={option}")
            assert "gpu." not in tool(mlir_opt, text, "--allow-unregistered-dialect")


@pytest.mark.parametrize("target", ["cuda", "simt"])
def test_vectors_views_and_swapped_buffers(tmp_path, cuda, target):
    shared, pair = "memref<64xi32, 3>", "memref<2xi32, strided<[1], offset: ?>>"
    body = f"""%at = arith.muli %tx, %c2 : index  %own = memref.subview %a[%at] [2] [1] : {INTS} to {pair}
        %v = vector.load %own[%c0] : {pair}, vector<2xi32>  %w = arith.muli %v, %v : vector<2xi32>
        %x = vector.reduction <add>, %w : vector<2xi32> into i32  memref.store %x, %first[%tx] : {shared}  gpu.barrier
        %end:2 = scf.for %k = %c0 to %c3 step %c1 iter_args(%from = %first, %to = %second) -> ({shared}, {shared}) {{
          %y = affine.load %from[(%tx + 1) mod 64] : {shared}  memref.store %y, %to[%tx] : {shared}  gpu.barrier
          scf.yield %to, %from : {shared}, {shared} }}
        %z = memref.load %end#0[%tx] : {shared}  %u = vector.insert %z, %w[1] : i32 into vector<2xi32>
        vector.store %u, %own[%c0] : {pair}, vector<2xi32>"""
    text = program(
        f"%a: {INTS}", launch(body, threads=(64,), memory=f"workgroup(%first : {shared}, %second : {shared})")
    )
    x = np.arange(128).reshape(64, 2)
    expected = np.stack([x[:, 0] ** 2, np.roll((x**2).sum(1), -3)], 1)
    assert compile_text(tmp_path, text, target).run([x.ravel()])[0].tolist() == expected.ravel().tolist()


def test_threads_cannot_choose_between_memrefs(tmp_path):
    body = f"""%p = arith.cmpi eq, %tx, %c0 : index  %m = arith.select %p, %a, %b : {INTS}
        memref.store %i1, %m[%tx] : {INTS}"""
    with pytest.raises(LoopweaveError, match=r"k.mlir:\d+:\d+: error: .* a memref that differs between threads"):
        compile_text(tmp_path, program(f"%a: {INTS}, %b: {INTS}", launch(body)), "simt")


@pytest.mark.parametrize("start", [2**63 - 10, -(2**63), -5, 2**32])
def test_no_subscript_wraps_back_into_range(tmp_path, start):
    body = (
        f"%s = memref.load %from[] : memref<index>  %i = arith.addi %s, %tx : index  memref.store %i1, %a[%i] : {INTS}"
    )
    model = compile_text(tmp_path, program(f"%a: {INTS}, %from: memref<index>", launch(body)), "simt")
    with pytest.raises(LoopweaveError, match="out of range"):
        model.run([np.zeros(64, np.int32), start])


def test_blocks_share_the_threads_and_their_atomics(tmp_path, cpu):
    body = f"%x = memref.atomic_rmw addi %i1, %a[%c0] : (i32, {INTS}) -> i32  %y = arith.addi %x, %i1 : i32"
    body += f" %i = arith.index_cast %y : i32 to index  %z = memref.atomic_rmw addi %i1, %a[%i] : (i32, {INTS}) -> i32"
    model = compile_text(tmp_path, program(f"%a: {INTS}", launch(body, (500, 2), (50,))), "simt", cpu=cpu)
    assert model.run([np.zeros(50_001, np.int32)])[0].tolist() == [50_000] + [1] * 50_000


@pytest.mark.long
def test_transformer():
    check(small_transformer(), sentences(1, 5), sentences(3, 37), tolerance=2e-5, target="simt")


def test_cnn():
    check(small_cnn(), *IMAGE_SIZES, target="simt")


@pytest.mark.reference_models
@pytest.mark.parametrize("name", REFERENCE_MODELS)
def test_the_reference_models(reference_model, name):
    folder = reference_model(name)
    path, feeds = str(folder / "model.onnx"), dict(np.load(folder / "inputs.npz"))
    assert_close(compiled(path, target="simt").run(feeds), reference(path).run(None, feeds), 1e-4)
