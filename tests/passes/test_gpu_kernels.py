"""Hand-written kernels on the GPU targets."""

from pathlib import Path

import numpy as np
import pytest
from gpu_programs import compile_text, launch, program
from models import assert_close, compiled, normal

from loopweave import LoopweaveError

INTS, FLOATS = "memref<?xi32>", "memref<?xf32>"
SHARED = "memref<64xi32, #gpu.address_space<workgroup>>"
THREAD = "%t = affine.apply affine_map<()[x, y, z, a, b] -> (x + a * (y + b * z))>()[%tx, %ty, %tz, %sx, %sy]"


@pytest.fixture(params=["cuda", "simt"])
def target(request):
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.fixture
def kernel(tmp_path, target):
    return lambda *parts: compile_text(tmp_path, program(*parts), target)


def update(expression, kind="i32", **geometry):
    """Thread t replaces its element %x with %y."""
    memref = f"memref<?x{kind}>"
    body = f"{THREAD} %x = memref.load %a[%t] : {memref} {expression} memref.store %y, %a[%t] : {memref}"
    return f"%a: {memref}", launch(body, **geometry)


def test_ids_in_three_dimensions(kernel):
    ids = ["%bz", "%by", "%bx", "%tz", "%ty", "%tx", "%lane", "%group", "%groups", "%size", "%global", "%gy", "%sz"]
    table = f"memref<?x3x2x2x5x7x{len(ids)}xindex>"
    body = """%lane = gpu.lane_id  %group = gpu.subgroup_id : index  %groups = gpu.num_subgroups : index
        %size = gpu.subgroup_size : index  %global = gpu.global_id y"""
    for n, name in enumerate(ids):
        body += f"\n%k{n} = arith.constant {n} : index memref.store {name}, %a[{', '.join(ids[:6])}, %k{n}] : {table}"
    shape = (2, 3, 2, 2, 5, 7)
    (found,) = kernel(f"%a: {table}", launch(body, (2, 3, "%n"), (7, 5, 2))).run([np.zeros((*shape, len(ids)), int)])
    *blocks, z, y, x = np.indices(shape)
    thread = x + 7 * (y + 5 * z)
    expected = [*blocks, z, y, x, thread % 32, thread // 32, 3, 32, blocks[1] * 5 + y, 3, 2]
    assert (found == np.stack(np.broadcast_arrays(*expected), -1)).all()


@pytest.mark.parametrize(("kind", "dtype"), [("i8", np.int8), ("i64", np.int64), ("f16", np.half), ("f64", np.double)])
@pytest.mark.parametrize(("mode", "width"), [("xor", 32), ("up", 32), ("down", 16), ("idx", 4)])
def test_shuffles(kernel, kind, dtype, mode, width):
    shuffle = f"""%s, %ok = gpu.shuffle {mode} %x, %i3, %i{width} : {kind}
        %none = arith.constant {"0.0" if kind[0] == "f" else 0} : {kind}  %y = arith.select %ok, %s, %none : {kind}"""
    x, lane = (normal(2, 32) * (2**50 if kind == "i64" else 30)).astype(dtype), np.arange(32)
    source = {"xor": lane ^ 3, "up": lane - 3, "down": lane + 3, "idx": 0 * lane + 3}[mode]
    expected = np.where((source >= 0) & (source < width), x[:, source % 32], 0)
    (found,) = kernel(*update(shuffle, kind, threads=(64,))).run([x.ravel()])
    assert found.tolist() == expected.ravel().tolist()


@pytest.mark.parametrize("threads", [(64,), (45,), (5, 3, 7), ("%n",)], ids=str)
@pytest.mark.sampled(4)
def test_reductions_and_broadcasts(kernel, threads):
    count = 77 if threads == ("%n",) else np.prod(threads)
    x = (normal(count) * 100).astype(np.int32)
    groups = [x[start : start + 32] for start in range(0, count, 32)]
    by_region = "gpu.all_reduce %x { ^bb(%p: i32, %q: i32): %r = arith.xori %p, %q : i32 gpu.yield %r : i32 }"
    for expression, expected in {
        "gpu.subgroup_reduce add %x : (i32) -> i32": [np.full(len(g), g.sum()) for g in groups],
        "gpu.all_reduce minsi %x {} : (i32) -> i32": [np.full(count, x.min())],
        f"{by_region} : (i32) -> i32": [np.full(count, np.bitwise_xor.reduce(x))],
        "gpu.subgroup_broadcast %x, specific_lane %i2 : i32": [np.full(len(g), g[2]) for g in groups],
    }.items():
        (found,) = kernel(*update(f"%y = {expression}", threads=threads)).run([x])
        assert found.tolist() == np.concatenate(expected).tolist()


def test_reduction_in_clusters(kernel):
    x = np.arange(32, dtype=np.int32) ** 2
    (found,) = kernel(*update("%y = gpu.subgroup_reduce add %x cluster(size = 4, stride = 2) : (i32) -> i32")).run([x])
    assert (found.reshape(4, 4, 2) == x.reshape(4, 4, 2).sum(1, keepdims=True)).all()


@pytest.mark.parametrize(
    ("vote", "expected"), [("ballot", [0b110, 0xFF, 0]), ("any", [1, 1, 0]), ("all", [0, 1, 0]), ("uni", [0, 1, 1])]
)
def test_votes(kernel, vote, expected):
    body = f"""%p = arith.cmpi ne, %x, %i0 : i32  %all = arith.constant -1 : i32
        %{"y" if vote == "ballot" else "v"} = nvvm.vote.sync {vote} %all, %p -> {"i32" if vote == "ballot" else "i1"}"""
    model = kernel(*update(body + " %y = arith.extui %v : i1 to i32" * (vote != "ballot"), threads=(8,)))
    assert [set(model.run([x])[0]) for x in ([0, 1, 1, 0, 0, 0, 0, 0], [1] * 8, [0] * 8)] == [{n} for n in expected]


@pytest.mark.parametrize(
    ("kind", "oracle"),
    [("addi", np.add), ("muli", np.multiply), ("maxs", np.maximum), ("xori", np.bitwise_xor), ("addf", np.add),
     ("mulf", np.multiply), ("minimumf", np.minimum)],
)  # fmt: skip
def test_atomics(kernel, kind, oracle):
    element, dtype = ("f32", np.float32) if kind.endswith("f") else ("i32", np.int32)
    body = f"""%g = gpu.global_id x  %x = memref.load %a[%g] : memref<?x{element}>  %bin = arith.remui %g, %c3 : index
        %old = memref.atomic_rmw {kind} %x, %bins[%bin] : ({element}, memref<3x{element}>) -> {element}"""
    model = kernel(f"%a: memref<?x{element}>, %bins: memref<3x{element}>", launch(body, (3,), (40,)))
    x, expected = np.random.default_rng(0).choice([-1, 1, 2], 120).astype(dtype), np.ones(3, dtype)
    oracle.at(expected, np.arange(120) % 3, x)
    assert model.run([x, np.ones(3, dtype)])[1].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("memory", "declaration"),
    [
        (f"workgroup(%w : {SHARED})", ""),
        ("dynamic_shared_memory_size %bytes", f"""%raw = gpu.dynamic_shared_memory : BYTES
            %w = memref.view %raw[%c4][] : BYTES to {SHARED}""".replace("BYTES", SHARED.replace("64xi32", "?xi8"))),
    ],
)  # fmt: skip
def test_passes_respect_barriers(kernel, memory, declaration):
    """Forwarding the store, or fusing the loops, would be right for one thread alone."""
    body = f"""{declaration}  %x = memref.load %a[%tx] : {INTS}
        memref.store %i0, %w[%tx] : {SHARED}  gpu.barrier
        affine.for %k = 0 to 2 {{ affine.store %x, %w[63 - symbol(%tx)] : {SHARED} }}
        func.call @wait() : () -> ()
        affine.for %k = 0 to 2 {{ %v = memref.load %w[%tx] : {SHARED}  memref.store %v, %a[%tx] : {INTS} }}
        gpu.barrier  memref.store %i1, %w[%tx] : {SHARED}"""
    host = "%bytes = arith.constant 260 : i32" + launch(body, threads=(64,), memory=memory)
    model = kernel(f"%a: {INTS}", host, "func.func private @wait() { gpu.barrier  return }")
    assert model.run([np.arange(64)])[0].tolist() == list(range(63, -1, -1))


