"""The krnl ops on whole buffers and tiles, against NumPy."""

import re

import numpy as np
import pytest
from mlir_oracle import optimized, tool
from models import assert_close, normal

import loopweave
from loopweave import LoopweaveError

M, LOOP = "memref<?x?xf32>", "!krnl.loop"
CONSTANTS = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(4)) + "  %pad = arith.constant -1.0 : f32"


@pytest.fixture
def kernel(tmp_path, mlir_opt):
    """Compiles a body that makes `%y`, once it has been printed, read again, and lowered to what MLIR accepts."""

    def make(parameters, result, body, **options):
        text = f"func.func @f({parameters}) -> {result} {{ {CONSTANTS}\n{body}\nreturn %y : {result} }}"
        printed = optimized(text)
        assert optimized(printed) == printed
        tool(mlir_opt, optimized(printed, "convert-krnl-to-affine"))
        counts = f"numInputs = {parameters.count('%')} : i32, numOutputs = 1 : i32"
        (tmp_path / "k.mlir").write_text(f'{text}\n"krnl.entry_point"() {{func = @f, {counts}}} : () -> ()')
        return loopweave.compile(tmp_path / "k.mlir", threads=2, **options)

    return make


@pytest.mark.sampled(1)
def test_a_product_through_tile_buffers(kernel, target):
    splits = [("ib, %il", "ii 8"), ("jb, %jl", "jj 16"), ("kb, %kl", "kk 6"), ("it, %ip", "il 4"), ("jt, %jp", "jl 8")]
    body = f"""%m = memref.dim %a, %c0 : {M}  %k = memref.dim %a, %c1 : {M}  %n = memref.dim %b, %c0 : {M}
      %y = memref.alloc(%m, %n) : {M}
      krnl.memset %y, %pad : {M}
      %ii, %jj, %kk = krnl.define_loops 3
      {" ".join(f"%{parts} = krnl.block %{whole} : ({LOOP}) -> ({LOOP}, {LOOP})" for parts, whole in splits)}
      krnl.permute(%ib, %it, %ip, %jb, %jt, %jp, %kb, %kl) [0, 3, 5, 1, 4, 6, 2, 7] : {", ".join([LOOP] * 8)}
      krnl.iterate(%ib, %jb) with (%ii -> %i = 0 to %m, %jj -> %j = 0 to %n, %kk -> %p = 0 to %k) {{
        %i0, %j0 = krnl.get_induction_var_value(%ib, %jb) : ({LOOP}, {LOOP}) -> (index, index)
        %sums = memref.alloca() : memref<8x16xf32>
        krnl.copy_to_tile_buffer %sums, %y[%i0, %j0], %pad : memref<8x16xf32>, {M}
        krnl.iterate(%kb) with () {{
          %k0 = krnl.get_induction_var_value(%kb) : ({LOOP}) -> index
          %panel = memref.alloca() : memref<6x20xf32>
          krnl.copy_to_tile_buffer %panel, %b[%j0, %k0], %pad {{transpose = true, tileSize = [6, 16]}}
            : memref<6x20xf32>, {M}
          krnl.iterate(%it, %jt) with () {{
            %i1, %j1 = krnl.get_induction_var_value(%it, %jt) : ({LOOP}, {LOOP}) -> (index, index)
            krnl.matmul %a[%c0, %c0], %panel[%k0, %j0], %sums[%i0, %j0], (%ip, %jp, %kl), (%i1, %j1, %k0), (%m, %n, %k)
              {{computeTileSize = [4, 8, 6], bTileSize = [6, 16], simdize = true, unroll = false}}
              : {M}, memref<6x20xf32>, memref<8x16xf32>, ({LOOP}, {LOOP}, {LOOP})
          }}
        }}
        krnl.copy_from_tile_buffer %sums, %y[%i0, %j0] : memref<8x16xf32>, {M}
      }}"""
    model = kernel(f"%a: {M}, %b: {M}", M, body, target=target)
    for rows, depth, columns in [(1, 1, 1), (16, 12, 32), (21, 17, 43), (3, 0, 2)]:
        a, b = normal(rows, depth), normal(columns, depth, seed=1)
        assert_close(model.run([a, b]), [a @ b.T - 1])


def test_a_tile_of_one_product_of_a_batch(kernel):
    a, b, c = "memref<3x5x6xf32>", "memref<6x4xf32>", "memref<2x4xf32>"
    body = f"""%end = arith.constant 6 : index
      krnl.matmul %a[%c2, %c0, %c0], %b[%c0, %c0], %y[%c3, %c0], (), (%c3, %c0, %c0), (%end, %c3, %end)
        : {a}, {b}, {c}, ()"""
    arrays = [normal(3, 5, 6), normal(6, 4), normal(2, 4)]
    wanted = arrays[2].copy()
    wanted[:, :3] += arrays[0][2, 3:] @ arrays[1][:, :3]
    assert_close(kernel(f"%a: {a}, %b: {b}, %y: {c}", c, body).run(arrays), [wanted])


