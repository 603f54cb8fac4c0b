"""Outlining, and the translation to NVVM IR and PTX, against MLIR's tools and ptxas."""

import ctypes
import itertools
import re
import subprocess
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from gpu_programs import CONSTANTS, launch
from mlir_oracle import load, optimized, tool

OUTLINED = (Path(__file__).parents[1] / "filecheck/gpu_outlining.mlir").read_text().split("// -----")
REGISTERS = [f"{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"] + ["laneid", "warpsize"]
TF32 = """{layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 8>,
    multiplicandAPtxType = #nvvm.mma_type<tf32>, multiplicandBPtxType = #nvvm.mma_type<tf32>}"""
DEVICE = f"""
llvm.mlir.global internal @tile() {{addr_space = 3 : i32, alignment = 16 : i64}} : !llvm.array<32 x f32>
llvm.func @helper(%i: i32, %x: f32, %p: i1) -> f32 {{
  {" ".join(f"%r{n} = nvvm.read.ptx.sreg.{name} : i32" for n, name in enumerate(REGISTERS))}
  {" ".join(f"%s{mode} = nvvm.shfl.sync {mode} %i, %x, %i, %i : f32 -> f32" for mode in ("bfly", "up", "down", "idx"))}
  %pair = nvvm.shfl.sync bfly %i, %i, %i, %i {{return_value_and_is_valid}} : i32 -> !llvm.struct<(i32, i1)>
  {" ".join(f"%v{kind} = nvvm.vote.sync {kind} %i, %p -> i1" for kind in ("any", "all", "uni"))}
  %ballot = nvvm.vote.sync ballot %i, %p -> i32
  nvvm.bar.warp.sync %i : i32
  %t = nvvm.convert.float.to.tf32 %x {{rnd = #nvvm.fp_rnd_mode<rna>}}
  %d = nvvm.mma.sync A[%t, %t, %t, %t] B[%t, %t] C[%x, %x, %x, %x] {TF32}
    : (i32, i32, f32) -> !llvm.struct<(f32, f32, f32, f32)>
  %y = llvm.extractvalue %d[2] : !llvm.struct<(f32, f32, f32, f32)>
  llvm.return %y : f32
}}
llvm.func @first(%out: !llvm.ptr<1>, %x: f32, %p: i1) attributes {{gpu.kernel}} {{
  %i = nvvm.read.ptx.sreg.tid.x range <i32, 0, 32> : i32
  %y = llvm.call @helper(%i, %x, %p) : (i32, f32, i1) -> f32
  %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
  %at = llvm.getelementptr inbounds %tile[0, %i] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, !llvm.array<32 x f32>
  llvm.store %y, %at : f32, !llvm.ptr<3>
  nvvm.barrier0
  %z = llvm.load volatile %tile {{alignment = 4 : i64}} : !llvm.ptr<3> -> f32
  %old = llvm.atomicrmw fadd %out, %z syncscope("device") monotonic : !llvm.ptr<1>, f32
  llvm.return
}}
llvm.func @second() attributes {{nvvm.kernel, nvvm.maxntid = array<i32: 64, 2, 1>}} {{ llvm.return }}
"""
PLAIN = """
llvm.mlir.global internal constant @table(dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>) : !llvm.array<2 x array<2 x i32>>
llvm.mlir.global internal constant @text("a\\22b")
llvm.func @f(%n: i32, %x: f32) -> f32 {
  %zero = llvm.mlir.constant(0 : i32) : i32  %one = llvm.mlir.constant(1 : index) : i32
  %tenth = llvm.mlir.constant(0.1 : f32) : f32
  %pair = llvm.mlir.constant(dense<[2.0, -3.0]> : vector<2xf32>) : vector<2xf32>
  %slot = llvm.alloca %one x !llvm.struct<(i8, f32)> : (i32) -> !llvm.ptr
  %field = llvm.getelementptr %slot[0, 1] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(i8, f32)>
  llvm.br ^loop(%zero, %x : i32, f32)
^loop(%i: i32, %sum: f32):
  %next = llvm.add %i, %one overflow<nsw> : i32  %odd = llvm.and %i, %one : i32
  %table = llvm.mlir.addressof @table : !llvm.ptr
  %at = llvm.getelementptr %table[0, 1, %odd] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.array<2 x array<2 x i32>>
  %whole = llvm.load %at : !llvm.ptr -> i32  %factor = llvm.sitofp %whole : i32 to f32
  %more = llvm.intr.fma(%sum, %tenth, %factor) : (f32, f32, f32) -> f32
  %again = llvm.icmp "slt" %next, %n : i32
  llvm.cond_br %again, ^loop(%next, %more : i32, f32), ^choose
^choose:
  %small = llvm.fcmp "olt" %more, %x : f32  %minus = llvm.fneg %more : f32
  llvm.cond_br %small, ^done(%minus : f32), ^done(%more : f32)
^done(%value: f32):
  %v = llvm.insertelement %value, %pair[%zero : i32] : vector<2xf32>
  %w = llvm.shufflevector %v, %pair [2, 0] : vector<2xf32>
  %p = llvm.fmul %v, %w {fastmathFlags = #llvm.fastmath<contract>} : vector<2xf32>
  %e = llvm.extractelement %p[%one : i32] : vector<2xf32>
  %empty = llvm.mlir.poison : !llvm.struct<(i8, f32)>  %full = llvm.insertvalue %e, %empty[1] : !llvm.struct<(i8, f32)>
  llvm.store %full, %slot : !llvm.struct<(i8, f32)>, !llvm.ptr
  %back = llvm.load %field : !llvm.ptr -> f32  %r = llvm.select %small, %back, %value : i1, f32
  llvm.return %r : f32
}
"""