def test_private_memory_callees_and_constants(kernel):
    extra = """memref.global "private" constant @steps : memref<2xi32> = dense<[10, 100]>
        func.func private @"step of"(%k: index) -> i32 {
          %s = memref.get_global @steps : memref<2xi32>  %v = memref.load %s[%k] : memref<2xi32>  return %v : i32 }"""
    own = "memref<2xi32, #gpu.address_space<private>>"
    body = f"""%odd = arith.remui %tx, %c2 : index  %even = arith.subi %c1, %odd : index
        %s = func.call @"step of"(%odd) : (index) -> i32  %x = memref.load %a[%tx] : {INTS}
        %h = memref.load %steps[%c0] : memref<2xi32>
        memref.store %s, %p[%odd] : {own}  memref.store %x, %p[%even] : {own}
        %first = memref.load %p[%c0] : {own}  %y = arith.addi %first, %h : i32  memref.store %y, %a[%tx] : {INTS}"""
    host = "%steps = memref.get_global @steps : memref<2xi32>" + launch(
        body, threads=(4,), memory=f"private(%p : {own})"
    )
    assert kernel(f"%a: {INTS}", host, extra).run([[1, 2, 3, 4]])[0].tolist() == [20, 12, 20, 14]


def test_the_host_works_between_launches(kernel):
    double = update("%y = arith.addi %x, %x : i32", threads=("%n",))[1]
    body = f"""scf.for %turn = %c0 to %c3 step %c1 {{ {double}
        %first = memref.load %a[%c0] : {INTS}  memref.store %first, %a[%c1] : {INTS} }}"""
    x = np.int32([1, 5, 7])
    assert kernel(f"%a: {INTS}", body).run([x])[0].tolist() == [8, 8, 56] and x.tolist() == [1, 5, 7]


