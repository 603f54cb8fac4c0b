"""A Jacobi stencil and a blur, in each of the ways in which people write loops in MLIR."""

import re

import numpy as np
import pytest
from models import assert_close, normal

import loopweave
from loopweave import LoopweaveError

M = "memref<?x?xf32>"
SPELLINGS = ["krnl", "krnl.parallel", "affine.for", "affine.parallel", "scf.for", "scf.parallel", "scf.forall"]


def sweep(spelling, source, target, start, margins, taps):
    """`target[i, j]` is the mean of `source` at the offsets `taps`, for i and j from `start` to the margins."""
    lines = []
    for n, (down, right) in enumerate(taps):
        if spelling.startswith("scf"):
            lines += [
                f"%di{n} = arith.constant {down} : index  %i{n} = arith.addi %i, %di{n} : index",
                f"%dj{n} = arith.constant {right} : index  %j{n} = arith.addi %j, %dj{n} : index",
                f"%v{n} = memref.load {source}[%i{n}, %j{n}] : {M}",
            ]
        else:
            subscripts = f"%i + {down}, %j + {right}".replace("+ -", "- ").replace(" + 0", "")
            lines.append(f"%v{n} = {spelling.split('.')[0]}.load {source}[{subscripts}] : {M}")
        lines.append(f"%s{n} = arith.addf {f'%s{n - 1}' if n else '%zero'}, %v{n} : f32")
    dialect = spelling.split(".")[0].replace("scf", "memref")
    lines += [
        f"%weight = arith.constant {1 / len(taps)} : f32  %mean = arith.mulf %s{len(taps) - 1}, %weight : f32",
        f"{dialect}.store %mean, {target}[%i, %j] : {M}",
    ]
    body, (below, beside), first = "\n".join(lines), margins, f"%c{start}"
    loops = f"%{target[1:]}_rows, %{target[1:]}_columns"
    rows, columns = loops.split(", ")
    ranges = f"{rows} -> %i = {start} to %h - {below}, {columns} -> %j = {start} to %w - {beside}"
    iterate, corner = f"krnl.iterate({loops}) with ({ranges})", f"(%h{below}, %w{beside})"
    return {
        "krnl": f"{loops} = krnl.define_loops 2  {iterate} {{ {body} }}",
        "krnl.parallel": f"{loops} = krnl.define_loops 2  krnl.parallel({rows}) : !krnl.loop  {iterate} {{ {body} }}",
        "affine.for": f"affine.for %i = {start} to affine_map<()[n] -> (n - {below})>()[%h] {{"
        f" affine.for %j = {start} to %w{beside} {{ {body} }} }}",
        "affine.parallel": f"affine.parallel (%i, %j) = ({start}, {start}) to (symbol(%h) - {below}, %w - {beside})"
        f" {{ {body} }}",
        "scf.for": f"scf.for %i = {first} to %h{below} step %c1 {{"
        f" scf.for %j = {first} to %w{beside} step %c1 {{ {body} }} }}",
        "scf.parallel": f"scf.parallel (%i, %j) = ({first}, {first}) to {corner} step (%c1, %c1) {{ {body} }}",
        "scf.forall": f"scf.forall (%i, %j) = ({start}, {start}) to {corner} step (1, 1) {{ {body} }}",
    }[spelling]


def write(tmp_path, body, results=(M,)):
    ends = " ".join(f"%{size}{n} = arith.subi %{size}, %c{n} : index" for size in "hw" for n in range(3))
    (tmp_path / "k.mlir").write_text(f"""func.func @f(%a: {M}, %count: memref<index>) -> ({", ".join(results)}) {{
      %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c2 = arith.constant 2 : index
      %zero = arith.constant 0.0 : f32  %steps = memref.load %count[] : memref<index>
      %h = memref.dim %a, %c0 : {M}  %w = memref.dim %a, %c1 : {M}  {ends}
      {body}
    }}
    "krnl.entry_point"() {{func = @f, numInputs = 2 : i32, numOutputs = {len(results)} : i32}} : () -> ()""")
    return tmp_path / "k.mlir"


def jacobi(spelling, ending=f"return %last#0 : {M}"):
    step = sweep(spelling, "%old", "%new", 1, (1, 1), [(-1, 0), (1, 0), (0, -1), (0, 1)])
    loop = "affine.for %t = 0 to %steps" if "affine" in spelling else "scf.for %t = %c0 to %steps step %c1"
    return f"""%b = memref.alloc(%h, %w) : {M}  memref.copy %a, %b : {M} to {M}
      %last:2 = {loop} iter_args(%old = %a, %new = %b) -> ({M}, {M}) {{
        {step}  {loop.split(".")[0]}.yield %new, %old : {M}, {M}
      }}
      {ending}"""


def relaxed(a, steps):
    a = a.copy()
    for _ in range(steps):
        a[1:-1, 1:-1] = (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]) / 4
    return a


