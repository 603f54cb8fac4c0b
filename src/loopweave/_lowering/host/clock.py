"""Reads a clock between the kernels of a model that is profiled."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import SymbolRefAttr, i64
from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.diagnostics import location_of
from loopweave._ir.dialects import nvvm

ON_GPU = "read_clock"


def read_clock(b: Builder, cell: SSAValue, *, on_gpu: bool) -> None:
    """In nanoseconds."""
    if on_gpu:
        b.create("func.call", [cell], [], {"callee": SymbolRefAttr(ON_GPU)})
    else:
        b.store(b.value("host.clock", to=i64), cell, [0])


def gpu_clock() -> func.FuncOp:
    """A kernel of its own, which is queued and replayed with the others."""
    function = func.FuncOp(ON_GPU, ([types.memref(i64, [1])], []), visibility="private")
    function.location = location_of("the profile")
    b = Builder(function)
    with b.launch(1, [1]):
        b.store(b.value(f"{nvvm.REGISTER}globaltimer", to=i64), function.args[0], [0])
    b.create("func.return")
    return function