def test_parallel_loops_become_kernels(target):
    model = compiled(Path(__file__).parents[2] / "examples/matmul.mlir", target=target)
    for rows, depth, columns in [(1, 1, 1), (17, 33, 129), (0, 4, 5)]:
        a, b = normal(rows, depth), normal(depth, columns, seed=1)
        assert_close(model.run([a, b]), [(a.astype(np.float64) @ b).astype(np.float32)])


def test_a_fault_in_a_thread_fails_only_its_run(kernel):
    model = kernel(*update("%y = arith.divsi %i16, %x : i32  gpu.barrier", threads=(40,)))
    for x, message in (
        ([2] * 39, r"k.mlir:\d+:\d+: a subscript is out of range"),
        ([2] * 39 + [0], "division by zero"),
    ):
        with pytest.raises(LoopweaveError, match=message):
            model.run([x])
        assert model.run([[2] * 40])[0].tolist() == [8] * 40


@pytest.mark.parametrize(
    ("geometry", "size"),
    [({"threads": ("%n",)}, 1025), ({"threads": (32, "%n")}, 33), ({"threads": (1, 1, "%n")}, 65),
     ({"threads": ("%n",)}, 0), ({"blocks": (1, "%n")}, 65536)],
)  # fmt: skip
def test_a_launch_past_the_limits(kernel, geometry, size):
    model = kernel(f"%a: {INTS}", launch(f"memref.store %i1, %a[%c0] : {INTS}", **geometry))
    with pytest.raises(LoopweaveError, match=r"the launch .* past the .*limits"):
        model.run([np.zeros(size, np.int32)])
    assert model.run([[0]])[0].tolist() == [1]


def test_too_much_workgroup_memory(tmp_path, cuda):
    static = program(f"%a: {INTS}", launch(f"memref.store %i1, %w[%tx] : {SHARED}", memory=f"workgroup(%w : {SHARED})"))
    with pytest.raises(LoopweaveError, match="80000 bytes of static workgroup memory, and a GPU allows 49152"):
        compile_text(tmp_path, static.replace("<64x", "<20000x"), "cuda")
    dynamic = "%bytes = arith.constant 900000 : i32" + launch("", memory="dynamic_shared_memory_size %bytes")
    with pytest.raises(LoopweaveError, match="asks for 900000 bytes of workgroup memory"):
        compile_text(tmp_path, program(f"%a: {INTS}", dynamic), "cuda").run([[1]])


@pytest.mark.parametrize(
    ("body", "extra", "message"),
    [
        (launch(f"%m = memref.alloc(%tx) : {INTS} func.call @g(%m) : ({INTS}) -> ()"),
         f"func.func @g(%m: {INTS}) {{ memref.copy %m, %m : {INTS} to {INTS} return }}", "a thread can allocate only"),
        (launch("func.call @g() : () -> ()"), "func.func private @g()", "is called, but has no body"),
        (launch("func.call @g() : () -> ()"), "func.func @g() { func.call @g() : () -> () return }", "recursion"),
        (launch("func.call @g() : () -> ()"), f"func.func @g() {{ %true = arith.constant true {launch('')} return }}",
         "a kernel cannot launch another"),
        (launch("") + f"%t = gpu.thread_id x  memref.store %i1, %a[%t] : {INTS}", "", "'gpu.thread_id'"),
    ],
)  # fmt: skip
def test_refusals(kernel, body, extra, message):
    with pytest.raises(LoopweaveError, match=rf"k.mlir:\d+:\d+: error: .*{message}"):
        kernel(f"%a: {INTS}", body, extra)


def test_nothing_falls_back_to_the_cpu(tmp_path, cuda):
    with pytest.raises(LoopweaveError, match="nothing here would run on the GPU"):
        compile_text(tmp_path, program(f"%a: {INTS}", f"memref.store %i1, %a[%c0] : {INTS}"), "cuda")
    with pytest.raises(LoopweaveError, match="needs the target"):
        compile_text(tmp_path, program(*update("%y = arith.addi %x, %x : i32")), "cpu")