@pytest.fixture
def translate(cli, tmp_path):
    def run(text, to="nvvmir", *flags):
        (tmp_path / "in.mlir").write_text(text)
        return cli("translate", tmp_path / "in.mlir", f"--mlir-to-{to}", "--allow-unregistered-dialect", *flags)

    return run


@pytest.fixture
def assemble(ptxas, tmp_path):
    def run(ptx, gpu="sm_80"):
        (tmp_path / "k.ptx").write_text(ptx)
        subprocess.run([ptxas, f"-arch={gpu}", tmp_path / "k.ptx", "-o", tmp_path / "k.cubin"], check=True)
        return re.findall(r"\.entry (\S+)\(", ptx)

    return run


@pytest.mark.parametrize("text", OUTLINED, ids=lambda text: re.findall(r"func.func @(\w+)", text)[-1])
def test_outlining_equals_mlirs(mlir_opt, text):
    assert tool(mlir_opt, optimized(text, "gpu-kernel-outlining")) == tool(mlir_opt, text, "--gpu-kernel-outlining")


@pytest.mark.parametrize("text", [DEVICE, PLAIN, *OUTLINED], ids=itertools.count())
def test_both_forms_survive_a_trip_through_mlir(mlir_opt, cli, tmp_path, text):
    """Words that only permit optimisations are dropped, so the text is compared after one pass."""
    text = tool(mlir_opt, optimized(text, "gpu-kernel-outlining"))
    (path := tmp_path / "generic.mlir").write_text(tool(mlir_opt, text, "--mlir-print-op-generic"))
    for flags in ([], ["--mlir-print-op-generic"]):
        status, printed, errors = cli("opt", path, *flags)
        assert (status, errors) == (0, "") and tool(mlir_opt, printed) == text


def test_intrinsics_are_those_of_mlir(translate, mlir_opt):
    def calls(source):
        return re.findall(r"call .*?(@llvm\.nvvm\.[\w.]+)", str(llvm.parse_assembly(source)))

    status, source, _ = translate(DEVICE)
    assert status == 0 and calls(source) == calls(tool("mlir-translate-22", DEVICE, "--mlir-to-llvmir"))


def test_only_kernels_are_annotated(translate):
    source = translate(DEVICE)[1]
    listed = re.search(r"^!nvvm.annotations = !\{(.*)\}", source, re.M)[1].split(", ")
    entries = [re.search(rf"^{number} = (.*)", source, re.M)[1] for number in listed]
    assert entries == ['!{ptr @first, !"kernel", i32 1}', '!{ptr @second, !"kernel", i32 1}']
    assert re.findall(r"define ptx_kernel void @(\w+)", source) == ["first", "second"]
    assert "annotations" not in translate(PLAIN)[1] and "ptx_kernel" not in translate(PLAIN)[1]


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90"])
def test_ptxas_accepts_it(translate, assemble, gpu):
    ptx = translate(DEVICE + PLAIN, "ptx", f"--gpu={gpu}")[1]
    assert assemble(ptx, gpu) == ["first", "second"] and ".maxntid 64, 2, 1" in ptx


def test_the_llvm_dialect_computes_what_mlir_makes_of_it(translate, mlir_opt):
    kind = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_int32, ctypes.c_float)
    status, source, errors = translate(PLAIN, "llvmir")
    assert (status, errors) == (0, "")
    ours, theirs = load(source), load(tool("mlir-translate-22", PLAIN, "--mlir-to-llvmir"))
    for case in [(1, 0.5), (4, 100.0), (7, -np.inf)]:
        assert kind(ours("f"))(*case) == kind(theirs("f"))(*case)


def test_what_mlir_lowers_is_translated(translate, assemble, mlir_opt):
    shared = "memref<32xf32, #gpu.address_space<workgroup>>"
    body = f"""%x = memref.load %a[%tx] : memref<?xf32>  %y, %ok = gpu.shuffle down %x, %i1, %i32 : f32
        scf.for %k = %tx to %c32 step %c4 {{ memref.store %y, %w[%k] : {shared} }}  gpu.barrier
        %z = memref.load %w[%bx] : {shared}  %m = arith.maximumf %z, %x : f32
        memref.store %m, %a[%tx] : memref<?xf32>"""
    host = f"%true = arith.constant true {CONSTANTS} {launch(body, memory=f'workgroup(%w : {shared})')}"
    text = f"func.func @f(%a: memref<?xf32>) {{ {host} return }}"
    steps = ["--gpu-kernel-outlining", "--convert-scf-to-cf", "--convert-gpu-to-nvvm", "--reconcile-unrealized-casts"]
    for source in (text, tool(mlir_opt, text, *steps)):
        status, ptx, errors = translate(source, "ptx")
        assert status == 0, errors
        assert assemble(ptx) == ["f_kernel"]