def check_jacobi(path, **options):
    model = loopweave.compile(path, threads=2, **options)
    for shape, steps in [((9, 37), 0), ((9, 37), 1), ((70, 90), 6), ((300, 200), 41), ((2, 5), 3), ((5, 5), -3)]:
        assert_close(model.run([normal(*shape), np.array(steps)]), [relaxed(normal(*shape), steps)])


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.sampled(1)
def test_jacobi(tmp_path, spelling):
    check_jacobi(write(tmp_path, jacobi(spelling)))


@pytest.mark.long
def test_jacobi_whose_result_is_copied(tmp_path, target):
    ending = f"%y = memref.alloc(%h, %w) : {M}  memref.copy %last#0, %y : {M} to {M}  return %y : {M}"
    check_jacobi(write(tmp_path, jacobi("scf.parallel", ending)), target=target)


@pytest.mark.long
def test_jacobi_whose_result_is_returned(tmp_path, target):
    check_jacobi(write(tmp_path, jacobi("affine.parallel")), target=target)


@pytest.mark.long
def test_jacobi_with_a_new_grid_for_each_step(tmp_path):
    step = sweep("scf.for", "%old", "%new", 1, (1, 1), [(-1, 0), (1, 0), (0, -1), (0, 1)])
    body = f"""%last = scf.for %t = %c0 to %steps step %c1 iter_args(%old = %a) -> {M} {{
        %new = memref.alloc(%h, %w) : {M}  memref.copy %old, %new : {M} to {M}  {step}  scf.yield %new : {M}
      }}
      return %last : {M}"""
    check_jacobi(write(tmp_path, body))


def test_three_buffers_and_a_number_go_round(tmp_path):
    body = f"""%b = memref.alloc(%h, %w) : {M}  %c = memref.alloc(%h, %w) : {M}
      memref.copy %a, %b : {M} to {M}  memref.copy %a, %c : {M} to {M}
      %r:4 = scf.for %t = %c1 to %steps step %c2 iter_args(%p = %a, %sum = %zero, %q = %b, %s = %c)
          -> ({M}, f32, {M}, {M}) {{
        %u = memref.load %p[%c0, %c0] : {M}  %v = memref.load %q[%c0, %c0] : {M}
        %k = arith.index_cast %t : index to i32  %time = arith.sitofp %k : i32 to f32
        %both = arith.addf %u, %v : f32  %next = arith.addf %both, %time : f32  %total = arith.addf %sum, %u : f32
        memref.store %next, %s[%c0, %c0] : {M}
        scf.yield %q, %total, %s, %p : {M}, f32, {M}, {M}
      }}
      memref.store %r#1, %r#2[%c0, %c1] : {M}
      return %r#0, %r#2 : {M}, {M}"""
    model = loopweave.compile(write(tmp_path, body, (M, M)))
    for steps in range(-3, 15):
        (p, q, s), total = np.ones((3, 1, 2), np.float32), 0
        for t in range(1, steps, 2):
            s[0, 0], total = p[0, 0] + q[0, 0] + t, total + p[0, 0]
            p, q, s = q, s, p
        q[0, 1] = total
        assert_close(model.run([np.ones((1, 2), np.float32), np.array(steps)]), [p, q])


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.sampled(1)
def test_a_blur_is_fused(tmp_path, cli, spelling):
    body = f"""%rows = memref.alloc(%h, %w2) : {M}  %out = memref.alloc(%h2, %w2) : {M}
      {sweep(spelling, "%a", "%rows", 0, (0, 2), [(0, 0), (0, 1), (0, 2)])}
      {sweep(spelling, "%rows", "%out", 0, (2, 2), [(0, 0), (1, 0), (2, 0)])}
      memref.dealloc %rows : {M}
      return %out : {M}"""
    model = loopweave.compile(path := write(tmp_path, body), threads=2)
    for a in (normal(3, 3), normal(2, 9), normal(131, 77)):
        rows = (a[:, :-2] + a[:, 1:-1] + a[:, 2:]) / 3
        assert_close(model.run([a, np.array(0)]), [(rows[:-2] + rows[1:-1] + rows[2:]) / 3])
    if spelling != "krnl.parallel":
        text = cli("compile", path, "--emit", "affine")[1].partition('" entry"')[0]
        assert len(re.findall(r"memref.alloc\(.*memref<\?x\?xf32>", text)) == 1


def test_a_subscript_of_krnl_may_multiply_indices(tmp_path):
    body = f"""%flat = memref.collapse_shape %a [[0, 1]] : {M} into memref<?xf32>
      %y = memref.alloc(%w, %h) : {M}
      %l:2 = krnl.define_loops 2
      krnl.iterate(%l#0, %l#1) with (%l#0 -> %i = 0 to %h, %l#1 -> %j = 0 to %w) {{
        %v = krnl.load %flat[%i * %w + %j + %steps] : memref<?xf32>
        krnl.store %v, %y[%w - 1 - %j, (%i + 2) mod %h] : {M}
      }}
      return %y : {M}"""
    model, a = loopweave.compile(write(tmp_path, body)), normal(5, 19)
    assert_close(model.run([a, np.array(0)]), [np.roll(a.T[::-1], 2, axis=1)])
    with pytest.raises(LoopweaveError, match=r"k.mlir:9:\d+: a subscript is out of range"):
        model.run([a, np.array(1)])
