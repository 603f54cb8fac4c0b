"""Each op of the nvvm dialect becomes the intrinsic that MLIR makes of it, and PTX that ptxas accepts."""

import itertools
import re
import subprocess

import llvmlite.binding as llvm
import pytest
from mlir_oracle import optimized, tool

from loopweave._ir.dialects import nvvm
from loopweave._ir.text.parser import parse_module

HALVES, SHARED, GLOBAL = "vector<2xf16>", "!llvm.ptr<3>", "!llvm.ptr<1>"
VALUES = {
    "i32": "%i", "i64": "%l", "i1": "%t", "f32": "%x", "f64": "%d", HALVES: "%h", "vector<4xi8>": "%b",
    "vector<2xi16>": "%w", "!llvm.ptr": "%p", GLOBAL: "%g", SHARED: "%s",
}  # fmt: skip
ROWS_BY_COLUMNS = "layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>"


def bundle(kind, count):
    return kind if count == 1 else f"!llvm.struct<({', '.join([kind] * count)})>"


def values(kind, count):
    return ", ".join([VALUES[kind]] * count)


def mma(shape, counts, kinds, factors="", more="", layouts=ROWS_BY_COLUMNS, result=None):
    operands = " ".join(f"{name}[{values(kind, n)}]" for name, kind, n in zip("ABC", kinds, counts))
    named = [f"multiplicand{name}PtxType = #nvvm.mma_type<{kind}>" for name, kind in zip("AB", factors.split())]
    options = ", ".join(
        [layouts, "shape = #nvvm.shape<m = {}, n = {}, k = {}>".format(*shape), *named, *filter(None, [more])]
    )
    return f"nvvm.mma.sync {operands} {{{options}}} : ({', '.join(kinds)}) -> {result or bundle(kinds[2], counts[2])}"