def test_any_name_is_kept_apart(translate, assemble):
    kernel = 'llvm.func @"a b\\22@"() attributes {gpu.kernel} { llvm.return }'
    text = f"gpu.module @m {{ {kernel} }} gpu.module @n {{ {kernel} }}"
    assert [function.name for function in llvm.parse_assembly(translate(text)[1]).functions] == ['a b"@', 'a b"@_0']
    assert len(set(assemble(translate(text, "ptx")[1]))) == 2


@pytest.mark.parametrize("to", ["nvvmir", "ptx"])
@pytest.mark.parametrize(
    "op",
    [
        '%y = "other.op"() : () -> i32',
        "%y = arith.addi %i, %i : i32",
        "%y = llvm.intr.exp(%x) : (f32) -> f32",
        "%y = nvvm.convert.float.to.tf32 %x {rnd = #nvvm.fp_rnd_mode<rm>}",
        "%y = nvvm.read.ptx.sreg.tid.x range <i32, 1, 1> : i32",
        "%y = llvm.mlir.addressof @nothing : !llvm.ptr",
    ],
)
def test_an_op_that_cannot_be_translated(translate, op, to):
    status, source, errors = translate(f"llvm.func @k(%i: i32, %x: f32) {{\n{op}\nllvm.return }}", to)
    assert (status, source) == (1, "") and re.match(r".*in.mlir:2:\d+: error", errors)


BOUNDS = "nvvm.maxnreg = 40 : i32, nvvm.minctasm = 3 : i32, nvvm.reqntid = array<i32: 32, 2>"


@pytest.mark.parametrize(
    "kernel",
    [
        f"llvm.func @k() attributes {{nvvm.kernel, {BOUNDS}}} {{ llvm.return }}",
        f"func.func @k() attributes {{gpu.kernel, {BOUNDS}}} {{ return }}",
        f"""gpu.module @m {{ gpu.func @k() kernel attributes {{{BOUNDS}, known_block_size = array<i32: 32, 2, 1>}} {{
            gpu.return }} }}""",
    ],
    ids=["llvm", "func", "gpu"],
)
def test_launch_bounds_reach_the_ptx(translate, assemble, kernel):
    status, ptx, errors = translate(kernel, "ptx")
    assert (status, errors, assemble(ptx)) == (0, "", ["k"])
    assert {".maxnreg 40", ".minnctapersm 3", ".reqntid 32, 2"} <= set(ptx.splitlines())


def test_attributes_of_arguments_are_those_of_mlir(translate, mlir_opt):
    text = """llvm.func @k(%a: !llvm.ptr {llvm.byval = !llvm.array<4 x i32>, llvm.align = 4, nvvm.grid_constant},
        %b: !llvm.ptr {llvm.noalias, llvm.dereferenceable = 8}, %c: i8 {llvm.signext}) attributes {nvvm.kernel} {
        llvm.return }"""

    def marks(source):
        return re.sub(r"%\w+", "", re.search(r"define .*\)", str(llvm.parse_assembly(source)))[0])

    assert marks(translate(text)[1]) == marks(tool("mlir-translate-22", text, "--mlir-to-llvmir"))


def test_the_generic_form_of_a_kernels_convention(translate, mlir_opt):
    text = tool(mlir_opt, "llvm.func ptx_kernelcc @k() { llvm.return }", "--mlir-print-op-generic")
    assert "define ptx_kernel void @k" in translate(text)[1]


@pytest.mark.parametrize(
    ("text", "severity", "name"),
    [
        ("llvm.func @f() attributes {nvvm.maxnreg = 16 : i32} { llvm.return }", "warning", "nvvm.maxnreg"),
        ('llvm.func @f() attributes {section = "s"} { llvm.return }', "warning", "section"),
        ("llvm.func @f(%a: i32 {my.note}) { llvm.return }", "warning", "my.note"),
        ("func.func @f(%n: index) { affine.for %i = 0 to %n { } {krnl.paralel} return }", "warning", "krnl.paralel"),
        ("llvm.func @f() attributes {nvvm.kernel, nvvm.maxnreg = 0 : i32} { llvm.return }", "error", "nvvm.maxnreg"),
        ("func.func @f() attributes {gpu.kernel, nvvm.cluster_max_blocks = 2} { return }", "error", "cluster"),
        ("llvm.func @f(%a: !llvm.ptr {llvm.sret = i32}) { llvm.return }", "error", "llvm.sret"),
        ("func.func @f(%a: i8 {llvm.signext}) { return }", "error", "llvm.signext"),
    ],
)
def test_no_attribute_is_ignored_in_silence(translate, text, severity, name):
    status, _, errors = translate(text)
    assert status == (severity == "error") and re.match(rf".*in.mlir:1:\d+: {severity}: .*{name}", errors)
