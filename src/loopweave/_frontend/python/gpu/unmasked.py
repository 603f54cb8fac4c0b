"""An unmasked helper stays a function of its own, since its attribute is what gives it its meaning."""

from __future__ import annotations

import itertools
from dataclasses import replace

from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import SSAValue

from loopweave._frontend.python.arrays.elementwise import kept
from loopweave._frontend.python.arrays.memory import note_write
from loopweave._frontend.python.gpu.launches import Thread, thread_of
from loopweave._frontend.python.interface import ENTRY
from loopweave._frontend.python.library.registry import compiles
from loopweave._frontend.python.tracing.cleanup import remove_unneeded
from loopweave._frontend.python.tracing.forms import flatten, form_of, machine_value, rebuild, received, slot_kinds
from loopweave._frontend.python.tracing.prover import Role
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    NONE,
    Array,
    Buffer,
    Choice,
    DeadPath,
    Origin,
    Refusal,
    Scalar,
    Span,
    Static,
    Tuple,
    Value,
    arrays_in,
    parts_of,
)
from loopweave._ir.nesting import symbol_name
from loopweave._support.symbolic import Dim


class _Arguments:
    """Turns the caller's values into the callee's, with a parameter for each part that is no constant."""

    def __init__(self, caller: Tracer, callee: Tracer) -> None:
        self._caller, self._callee = caller, callee
        self.operands: list[SSAValue] = []
        self.buffers: dict[Buffer, Buffer] = {}
        self._dims: dict[Dim, Dim] = {}

    def _parameter(self, operand: SSAValue) -> SSAValue:
        self.operands.append(operand)
        return self._callee.function.body.blocks[0].insert_arg(operand.type, len(self.operands) - 1)

    def _dim(self, dim: Dim) -> Dim:
        if dim not in self._dims and not isinstance(dim, int):
            parameter = self._parameter(self._caller.index(dim))
            self._dims[dim] = self._callee.leaf(parameter, Role.INDEX)
        return self._dims.get(dim, dim)

    def passed(self, value: Value) -> Value:
        if isinstance(value, Array):
            if (buffer := value.buffer) not in self.buffers:
                self.buffers[buffer] = Buffer(self._parameter(buffer.memref), buffer.dtype, None, Origin.PASSED)
            shape, starts, *steps = (tuple(map(self._dim, dims)) for dims in (value.shape, value.starts, *value.steps))
            return Array(self.buffers[buffer], shape, starts, tuple(steps))
        parts = tuple(map(self.passed, parts_of(value)))
        if isinstance(value, Tuple):
            return replace(value, items=parts)
        if isinstance(value, Span):
            return Span(value.kind, *parts)
        if isinstance(value, Choice):
            tests = parts[len(value.options) :]
            return Choice(parts[: len(value.options)], tuple(test for test in tests if isinstance(test, Scalar)))
        if isinstance(value, Scalar) and not value.is_constant:
            return Scalar(value.kind, parts or self._parameter(self._caller.machine(value)))
        if isinstance(value, Static) and getattr(value.value, "outer", None) is not None:
            raise Refusal("a function that is defined in a kernel cannot be passed to an unmasked one")
        return value


@compiles("loopweave.gpu.unmasked_call", takes_choices=True)
def _call(b: Tracer, helper: Static, /, *arguments: Value, **keywords: Value) -> Value:
    thread, plain = thread_of(b), helper.value.python_function
    function = func.FuncOp("", ([], []), visibility="private")
    function.attributes["unmasked"], function.location = UnitAttr(), b.location
    callee = Tracer(function, b.unit)
    callee.thread, callee.makes_versions = Thread(1, thread.block, None), False
    passing = _Arguments(b, callee)
    positional = [passing.passed(kept(b, value)) for value in arguments]
    named = {name: passing.passed(kept(b, value)) for name, value in keywords.items()}
    try:
        result = b.unit.call(callee, Static(plain), positional, named)
    except DeadPath:
        result = NONE
    except Refusal:
        b.location = callee.location
        raise
    if any(arrays_in(result)):
        raise Refusal("an unmasked function can return only numbers")
    # To the caller, all that the callee computed is out of sight, so it passes through slots.
    form = form_of(b, [result])
    kinds = slot_kinds(form)
    values = [machine_value(callee, slot, kind) for slot, kind in zip(flatten(callee, result, form, 1), kinds)]
    callee.create("func.return", values)
    function.update_function_type()
    remove_unneeded(function)
    taken = {symbol_name(op) for op in b.unit.symbols} | {ENTRY}
    stem = plain.__name__ if plain.__name__.isascii() and plain.__name__.isidentifier() else "helper"
    function.sym_name = StringAttr(
        next(name for n in itertools.count() if (name := f"{stem}{f'_{n}' if n else ''}") not in taken)
    )
    b.unit.symbols.append(function)
    for own, passed in passing.buffers.items():
        if passed in callee.written:
            note_write(b, own)
    attributes = {"callee": SymbolRefAttr(function.sym_name)}
    call = b.create("func.call", passing.operands, [value.type for value in values], attributes)
    return rebuild(b, form, (received(value, kind) for value, kind in zip(call.results, kinds)))