def products():
    for first, second in itertools.product(("row", "col"), repeat=2):
        layouts = f"layoutA = #nvvm.mma_layout<{first}>, layoutB = #nvvm.mma_layout<{second}>"
        yield mma((8, 8, 4), (2, 2, 8), (HALVES, HALVES, "f32"), layouts=layouts)
        yield mma((8, 8, 4), (2, 2, 4), (HALVES,) * 3, layouts=layouts)
    yield mma((8, 8, 4), (2, 2, 4), (HALVES,) * 3, result=bundle("f32", 8))
    yield mma((8, 8, 4), (1, 1, 2), ("f64",) * 3)
    for n in (1, 2):
        yield mma((16, 8, 8 * n), (2 * n, n, 2), (HALVES,) * 3)
        yield mma((16, 8, 8 * n), (2 * n, n, 4), (HALVES, HALVES, "f32"))
        yield mma((16, 8, 8 * n), (2 * n, n, 4), ("i32", "i32", "f32"), "bf16 bf16")
        yield mma((16, 8, 4 * n), (2 * n, n, 4), ("i32", "i32", "f32"), "tf32 tf32")
    for rows, n in ((8, 1), (16, 1), (16, 2)):
        counts = (rows // 8 * n, n, rows // 4)
        for bits, a, b, how in itertools.product((8, 4), "su", "su", ("wrapped", "satfinite")):
            overflow = f"intOverflowBehavior = #nvvm.mma_int_overflow<{how}>"
            yield mma((rows, 8, 128 // bits * n), counts, ("i32",) * 3, f"{a}{bits} {b}{bits}", overflow)
        for how in ("xor", "and"):
            yield mma((rows, 8, 128 * n), counts, ("i32",) * 3, "b1 b1", f"b1Op = #nvvm.mma_b1op<{how}_popc>")


def fragments():
    for (m, n, k), factor, total, register, counts in [
        ((16, 16, 16), "f16", "f16", HALVES, (8, 8, 4)),
        ((32, 8, 16), "f16", "f32", HALVES, (8, 8, 8)),
        ((16, 16, 16), "u8", "s32", "i32", (2, 2, 8)),
        ((16, 16, 16), "s8", "s32", "i32", (2, 2, 8)),
        ((16, 16, 8), "tf32", "f32", "i32", (4, 4, 8)),
        ((8, 8, 4), "f64", "f64", "f64", (1, 1, 2)),
    ]:
        shape, sums = f"m = {m} : i32, n = {n} : i32, k = {k} : i32", {"f16": HALVES, "s32": "i32"}.get(total, total)
        kinds = [register] * (counts[0] + counts[1]) + [sums] * counts[2]
        parts = zip("abc", (factor, factor, total), (register, register, sums), counts, (SHARED, GLOBAL, "!llvm.ptr"))
        for role, element, kind, count, pointer in parts:
            options = f"{shape}, layout = #nvvm.mma_layout<col>, eltype = #nvvm.mma_type<{element}>"
            yield f"""nvvm.wmma.load {VALUES[pointer]}, %i {{{options}, frag = #nvvm.mma_frag<{role}>}}
                : ({pointer}) -> {bundle(kind, count)}"""
        yield f"nvvm.wmma.store %g, %i, {values(sums, count)} {{{options}}} : {GLOBAL}, {', '.join([sums] * count)}"
        elements = f"eltypeA = #nvvm.mma_type<{factor}>, eltypeB = #nvvm.mma_type<{total}>"
        yield f"""nvvm.wmma.mma {", ".join(map(VALUES.get, kinds))} {{{shape}, {ROWS_BY_COLUMNS}, {elements}}}
            : ({", ".join(kinds)}) -> {bundle(sums, count)}"""


def move(verb, count, layout, rows=8, columns=8, element="b16"):
    options = f"""layout = #nvvm.mma_layout<{layout}>, shape = #nvvm.ld_st_matrix_shape<m = {rows}, n = {columns}>,
        eltType = #nvvm.ld_st_matrix_elt_type<{element}>"""
    if verb == "st":
        return f"nvvm.stmatrix %s, {values('i32', count)} {{{options}}} : {SHARED}{', i32' * count}"
    return f"nvvm.ldmatrix %s {{num = {count} : i32, {options}}} : ({SHARED}) -> {bundle('i32', count * rows // 8)}"


def tf32(mode, more=""):
    return f"nvvm.convert.float.to.tf32 %x {{rnd = #nvvm.fp_rnd_mode<{mode}>{more}}}"


def registers(*, of_clusters):
    return [f"{name} : {kind}" for name, kind in nvvm.REGISTERS.items() if ("cluster" in name) == of_clusters]


SIGNS = list(itertools.product(("signed", "unsigned"), repeat=2))
NEAR = [("%s", SHARED), ("%p", "!llvm.ptr")]
SATURATED = ", sat = #nvvm.sat_mode<satfinite>"
# The oldest GPU that has the ops, if portable PTX can hold them.
GROUPS = {
    "registers": ("sm_80", [
        *registers(of_clusters=False),
        *(f"nvvm.read.ptx.sreg.tid.y range <i32, {ends}> : i32"
          for ends in ("0, 48", "0, 0", "4294967295, 4294967295")),
    ]),
    "warps": ("sm_80", [
        *(f"nvvm.shfl.sync {how} %i, {VALUES[kind]}, %i, %i {ending.format(kind)}"
          for how in ("bfly", "up", "down", "idx") for kind in ("i32", "f32")
          for ending in (": {0} -> {0}", "{{return_value_and_is_valid}} : {0} -> !llvm.struct<({0}, i1)>")),
        *(f"nvvm.vote.sync {how} %i, %t -> i1" for how in ("any", "all", "uni")),
        "nvvm.vote.sync ballot %i, %t -> i32",
        *(f"nvvm.match.sync {how} %i, {VALUES[kind]} : {kind} -> {result}" for kind in ("i32", "i64")
          for how, result in (("any", "i32"), ("all", "!llvm.struct<(i32, i1)>"))),
        *(f"nvvm.redux.sync {how} %i, %i : i32 -> i32"
          for how in ["add", "and", "or", "xor", "min", "max", "umin", "umax"]),
        "nvvm.barrier0", "nvvm.barrier", "nvvm.barrier id = %i", "nvvm.barrier id = %i number_of_threads = %size",
        "nvvm.barrier.arrive id = %i number_of_threads = %size",
        *(f"nvvm.barrier #nvvm.reduction<{how}> %i -> i32" for how in ("and", "or", "popc")),
        "nvvm.bar.warp.sync %i : i32", "nvvm.nanosleep %i", "nvvm.pmevent id = 15", "nvvm.pmevent mask = 9",
        "nvvm.rcp.approx.ftz.f %x : f32", tf32("rna"), tf32("rna", SATURATED),
        *(f"nvvm.dot.accumulate.4way %b <{a}>, %b <{b}>, %i : vector<4xi8>, vector<4xi8>" for a, b in SIGNS),
        *(f"nvvm.dot.accumulate.2way %w <{a}>, %b <{b}>, %i {{b_hi = {str(a == b).lower()}}}"
          " : vector<2xi16>, vector<4xi8>"
          for a, b in SIGNS),
        "nvvm.breakpoint", "nvvm.exit",
    ]),
    "copies": ("sm_80", [
        *(f"nvvm.cp.async.shared.global %s, %g, {how}{count} : {SHARED}, {GLOBAL}{kind}"
          for how in ("4, cache = ca", "8, cache = ca", "16, cache = ca", "16, cache = cg")
          for count, kind in (("", ""), (", %i", ", i32"))),
        "nvvm.cp.async.commit.group", "nvvm.cp.async.wait.group 2",
        *(f"nvvm.cp.async.mbarrier.arrive {p} {how} : {kind}" for p, kind in NEAR for how in ("", "{noinc = true}")),
        *(f"nvvm.mbarrier.init {p}, %i : {kind}, i32" for p, kind in NEAR),
        *(f"nvvm.mbarrier.arrive.nocomplete {p}, %i : {kind}, i32 -> i64" for p, kind in NEAR),
        *(f"nvvm.mbarrier.inval {p} : {kind}" for p, kind in NEAR),
        f"nvvm.mbarrier.arrive %s : {SHARED} -> i64",
        *(f"nvvm.memory.barrier #nvvm.mem_scope<{scope}>" for scope in ("cta", "gpu", "sys")),
        *(move("ld", count, layout) for count in (1, 2, 4) for layout in ("row", "col")),
    ]),
    # For sm_80, ptxas 12.9 crashes on a state that is a kernel's parameter.
    "waits": ("sm_90", [f"nvvm.mbarrier.test.wait %s, %l : {SHARED}, i64 -> i1"]),
    "mma": ("sm_80", list(products())),
    "wmma": ("sm_80", list(fragments())),
    "clusters": ("sm_90", [
        *registers(of_clusters=True),
        *(f"nvvm.cluster.{name} {how}" for name in ("arrive", "arrive.relaxed", "wait") for how in ("", "{aligned}")),
        "nvvm.elect.sync -> i1", "nvvm.elect.sync %i -> i1", "nvvm.fence.sc.cluster", "nvvm.fence.mbarrier.init",
        "nvvm.memory.barrier #nvvm.mem_scope<cluster>",
        "nvvm.griddepcontrol wait", "nvvm.griddepcontrol launch_dependents",
        "nvvm.cp.async.bulk.commit.group", "nvvm.cp.async.bulk.wait_group 1", "nvvm.cp.async.bulk.wait_group 0 {read}",
        f"nvvm.mapa %s, %i : {SHARED} -> !llvm.ptr<7>", "nvvm.mapa %p, %i : !llvm.ptr -> !llvm.ptr",
        "nvvm.fence.proxy.release #nvvm.mem_scope<gpu>", "nvvm.fence.proxy.acquire #nvvm.mem_scope<sys> %p, %size",
        tf32("rn"), tf32("rz", ", relu = true"),
        *(move("st", count, layout) for count in (1, 2, 4) for layout in ("row", "col")),
    ]),
    "bulk": ("sm_100", [
        f"nvvm.st.bulk %s, size = %l : {SHARED}", "nvvm.st.bulk %p, size = %l, init = 0 : !llvm.ptr",
        tf32("rn", f", relu = true{SATURATED}"),
    ]),
    "unportable": (None, [
        "nvvm.setmaxregister increase 40", "nvvm.setmaxregister decrease 32", "nvvm.wgmma.fence.aligned",
        "nvvm.wgmma.commit.group.sync.aligned", "nvvm.wgmma.wait.group.sync.aligned 1",
        "nvvm.redux.sync fmin %x, %i {abs = true} : f32 -> f32",
        "nvvm.redux.sync fmax %x, %i {nan = true} : f32 -> f32",
        move("st", 2, "col", 16, 8, "b8"), move("ld", 2, "col", 16, 16, "b8"),
        *(move("ld", 1, layout, rows, 16, element) for layout, rows in (("row", 8), ("col", 16))
          for element in ("b8x16.b6x16_p32", "b8x16.b4x16_p64")),
    ]),
}  # fmt: skip


def kernel(ops, attributes=""):
    """Each result is stored, so that LLVM has to find an instruction for it."""
    lines = ["%size = llvm.mlir.constant(128 : i32) : i32"]
    for number, op in enumerate(ops):
        found = re.search(r"-> (.*)$", op) or re.search(r"(?:sreg|rcp).* : (.*)$", op)
        kind = found[1] if found else "i32" if re.match(r"nvvm.(dot|convert)", op) else None
        lines.append(f"%r{number} = {op}  llvm.store volatile %r{number}, %g : {kind}, {GLOBAL}" if kind else op)
    parameters, body = ", ".join(f"{name}: {kind}" for kind, name in VALUES.items()), "\n".join(lines)
    return f"llvm.func @k({parameters}) attributes {{nvvm.kernel{attributes}}} {{ {body}\nllvm.return }}"


@pytest.fixture
def translate(cli, tmp_path):
    def run(text, to="nvvmir", gpu="sm_80"):
        (tmp_path / "in.mlir").write_text(text)
        return cli("translate", tmp_path / "in.mlir", f"--mlir-to-{to}", f"--gpu={gpu}")

    return run


@pytest.fixture
def assemble(translate, ptxas, tmp_path):
    def run(text, gpu):
        status, ptx, errors = translate(text, "ptx", gpu)
        assert (status, errors) == (0, "")
        (tmp_path / "k.ptx").write_text(ptx)
        subprocess.run([ptxas, f"-arch={gpu}", tmp_path / "k.ptx", "-o", tmp_path / "k.cubin"], check=True)
        return ptx

    return run


def instructions(source):
    """The body, with each value numbered by its first appearance."""
    module = llvm.parse_assembly(source)
    module.verify()
    function, names = str(module.get_function("k")), {}
    numbered = re.sub(r"%[\w.]+", lambda name: f"%{names.setdefault(name[0], len(names))}", function)
    return [re.sub(r", align \d+", "", line) for line in numbered.splitlines() if line.startswith("  ")]


def test_no_op_is_missed():
    used = {op.name for _, ops in GROUPS.values() for op in parse_module(kernel(ops), "k.mlir").walk()}
    assert {op.name for op in nvvm.NVVM.operations} <= used


@pytest.mark.parametrize("group", GROUPS)
def test_the_translation_is_that_of_mlir(translate, mlir_opt, group):
    # mlir-translate has no rule for this op, which MLIR lowers to inline PTX.
    text = kernel([op for op in GROUPS[group][1] if not op.startswith("nvvm.barrier.arrive")])
    status, source, errors = translate(text)
    assert (status, errors) == (0, "")
    assert instructions(source) == instructions(tool("mlir-translate-22", text, "--mlir-to-llvmir"))


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.sampled(1)
def test_both_forms_survive_a_trip_through_mlir(translate, mlir_opt, group):
    text = kernel(GROUPS[group][1])
    wanted = tool(mlir_opt, text)
    for form in (text, wanted, tool(mlir_opt, text, "--mlir-print-op-generic")):
        assert tool(mlir_opt, optimized(form)) == wanted
        assert translate(form) == translate(text)


@pytest.mark.parametrize("group", [name for name, (gpu, _) in GROUPS.items() if gpu])
@pytest.mark.sampled(2)
def test_ptxas_accepts_it(assemble, group):
    gpu, ops = GROUPS[group]
    assemble(kernel(ops), gpu)


@pytest.mark.parametrize(("group", "older"), [("clusters", "sm_89"), ("bulk", "sm_90"), ("unportable", "sm_120")])
@pytest.mark.sampled(1)
def test_a_gpu_that_lacks_an_op(translate, group, older):
    for op in GROUPS[group][1]:
        status, ptx, errors = translate(kernel([op]), "ptx", older)
        assert (status, ptx) == (1, "") and re.match(rf".*in.mlir:2:\d+: error: this '{op.split()[0]}' needs", errors)


@pytest.mark.parametrize(
    "bounds",
    [
        "nvvm.cluster_dim = array<i32: 2, 2, 1>",
        "nvvm.cluster_max_blocks = 4, nvvm.maxntid = array<i32: 64>, nvvm.minctasm = 2, nvvm.maxnreg = 48",
        "nvvm.blocksareclusters, nvvm.reqntid = array<i32: 32, 2, 1>, nvvm.cluster_dim = array<i32: 2, 1, 1>",
    ],
)
def test_the_bounds_of_clusters(translate, mlir_opt, ptxas, assemble, bounds):
    def marks(source):
        return set(re.findall(r'"nvvm\.\w+"(?:="[\d,]+")?', source))

    text = kernel([], f", {bounds}")
    assert marks(translate(text)[1]) == marks(tool("mlir-translate-22", text, "--mlir-to-llvmir"))
    assert "needs sm_90" in translate(text, "ptx")[2]
    if "blocksareclusters" not in bounds:  # That needs the ptxas of CUDA 13.
        assert "cluster" in assemble(text, "sm_90")


@pytest.mark.parametrize(
    "op",
    [
        mma((16, 8, 8), (4, 2, 2), (HALVES,) * 3),
        mma((16, 8, 32), (4, 2, 4), (HALVES, HALVES, "f32")),
        mma((16, 8, 8), (4, 2, 4), ("i32", "i32", "f32")),
        mma((16, 8, 16), (2, 1, 4), ("i32",) * 3, "s8 s4", "intOverflowBehavior = #nvvm.mma_int_overflow<wrapped>"),
        mma((16, 8, 8), (2, 1, 2), (HALVES,) * 3, layouts=ROWS_BY_COLUMNS.replace("col", "row")),
        move("ld", 3, "row"),
        f"nvvm.cp.async.shared.global %s, %g, 8, cache = cg : {SHARED}, {GLOBAL}",
        f"nvvm.cp.async.shared.global %g, %s, 4, cache = ca : {GLOBAL}, {SHARED}",
        "nvvm.barrier number_of_threads = %i",
        "nvvm.read.ptx.sreg.clock64 : i32",
        "nvvm.redux.sync add %x, %i : f32 -> f32",
        "nvvm.fence.proxy.acquire #nvvm.mem_scope<cta> %p, %i",
    ],
)
def test_an_op_that_has_no_instruction(translate, op):
    status, source, errors = translate(kernel([op]))
    assert (status, source) == (1, "") and re.match(r".*in.mlir:2:\d+: error", errors)
