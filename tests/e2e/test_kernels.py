"""Hand-written kernels through `loopweave.compile`."""

import re
from pathlib import Path

import numpy as np
import pytest
from models import assert_close, compiled, normal

import loopweave
from loopweave import LoopweaveError

ROOT = Path(__file__).parents[2]
VECTOR = "memref<?xf32>"


@pytest.fixture
def kernel(tmp_path):
    """Compiles a body, given the parameters and the results. `%n` is the first parameter's first size."""

    def make(parameters, results, body, extra="", **options):
        first, kind = re.match(r"(%\w+): (memref<[^>]*>)", parameters).groups()
        inputs, outputs = parameters.count("%"), results.count("memref")
        (tmp_path / "k.mlir").write_text(f"""func.func @f({parameters}) -> ({results}) {{
            %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %n = memref.dim {first}, %c0 : {kind}
            {body}
        }}
        {extra}
        "krnl.entry_point"() {{func = @f, numInputs = {inputs} : i32, numOutputs = {outputs} : i32}} : () -> ()""")
        return loopweave.compile(tmp_path / "k.mlir", threads=2, **options)

    return make


def test_the_example_product(cpu):
    model = compiled(ROOT / "examples/matmul.mlir", cpu=cpu)
    assert [(port.name, port.shape) for port in model.inputs] == [("a", ("a[0]", "a[1]")), ("b", ("b[0]", "b[1]"))]
    for rows, depth, columns in [(1, 1, 1), (17, 33, 129), (100, 70, 300), (0, 4, 5), (3, 0, 5)]:
        a, b = normal(rows, depth), normal(depth, columns, seed=1)
        assert_close(model.run({"a": a, "b": b}), [(a.astype(np.float64) @ b).astype(np.float32)])
    with pytest.raises(LoopweaveError, match=r"matmul.mlir:\d+:\d+: a subscript is out of range"):
        model.run([normal(4, 5), normal(4, 5)])


def test_the_example_is_threaded_and_vectorised(cli):
    text = cli("compile", ROOT / "examples/matmul.mlir", "--emit", "llvm", "--cpu", "x86-64-v3")[1]
    assert "call i1 @lw_parallel" in text and "@llvm.fma.v8f32" in text


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_the_example_keeps_its_schedule(cli, target):
    def steps(*options):
        text = cli("compile", ROOT / "examples/matmul.mlir", "--emit", "affine", "--target", target, *options)[1]
        return re.findall(r"affine.for .*?(?:step (\d+) )?\{$", text, re.M)

    assert steps("--no-fuse") == ["", "", "16", "128", "32", "", "", ""]
    # The two loops that clear the result move into its tiles.
    assert steps() == ["16", "128", "", "", "32", "", "", ""]


def test_the_example_runs_on_made_up_inputs(cli):
    status, text, _ = cli("run", ROOT / "examples/matmul.mlir")
    assert status == 0 and text.startswith("'output0': float32[128, 128]")


def test_the_kernel_in_the_manual(tmp_path):
    (tmp_path / "k.mlir").write_text(re.search(r"```mlir\n(.*?)```", (ROOT / "docs/kernels.md").read_text(), re.S)[1])
    x = normal(5, 37)
    for _ in ("cold", "cached"):
        assert_close(loopweave.compile(tmp_path / "k.mlir").run([x]), [(x * x).sum(1)])


def test_inputs_are_left_alone_and_outputs_owned(kernel):
    body = f"""affine.for %i = 0 to %n {{
        %x = affine.load %a[%i] : {VECTOR}  %y = math.exp %x : f32  affine.store %y, %a[%i] : {VECTOR} }}
        return %a, %a : {VECTOR}, {VECTOR}"""
    model, x = kernel(f"%a: {VECTOR}", f"{VECTOR}, {VECTOR}", body), normal(21)
    first = model.run([x])
    model.run([-x])
    assert_close([x, *first], [normal(21), np.exp(x), np.exp(x)])


def test_sparse_rows_with_bounds_from_memory(kernel):
    body = f"""%rows = arith.subi %n, %c1 : index  %zero = arith.constant 0.0 : f32
        %y = memref.alloc(%rows) : {VECTOR}
        %r, %e = krnl.define_loops 2
        krnl.parallel(%r) : !krnl.loop
        krnl.iterate(%r) with (%r -> %i = 0 to %rows) {{
          %next = arith.addi %i, %c1 : index
          %from = krnl.load %starts[%i] : memref<?xindex>  %to = krnl.load %starts[%next] : memref<?xindex>
          %sum = krnl.iterate(%e) with (%e -> %k = %from to %to) iter_args(%s = %zero) -> (f32) {{
            %v = krnl.load %values[%k] : {VECTOR}  %t = arith.addf %s, %v : f32  krnl.yield %t : f32 }}
          krnl.store %sum, %y[%i] : {VECTOR} }}
        return %y : {VECTOR}"""
    model = kernel(f"%starts: memref<?xindex>, %values: {VECTOR}", VECTOR, body)
    with pytest.raises(LoopweaveError, match="out of range"):
        model.run([[0, 2, 9], [1, 2, 4]])
    assert model.run([[0, 2, 2, 3], [1, 2, 4]])[0].tolist() == [3, 0, 4]