@pytest.mark.parametrize("lines", [(1, 1), (5, 7), (2, 3), (1, 7), (5, 1)])
@pytest.mark.sampled(1)
def test_padding(kernel, lines):
    source, tile = "memref<?x?x?xf32>", "memref<6x8xf32>"
    options = f"tileSize = [5, 7], padToNext = {list(lines)}"
    body = f"krnl.copy_to_tile_buffer %y, %x[%c1, %c2, %c3], %pad {{{options}}} : {tile}, {source}"
    model = kernel(f"%x: {source}, %y: {tile}", tile, body)
    for height, width in [(9, 12), (5, 7), (3, 12), (9, 4), (7, 10)]:
        x, wanted = normal(2, height, width), np.zeros((6, 8), np.float32)
        data = x[1, 2:7, 3:10]
        rows, columns = (min(-(-n // line) * line, most) for n, line, most in zip(data.shape, lines, (5, 7)))
        wanted[:rows, :columns] = -1
        wanted[: len(data), : data.shape[1]] = data
        assert_close(model.run([x, np.zeros_like(wanted)]), [wanted])


def test_globals_copies_and_functions(kernel):
    table, grid = "memref<2x2xf32>", "memref<3x4xf32>"
    body = f"""%t = "krnl.global"() {{name = "t", shape = [2, 2],
        value = dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>}}
        : () -> {table}
      %u = "krnl.global"() <{{name = "t", alignment = 64, shape = [2, 2], value = dense<0.5> : tensor<2x2xf32>}}>
        : () -> {table}
      %three = arith.constant 3 : i64  %eight = arith.constant 8 : i64  %six = arith.constant 6 : index
      %count = krnl.load %n[] : memref<i64>
      %y = memref.alloc() : {grid}
      "krnl.region"() ({{ krnl.memset %y, %pad {{delayed = false}} : {grid} }}) : () -> ()
      "krnl.memcpy"(%y, %t, %count, %six, %c1) : ({grid}, {table}, i64, index, index) -> ()
      "krnl.memcpy"(%y, %u, %eight) : ({grid}, {table}, i64) -> ()
      %angle = "krnl.atan"(%pad) : (f32) -> f32  %is = "krnl.isinf"(%angle) : (f32) -> i1
      %v = arith.select %is, %pad, %angle : f32
      krnl.store %v, %y[2, 3] : {grid}"""
    model = kernel("%n: memref<i64>", grid, body)
    wanted = np.float32([0.5, 0.5, -1, -1, -1, -1, 2, 3, 4, -1, -1, -np.pi / 4]).reshape(3, 4)
    assert_close(model.run([np.array(3)]), [wanted])
    with pytest.raises(LoopweaveError, match="a subscript is out of range"):
        model.run([np.array(4)])


def test_a_global_as_the_result(kernel):
    body = '%y = "krnl.global"() {name = "f", shape = [2], value = dense<[4, 5]> : tensor<2xi64>} : () -> memref<2xi64>'
    model = kernel("%x: memref<1xf32>", "memref<2xi64>", body)
    model.run([normal(1)])[0][:] = 0
    assert model.run([normal(1)])[0].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("krnl.copy_to_tile_buffer %t, %x[%c0], %pad : $T, $X", "a start for each axis"),
        ("krnl.copy_to_tile_buffer %t, %x[%c0, %c0], %pad {tileSize = [2, 3]} : $T, $X", "larger than its buffer"),
        ("krnl.copy_from_tile_buffer %t, %x[%c0, %c0] {tileSize = [2]} : $T, $X", "must list 2 positive sizes"),
        ('"krnl.memcpy"(%t, %x, %c1) : ($T, $X, index) -> ()', "a count"),
        ('%g = "krnl.global"() {name = "g", shape = [3]} : () -> $T', "'shape' must be that of its result"),
        ('%g = "krnl.global"() {name = "g", shape = [2, 2]} : () -> $T', "needs a dense 'value'"),
        ("krnl.matmul %t[%c0], %t[%c0], %t[%c0], (), (%c0, %c0, %c0), (%c1, %c1, %c1) : $T, $T, $T, ()", "each axis"),
    ],
)
def test_refusals(op, message):
    text = f"func.func @f(%t: $T, %x: $X) {{ {CONSTANTS}\n{op}\nreturn }}"
    with pytest.raises(LoopweaveError, match=re.escape(message)) as caught:
        optimized(text.replace("$T", "memref<2x2xf32>").replace("$X", M), "convert-krnl-to-affine")
    assert caught.value.diagnostic.line == 2
