"""The uniformity analysis, the checks that rest on it, and unmasked functions."""

import re
from pathlib import Path

import numpy as np
import pytest
from gpu_programs import CONSTANTS, compile_text, launch, program
from mlir_oracle import optimized, tool
from models import assert_close, normal

from loopweave import LoopweaveError
from loopweave._ir.diagnostics import IRError, collecting_remarks

INTS = "memref<?xi32>"
UNIFORM, PER_SUBGROUP, VARIES = "is uniform", "is uniform within a subgroup", "varies"
EXTERNAL = """func.func private @id() -> index
    func.func private @__builtin_spirv_OpSConvert_i64(index) -> index
    func.func private @constant() -> index { %c = arith.constant 1 : index  return %c : index }"""


def kernel(body, extra="", threads=(64, 2)):
    return program(f"%a: {INTS}", launch(body, threads=threads), f"{EXTERNAL}\n{extra}")


def verdict(text):
    with collecting_remarks() as remarks:
        optimized(text, "print-uniformity")
    (found,) = (remark.message for remark in remarks if remark.message.startswith("%r "))
    return found.removeprefix("%r ").partition(":")[0]


def equals_one(index):
    return f"%p = arith.cmpi eq, {index}, %c1 : index"


@pytest.mark.parametrize(
    ("body", "in_whole_rows", "otherwise"),
    [
        ("%r = arith.muli %bx, %sx : index", UNIFORM, UNIFORM),
        ("%r = arith.addi %ty, %tz : index", PER_SUBGROUP, VARIES),
        ("%r = arith.divui %tx, %c32 : index", PER_SUBGROUP, VARIES),
        ("%r = arith.divui %tx, %c16 : index", VARIES, VARIES),
        ("%t = arith.index_cast %tx : index to i32  %r = arith.divsi %t, %i32 : i32", PER_SUBGROUP, VARIES),
        ("%t = arith.subi %tx, %c32 : index  %r = arith.divsi %t, %c32 : index", VARIES, VARIES),
        ("%g = gpu.global_id x  %r = affine.apply affine_map<()[g] -> (g floordiv 64)>()[%g]", PER_SUBGROUP, VARIES),
        ("%r = arith.cmpi ult, %tx, %c32 : index", PER_SUBGROUP, VARIES),
        ("%r = arith.cmpi ule, %tx, %c32 : index", VARIES, VARIES),
        (
            "%t = arith.index_cast %tx : index to i32  %r, %ok = gpu.shuffle idx %t, %i3, %i32 : i32",
            PER_SUBGROUP,
            PER_SUBGROUP,
        ),
        ("%t = arith.index_cast %tx : index to i32  %r, %ok = gpu.shuffle idx %t, %t, %i32 : i32", VARIES, VARIES),
        (f"{equals_one('%tx')}  %r = nvvm.vote.sync any %i3, %p -> i1", PER_SUBGROUP, PER_SUBGROUP),
        (f"%r = memref.atomic_rmw addi %i1, %a[%c0] : (i32, {INTS}) -> i32", VARIES, VARIES),
        (
            f"{equals_one('%ty')}  %r = scf.if %p -> i32 {{ scf.yield %i1 : i32 }} else {{ scf.yield %i2 : i32 }}",
            PER_SUBGROUP,
            VARIES,
        ),
        ("scf.for %r = %c0 to %tx step %c1 { %u = arith.addi %r, %r : index }", UNIFORM, UNIFORM),
        ("%r = affine.for %k = 0 to %tx iter_args(%s = %c0) -> index { affine.yield %k : index }", VARIES, VARIES),
        ("%r = affine.for %k = 0 to %bx iter_args(%s = %c0) -> index { affine.yield %k : index }", UNIFORM, UNIFORM),
    ],
)
def test_verdicts(body, in_whole_rows, otherwise):
    assert (verdict(kernel(body)), verdict(kernel(body, threads=(48, 2)))) == (in_whole_rows, otherwise)


@pytest.mark.parametrize(("decider", "merged"), [("%bx", UNIFORM), ("%ty", PER_SUBGROUP), ("%tx", VARIES)])
def test_branches_between_blocks(decider, merged):
    diamond = f"""{equals_one(decider)} cf.cond_br %p, ^left, ^join(%c1 : index)
        ^left: cf.br ^join(%c2 : index)
        ^join(%x: index): %r = arith.addi %x, %x : index"""
    loop = f"""cf.br ^head(%c0 : index)
        ^head(%k: index): %inside = arith.addi %k, %c1 : index  %p = arith.cmpi slt, %inside, {decider} : index
        cf.cond_br %p, ^head(%inside : index), ^after
        ^after: %outside = arith.addi %inside, %c1 : index"""
    assert verdict(kernel(diamond)) == verdict(kernel(loop.replace("%outside", "%r"))) == merged
    assert verdict(kernel(loop.replace("%inside", "%r"))) == UNIFORM
    assert (
        verdict(
            kernel(
                f"{diamond.replace('%r', '%q')} cf.br ^end(%c3 : index) ^end(%r: index): %u = arith.addi %r, %r : index"
            )
        )
        == UNIFORM
    )


