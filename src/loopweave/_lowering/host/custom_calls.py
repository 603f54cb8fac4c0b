"""The function through which a model calls a custom op's kernel."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from loopweave._analysis.effects import DIVISIONS, is_pure
from loopweave._graph.nodes import CustomCall, TensorArgument
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.dialects import krnl
from loopweave._ir.dialects.host_ops import ASSUMED
from loopweave._support.symbolic import Dim, symbol


def parameter_types(call: CustomCall) -> list[Attribute]:
    """Its operands and then its results, each dense and with dynamic sizes."""
    tensors = [(view.shape, view.dtype) for view in call.operands] + list(call.results)
    return [types.memref(types.from_dtype(dtype), [symbol("n")] * len(shape)) for shape, dtype in tensors]


def assumptions_of(fast: func.FuncOp) -> list[Operation]:
    return [op for op in fast.body.block.ops if ASSUMED in op.attributes]


def define_custom_call(
    module: ModuleOp,
    call: CustomCall,
    values: Sequence[TensorArgument | float],
    fast: func.FuncOp,
    general: func.FuncOp | None,
) -> None:
    """It fills the results with zeros, and calls the kernel on `values`: as `general`, if an assumption fails."""
    function = func.FuncOp(call.function, (parameter_types(call), []))
    function.attributes[krnl.FINAL], function.location = UnitAttr(), fast.location
    b = Builder(function)

    def run(callee: func.FuncOp, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        results = callee.function_type.outputs.data
        return b.create("func.call", operands, results, {"callee": SymbolRefAttr(callee.sym_name)}).results

    def run_kernel(callee: func.FuncOp) -> None:
        run(callee, operands)

    for number, result in enumerate(function.args[len(call.operands) :]):
        module.body.block.add_op(filler := _filler(f"{call.function}.zeros{number}", result.type, fast))
        run(filler, [result])
    operands = [
        function.args[value.position] if isinstance(value, TensorArgument) else b.constant(value, kind)
        for value, kind in zip(values, fast.function_type.inputs, strict=True)
    ]
    if general is None:
        run_kernel(fast)
    elif (test := _test_of(fast)) is None:
        run_kernel(general)
    else:
        module.body.block.add_op(test)
        b.choose(run(test, operands)[0], [functools.partial(run_kernel, each) for each in (fast, general)])
    b.create("func.return")
    module.body.block.add_op(function)


def _filler(name: str, kind: Attribute, kernel: func.FuncOp) -> func.FuncOp:
    function = func.FuncOp(name, ([kind], []))
    function.location = kernel.location
    b, (memref,) = Builder(function), function.args
    sizes = [symbol(b.value("memref.dim", memref, b.index(axis))) for axis in range(len(types.shape_of(kind)))]

    def fill(point: list[Dim]) -> None:
        if len(point) == len(sizes):
            b.store(b.constant(0, types.element_of(kind)), memref, point)
            return
        with b.loop([0], [sizes[len(point)]], attributes={krnl.PARALLEL: UnitAttr()}) as body:
            fill([*point, *body.indices])

    fill([])
    b.create("func.return")
    return function


def _test_of(fast: func.FuncOp) -> func.FuncOp | None:
    """A function that says whether the assumptions hold. None if a later one cannot be tested after one has failed."""
    test = fast.clone()
    ops, assumptions = list(test.body.block.ops), assumptions_of(test)
    count = ops.index(assumptions[-1]) + 1
    if not all(op in assumptions or (is_pure(op) and op.name not in DIVISIONS) for op in ops[:count]):
        return None
    conditions = [op.operands[0] for op in assumptions]
    for op in (*reversed(ops[count:]), *assumptions):
        erase(op)
    b = Builder(test)
    b.create("func.return", [functools.reduce(lambda first, second: b.value("arith.andi", first, second), conditions)])
    test.sym_name = StringAttr(f"{fast.sym_name.data}.holds")
    test.attributes[krnl.FINAL] = UnitAttr()
    test.update_function_type()
    return test
