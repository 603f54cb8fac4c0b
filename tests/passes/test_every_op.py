"""Each op of arith, math, memref, scf and affine computes what MLIR makes of it, or is refused by name."""

import ctypes
import functools

import numpy as np
import pytest
from mlir_oracle import LOWERING, load, optimized, tool
from op_programs import PROGRAMS, Program, elementwise, reductions

import loopweave
from loopweave import LoopweaveError
from loopweave._ir.dialects.registry import OPS
from loopweave._ir.text.parser import parse_module

TAG = "%tag = memref.alloc() : memref<1xi32>\n"
REFUSED = {
    "memref.memory_space_cast": "\n%m = memref.memory_space_cast %x : $V to memref<16xi32, 1>",
    "memref.dma_start": TAG + "memref.dma_start %x[%c0], %y[%c0], %c4, %tag[%c0] : $V, $V, memref<1xi32>",
    "memref.dma_wait": TAG + "memref.dma_wait %tag[%c0], %c4 : memref<1xi32>",
}
# MLIR 22 cannot run these.
CLASSES = elementwise("f32", [f"%p = math.is{n} %a : $T  %r = arith.uitofp %p : i1 to $T" for n in ("inf", "normal")])
# Its expansion swaps the two ends.
CLAMP = elementwise(
    "f32", ["%p = arith.constant 0.3 : $T  %q = arith.constant 0.6 : $T  %r = math.clampf %a to [%p, %q] : $T"]
)
FIRST = [
    "--scf-forall-to-for", "--affine-expand-index-ops", "--expand-strided-metadata", "--lower-affine",
    "--convert-math-to-funcs=min-width-of-fpowi-exponent=64", "--convert-scf-to-cf",
    "--convert-vector-to-llvm", "--convert-math-to-llvm", "--convert-math-to-libm", "--convert-ub-to-llvm",
]  # fmt: skip


@functools.cache
def by_mlir(name):
    program = PROGRAMS[name]
    lowered = tool("mlir-opt-22", program.text(as_entry=False), *FIRST, *LOWERING)
    address_of, arrays = load(tool("mlir-translate-22", lowered, "--mlir-to-llvmir")), program.inputs()
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(address_of("f"))(*(array.ctypes.data for array in arrays))
    return arrays[2]


@pytest.fixture
def run(tmp_path):
    def run(program, **options):
        (tmp_path / "k.mlir").write_text(program.text(as_entry=True))
        return loopweave.compile(tmp_path / "k.mlir", threads=2, **options).run(program.inputs())[0]

    return run


def test_no_op_is_missed():
    programs = (*PROGRAMS.values(), CLASSES, CLAMP)
    used = {op.name for p in programs for op in parse_module(p.text(as_entry=False), "k.mlir").walk()}
    known = {name for name in OPS if name.partition(".")[0] in ("arith", "math", "memref", "scf", "affine")}
    assert known - used == set(REFUSED)


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.sampled(2)
def test_results_are_those_of_mlir(run, mlir_opt, name, target):
    if (name, target) == ("memory", "cuda"):
        # Its memrefs cannot all be traced to their buffers, which keeps its loops on the host.
        with pytest.raises(loopweave.LoopweaveError, match="nothing here would run on the GPU"):
            run(PROGRAMS[name], target=target)
        return
    found, wanted = run(PROGRAMS[name], target=target), by_mlir(name)
    if wanted.dtype.kind == "f":
        np.testing.assert_allclose(found, wanted, rtol=20 * np.finfo(wanted.dtype).eps, atol=1e-40)
    else:
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("name", ["control", "memory", "integer reductions"])
@pytest.mark.sampled(1)
def test_both_forms_survive_a_trip_through_mlir(mlir_opt, name):
    text = PROGRAMS[name].text(as_entry=False)
    wanted = tool(mlir_opt, text, "--canonicalize")
    for form in (text, tool(mlir_opt, text), tool(mlir_opt, text, "--mlir-print-op-generic")):
        assert tool(mlir_opt, optimized(form), "--canonicalize") == wanted
    tool(mlir_opt, optimized(text, "expand-ops", "raise-to-affine"))


def test_clamping(run):
    np.testing.assert_array_equal(run(CLAMP)[0], np.clip(CLAMP.inputs()[0], np.float32(0.3), np.float32(0.6)))


def test_classes_of_floats(run):
    x = CLASSES.inputs()[0]
    assert (run(CLASSES) == [np.isinf(x), np.isfinite(x) & (abs(x) >= np.finfo(x.dtype).tiny)]).all()


@pytest.mark.parametrize(
    ("kind", "name", "function", "start"),
    [
        ("i32", "xori", np.bitwise_xor, np.int32(0)),
        ("i32", "maxs", np.maximum, np.int32(-(2**31))),
        ("i32", "mins", np.minimum, np.int32(2**31 - 1)),
        ("i32", "maxu", np.maximum, np.uint32(0)),
        ("i32", "minu", np.minimum, np.uint32(2**32 - 1)),
        ("f32", "maxnumf", np.fmax, np.float32("nan")),
        ("f32", "minnumf", np.fmin, np.float32("nan")),
    ],
)
@pytest.mark.sampled(1)
def test_reductions_that_mlir_cannot_run(run, kind, name, function, start):
    y = reductions(kind, name).inputs()[1].view(start.dtype)
    terms = [[y[j + k] for j in range(6, min(i, 12), 2) for k in range(max(0, i - 9), 4)] for i in range(16)]
    wanted = [functools.reduce(function, some, start) for some in terms]
    np.testing.assert_array_equal(run(reductions(kind, name))[0].view(start.dtype), wanted)


@pytest.mark.parametrize("name", REFUSED)
def test_the_others_are_refused_by_name(run, name):
    with pytest.raises(LoopweaveError, match=rf"k.mlir:4:\d+: error: .*{name}\b"):
        run(Program("i32", 1, REFUSED[name]))


@pytest.mark.parametrize("op", ["arith.ceildivui %b, %a", "math.ipowi %a, %p"])
def test_division_by_zero(run, op):
    with pytest.raises(LoopweaveError, match=r"k.mlir:4:\d+: integer division by zero"):
        run(elementwise("i32", [f"%p = arith.constant -1 : $T  %r = {op} : $T"]))