def unmasked(body, argument="%c1", extra="", attributes="unmasked"):
    """`@u` is called under a divergent branch, and branches on %v."""
    function = f"""func.func private @u(%m: {INTS}, %x: index) -> index attributes {{{attributes}}} {{ {CONSTANTS}
        %lane = gpu.lane_id  {body}  {equals_one("%v")}
        scf.if %p {{ memref.store %i1, %m[%lane] : {INTS} }}
        return %lane : index }}"""
    call = f"""{equals_one("%tx")}
        scf.if %p {{ %r = func.call @u(%a, {argument}) {{always_inline}} : ({INTS}, index) -> index }}"""
    return kernel(call, f"{function}\n{extra}")


def loaded(memref, kind, index):
    return f"%w = memref.load {memref}[{index}] : {kind}  %v = arith.index_cast %w : i32 to index"


CONVERTED = "%v = func.call @__builtin_spirv_OpSConvert_i64({}) : (index) -> index"
MERGED = """%q = arith.cmpi eq, {}, %c0 : index
    %v = scf.if %q -> index {{ scf.yield %c1 : index }} else {{ scf.yield %c2 : index }}"""
BRANCHING = (
    f"func.func private @g(%x: index) {{ %c1 = arith.constant 1 : index {equals_one('%x')} scf.if %p {{ }} return }}"
)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((loaded("%m", INTS, "%x"),), None),
        ((loaded("%m", INTS, "%lane"),), "Expression depends on lane_id."),
        (("%o = memref.alloca() : memref<2xi32> " + loaded("%o", "memref<2xi32>", "%c0"),), "private to a thread"),
        (
            ("%v = func.call @id() : () -> index",),
            "Expression depends on function result that isn't a known uniform function: 'id'.",
        ),
        (("%v = func.call @constant() : () -> index",), None),
        (
            ("%f = func.constant @constant : () -> index  %v = func.call_indirect %f() : () -> index",),
            "an indirect call",
        ),
        ((CONVERTED.format("%x"),), None),
        ((CONVERTED.format("%lane"),), "lane_id"),
        ((MERGED.format("%x"),), None),
        (("%v = arith.addi %x, %c1 : index", "%bx"), None),
        (("%v = arith.addi %x, %c1 : index", "%ty"), None),
        (("%v = arith.addi %x, %c1 : index", "%tx"), "thread_id x"),
        (("%v = arith.addi %c1, %c1 : index  func.call @g(%x) : (index) -> ()", "%bx", BRANCHING), None),
        (("%v = arith.addi %c1, %c1 : index  func.call @g(%lane) : (index) -> ()", "%bx", BRANCHING), "lane_id"),
        (("%v = gpu.thread_id x", "%c1", "", '"sycl-unmasked"'), "thread_id x"),
    ],
)
def test_control_flow_of_an_unmasked_function(arguments, reason):
    """Its result varies in each case, which is allowed."""
    if reason is None:
        assert "no_inline" in optimized(unmasked(*arguments), "transform-unmasked")
        return
    with pytest.raises(
        IRError, match=f"^Detected non-uniform control flow inside unmasked function 'u': '.*{re.escape(reason)}.*'$"
    ):
        optimized(unmasked(*arguments), "transform-unmasked")


@pytest.mark.parametrize(
    "producer",
    [
        MERGED.format("%tx").replace("%v", "%z"),
        "%z = scf.for %k = %c0 to %tx step %c1 iter_args(%s = %c0) -> index { scf.yield %k : index }",
    ],
)
def test_an_argument_that_divergence_made(producer):
    text = unmasked("%v = arith.addi %x, %c1 : index", "%z").replace(
        equals_one("%tx"), f"{producer} {equals_one('%tx')}"
    )
    with pytest.raises(IRError, match="non-uniform control flow") as caught:
        optimized(text, "transform-unmasked")
    notes = [note.message for note in caught.value.diagnostic.notes]
    assert any("merged after" in note or "out of a loop" in note for note in notes) and "thread_id x" in notes[-1]