def test_conditions_and_a_size_that_depends_on_data(kernel):
    body = f"""%zero = arith.constant 0.0 : f32  %all = memref.alloc(%n) : {VECTOR}
        %count = scf.for %i = %c0 to %n step %c1 iter_args(%k = %c0) -> (index) {{
          %x = memref.load %a[%i] : {VECTOR}  %keep = arith.cmpf ogt, %x, %zero : f32
          %next = scf.if %keep -> (index) {{
            memref.store %x, %all[%k] : {VECTOR}  %m = arith.addi %k, %c1 : index  scf.yield %m : index
          }} else {{ scf.yield %k : index }}
          scf.yield %next : index }}
        %part = memref.subview %all[0] [%count] [1] : {VECTOR} to memref<?xf32, strided<[1]>>
        %kept = memref.alloc(%count) : {VECTOR}
        memref.copy %part, %kept : memref<?xf32, strided<[1]>> to {VECTOR}
        memref.dealloc %all : {VECTOR}
        return %kept : {VECTOR}"""
    x = normal(50)
    assert_close(kernel(f"%a: {VECTOR}", VECTOR, body).run([x]), [x[x > 0]])


def test_calls_globals_and_while(kernel):
    extra = f"""memref.global "private" constant @steps : memref<2xf32> = dense<[1.0, 10.0]>
        func.func private @shifted(%a: {VECTOR}, %which: index) -> {VECTOR} {{
          %c0 = arith.constant 0 : index  %n = memref.dim %a, %c0 : {VECTOR}  %b = memref.alloc(%n) : {VECTOR}
          %steps = memref.get_global @steps : memref<2xf32>  %s = memref.load %steps[%which] : memref<2xf32>
          affine.for %i = 0 to %n {{
            %x = affine.load %a[%i] : {VECTOR}  %y = arith.addf %x, %s : f32  affine.store %y, %b[%i] : {VECTOR} }}
          return %b : {VECTOR} }}"""
    body = f"""%once = func.call @shifted(%a, %c1) : ({VECTOR}, index) -> {VECTOR}
        %r:2 = scf.while (%k = %c0, %m = %a) : (index, {VECTOR}) -> (index, {VECTOR}) {{
          %more = arith.cmpi slt, %k, %n : index  scf.condition(%more) %k, %m : index, {VECTOR}
        }} do {{ ^bb0(%k: index, %m: {VECTOR}):
          %j = arith.addi %k, %c1 : index  %p = func.call @shifted(%m, %c0) : ({VECTOR}, index) -> {VECTOR}
          scf.yield %j, %p : index, {VECTOR} }}
        return %once, %r#1 : {VECTOR}, {VECTOR}"""
    found = kernel(f"%a: {VECTOR}", f"{VECTOR}, {VECTOR}", body, extra).run([[1, 2, 3]])
    assert [array.tolist() for array in found] == [[11, 12, 13], [4, 5, 6]]


@pytest.mark.parametrize(("op", "oracle"), [("floordivsi", np.floor), ("ceildivsi", np.ceil), ("divsi", np.trunc)])
def test_integer_division(kernel, op, oracle):
    ints = "memref<?xi32>"
    body = f"""affine.for %i = 0 to %n {{
        %x = affine.load %a[%i] : {ints}  %y = affine.load %b[%i] : {ints}
        %z = arith.{op} %x, %y : i32  affine.store %z, %a[%i] : {ints} }}
        return %a : {ints}"""
    model = kernel(f"%a: {ints}, %b: {ints}", ints, body)
    x, y = np.array([7, -7, 7, -7, 6, 0]), np.array([2, 2, -2, -2, -3, 5])
    assert model.run([x, y])[0].tolist() == oracle(x / y).tolist()
    for pair, message in (([[1], [0]], "by zero"), ([[-(2**31)], [-1]], "overflows")):
        with pytest.raises(LoopweaveError, match=message):
            model.run(pair)


@pytest.mark.parametrize(
    ("body", "extra", "message"),
    [
        (f"%b = func.call @f(%a) : ({VECTOR}) -> {VECTOR}", "", "1:1: error: recursion is not supported"),
        ("func.call @g() : () -> ()", "func.func private @g()", "is called, but has no body"),
        ("%h = arith.constant 1.0 : bf16", "", r"3:\d+: error: cannot generate code for the type bf16\n +%h = "),
        ("", '"krnl.entry_point"() {func = @f, numInputs = 1 : i32, numOutputs = 1 : i32} : () -> ()', "needs one"),
    ],
)
def test_refusals(kernel, body, extra, message):
    with pytest.raises(LoopweaveError, match=message):
        kernel(f"%a: {VECTOR}", VECTOR, f"{body} return %a : {VECTOR}", extra)


def test_an_attribute_without_effect_draws_a_warning(kernel):
    with pytest.warns(UserWarning, match=r"k.mlir:3:\d+: the attribute 'vectorize' has no effect"):
        kernel(f"%x: {VECTOR}", VECTOR, f"affine.for %i = 0 to %n {{ }} {{vectorize}} return %x : {VECTOR}")