def test_one_varying_call_among_uniform_ones_is_found():
    text = unmasked("%v = arith.addi %x, %c1 : index")
    extra = f"%s = func.call @u(%a, %tx) : ({INTS}, index) -> index gpu.terminator"
    with pytest.raises(IRError, match="thread_id x"):
        optimized(text.replace("gpu.terminator", extra), "transform-unmasked")


@pytest.mark.parametrize("flag", ["transform-unmasked", "inline-unmasked"])
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"%v = func.call @u(%m, %x) : ({INTS}, index) -> index", "the unmasked function 'u' cannot be recursive"),
        (
            f"%v = arith.addi %x, %x : index  %f = func.constant @u : ({INTS}, index) -> index",
            "address .* cannot be taken",
        ),
    ],
)
def test_what_cannot_be_inlined(body, message, flag):
    with pytest.raises(IRError, match=message):
        optimized(unmasked(body), flag)


def test_attributes_are_swapped_and_then_calls_inlined(mlir_opt):
    inner = "func.func private @inner() attributes {unmasked} { cf.br ^b ^b: return }"
    text = unmasked(
        "%v = arith.addi %x, %x : index  func.call @inner() : () -> ()", "%c1", inner, "unmasked, always_inline"
    )
    checked = optimized(text, "transform-unmasked")
    assert "always_inline" not in checked and checked.count("no_inline") == 4
    inlined = tool(mlir_opt, optimized(checked, "inline-unmasked"), "--allow-unregistered-dialect")
    assert re.findall(r"simt\.unmasked_(\w+)", inlined) == ["begin", "begin", "end", "end"]
    assert "simt.has_unmasked_regions" in inlined and "@u" not in inlined and "@inner" not in inlined
    assert "simt." not in optimized(kernel(""), "transform-unmasked", "inline-unmasked")


@pytest.mark.parametrize("between", ["", "simt.unmasked_begin simt.unmasked_end"])
def test_nothing_moves_across_a_marker(between):
    text = f"""func.func @f(%a: memref<8xi32>, %b: memref<8xi32>, %x: i32) -> i32 {{
        %t = memref.alloca() : memref<i32>  affine.store %x, %t[] : memref<i32>
        affine.for %i = 0 to 8 {{ affine.store %x, %a[%i] : memref<8xi32> }}
        {between}
        affine.for %i = 0 to 8 {{ %v = affine.load %a[%i] : memref<8xi32>  affine.store %v, %b[%i] : memref<8xi32> }}
        %y = affine.load %t[] : memref<i32>  return %y : i32 }}"""
    result = optimized(text, "affine-loop-fusion")
    assert (result.count("affine.for"), result.count("affine.load")) == ((2, 2) if between else (1, 0))


@pytest.mark.parametrize("target", ["cuda", "simt"])
@pytest.mark.parametrize(
    ("op", "decider", "scope"),
    [
        ("gpu.barrier", "%bx", None),
        ("gpu.barrier", "%ty", "block"),
        ("func.call @wait() : () -> ()", "%tx", "block"),
        ("%s, %ok = gpu.shuffle up %i1, %i1, %i32 : i32", "%ty", None),
        ("%s, %ok = gpu.shuffle up %i1, %i1, %i32 : i32", "%tx", "subgroup"),
    ],
)
def test_divergent_barriers_and_shuffles(tmp_path, cuda, target, op, decider, scope):
    text = kernel(f"{equals_one(decider)}\nscf.if %p {{\n{op} }}", "func.func private @wait() { gpu.barrier  return }")
    if scope is None:
        assert compile_text(tmp_path, text, target).run([[5]])[0].tolist() == [5]
        return
    with pytest.raises(LoopweaveError, match=f"error: .* varies within the {scope}") as caught:
        compile_text(tmp_path, text, target)
    notes = re.findall(r"k.mlir:\d+:\d+: note: (.*)", str(caught.value))
    assert re.search(rf"'scf.if'.*'arith.cmpi'.*thread_id {decider[-1]}\.$", " ".join(notes))


@pytest.mark.parametrize(("limit", "attribute", "ones"), [(5, "unmasked", 32), (5, "no_inline", 5), (0, "unmasked", 0)])
def test_the_corpus_kernel(tmp_path, corpus, limit, attribute, ones):
    text = (corpus / "kernels/unmasked.mlir").read_text().replace("{unmasked}", f"{{{attribute}}}")
    assert compile_text(tmp_path, text, "simt").run([[limit]])[0].tolist() == [1] * ones + [0] * (32 - ones)


MARK = f"""func.func private @mark(%m: {INTS}, %t: index) -> i32 attributes {{unmasked}} {{
    %one = arith.constant 1 : i32  %count = gpu.subgroup_reduce add %one : (i32) -> i32
    memref.store %count, %m[%t] : {INTS}  return %count : i32 }}"""


def test_whole_subgroups_run_but_not_lanes_beyond_the_block(tmp_path):
    body = f"""%x = memref.load %a[%tx] : {INTS}  %p = arith.cmpi slt, %x, %i0 : i32
        scf.if %p {{ %r = func.call @mark(%a, %tx) : ({INTS}, index) -> i32
          %s = arith.addi %r, %i1 : i32  memref.store %s, %a[%tx] : {INTS} }}"""
    x = np.zeros(70, np.int32)
    x[[3, 69]] = -1
    expected = [32] * 3 + [33] + [32] * 28 + [0] * 32 + [6] * 5 + [7]
    assert compile_text(tmp_path, kernel(body, MARK, (70,)), "simt").run([x])[0].tolist() == expected


FLAGGED = f"""func.func private @flagged(%m: {INTS}, %i: index) attributes {{unmasked}} {{
    %x = memref.load %m[%i] : {INTS}  %one = arith.constant 1 : i32  %p = arith.cmpi eq, %x, %one : i32
    scf.if %p {{ %old = memref.atomic_rmw maxs %one, %m[%i] : (i32, {INTS}) -> i32 }}  return }}"""


def with_a_copy(body):
    """The host allocates `%m`."""
    copy = f"%m = memref.alloc(%n) : {INTS}  memref.copy %a, %m : {INTS} to {INTS}"
    return program(f"%a: {INTS}", f"{copy} {body} memref.copy %m, %a : {INTS} to {INTS}", FLAGGED)


@pytest.mark.parametrize("target", ["cuda", "simt"])
def test_what_the_host_allocated_is_not_private(tmp_path, cuda, target):
    call = f"func.call @flagged(%m, INDEX) : ({INTS}, index) -> ()"
    model = compile_text(tmp_path, with_a_copy(launch(call.replace("INDEX", "%bx"), blocks=(3,))), target)
    assert model.run([[0, 1, 2]])[0].tolist() == [0, 1, 2]
    with pytest.raises(LoopweaveError, match=r"non-uniform control flow.*thread_id x"):
        compile_text(tmp_path, with_a_copy(launch(call.replace("INDEX", "%tx"))), target)


def test_a_loop_that_becomes_threads_makes_its_index_vary(tmp_path):
    loop = f"affine.for %i = 0 to %n {{ func.call @flagged(%a, %i) : ({INTS}, index) -> () }} {{krnl.parallel}}"
    with pytest.raises(LoopweaveError, match=r"non-uniform control flow.*thread_id x"):
        compile_text(tmp_path, program(f"%a: {INTS}", loop, FLAGGED), "simt")


def test_cuda_takes_an_unmasked_call_only_where_flow_is_uniform(tmp_path, cuda):
    body = f"""%p = arith.cmpi ult, %tx, LIMIT : index
        scf.if %p {{ %r = func.call @mark(%a, %tx) : ({INTS}, index) -> i32 }}"""
    model = compile_text(tmp_path, kernel(body.replace("LIMIT", "%c32"), MARK, (64,)), "cuda")
    assert model.run([[0] * 64])[0].tolist() == [32] * 32 + [0] * 32
    with pytest.raises(LoopweaveError, match="cannot lift the mask"):
        compile_text(tmp_path, kernel(body.replace("LIMIT", "%c16"), MARK, (64,)), "cuda")


@pytest.mark.parametrize("target", ["cuda", "simt"])
def test_the_kernels_in_the_manual(tmp_path, cuda, target):
    page = (Path(__file__).parents[2] / "docs/gpu-kernels.md").read_text()
    reduction, product, rows = re.findall(r"```mlir\n(.*?)```", page, re.S)
    x, a, b, damaged = normal(3, 1024), normal(48, 48), normal(48, 48, seed=1), normal(4, 32)
    assert_close(compile_text(tmp_path, reduction, target).run([x]), [x.sum(1)])
    assert_close(compile_text(tmp_path, product, target).run([a, b]), [a @ b])
    if target == "simt":
        damaged[2, 7] = np.nan
        assert_close(
            compile_text(tmp_path, rows, target).run([damaged]),
            [np.nan_to_num(damaged) * np.float32([[1], [1], [0], [1]])],
        )
