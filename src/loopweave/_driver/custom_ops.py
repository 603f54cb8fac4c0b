"""Compiles the kernels of a model's custom ops, by the stages of a Python kernel, and adds them to the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from loopweave._codegen.llvm.module import function_named
from loopweave._driver.kernels.arguments import accept, flattened, kind_of, leaves_of
from loopweave._driver.objects import Loops
from loopweave._driver.options import Options
from loopweave._driver.passes import passes_named, run_passes
from loopweave._driver.stages import Form, python_stages
from loopweave._frontend.onnx.custom_ops import CUSTOM_OPS
from loopweave._frontend.python.importer import import_function, showing_sources
from loopweave._frontend.python.interface import (
    ENTRY,
    ArrayKind,
    ConstantKind,
    ConstantResult,
    Imported,
    Kind,
    Layout,
    Mode,
    TupleKind,
)
from loopweave._graph.nodes import CustomCall, TensorArgument
from loopweave._ir.build.copier import erase
from loopweave._ir.nesting import functions_in
from loopweave._lowering.host.custom_calls import assumptions_of, define_custom_call
from loopweave._lowering.host.kernel_entry import merge_functions
from loopweave._support.errors import ModelError, reporting_bugs


def link_custom_ops(loops: Loops, options: Options) -> Loops:
    """Until now, after the model's own passes, it had only their declarations."""
    names: set[str] = set()
    for call in loops.custom_calls:
        with reporting_bugs(lambda: call.origin):  # noqa: B023  It is not kept past the iteration.
            module = _compiled(call, options)
        names.update(function.sym_name.data for function in functions_in(module))
        erase(function_named(loops.module, call.function))
        merge_functions(loops.module, module, "")
    return replace(loops, handwritten=frozenset(names))


def _compiled(call: CustomCall, options: Options) -> ModuleOp:
    op = call.kernel or CUSTOM_OPS[call.op]
    if call.kernel is None and dict(options.custom_ops).get(call.op) != op.digest():
        hint = "compile the model again"
        raise ModelError(f"{call.origin}: its kernel has changed since the model was first compiled", hint=hint)
    kinds = tuple(_kind_of(call, argument) for argument in call.arguments)
    values = list(_parameter_values(call.arguments, kinds))
    module, sources = ModuleOp([]), dict[str, Sequence[str]]()

    def add(mode: Mode) -> Any:
        imported = import_function(op.function, kinds, mode, exact=op.exact, schedule=op.schedule)
        _check_effects(call, imported, values)
        sources.update(imported.sources)
        function = function_named(imported.module, ENTRY)
        merge_functions(module, imported.module, f".{mode.value}.{call.function}")
        return function

    fast = add(Mode.FAST)
    define_custom_call(module, call, values, fast, add(Mode.GENERAL) if assumptions_of(fast) else None)
    with showing_sources(sources):
        for stage in python_stages(options):
            if stage.form is Form.MLIR:
                run_passes(module, passes_named(stage.passes))
    return module


def _kind_of(call: CustomCall, argument: Any) -> Kind:
    if isinstance(argument, TensorArgument):
        return ArrayKind(argument.dtype, argument.rank, Layout.C)
    if isinstance(argument, tuple):
        return TupleKind(tuple(_kind_of(call, item) for item in argument))
    if isinstance(kind := kind_of(accept(argument, "a default"), lambda _: False), ArrayKind):
        raise ModelError(f"{call.origin}: a default of its kernel is an array", hint="make it a global of the kernel's")
    return kind


def _parameter_values(arguments: Sequence[Any], kinds: Sequence[Kind]) -> Iterator[TensorArgument | float]:
    for value, kind in zip(flattened(arguments), leaves_of(kinds)):
        if isinstance(value, complex | np.complexfloating):
            yield from (float(value.real), float(value.imag))
        elif not isinstance(kind, ConstantKind):
            yield value


def _check_effects(call: CustomCall, imported: Imported, values: Sequence[TensorArgument | float]) -> None:
    description = imported.description
    for parameter in sorted(description.written):
        if isinstance(value := values[parameter], TensorArgument) and value.position < len(call.operands):
            problem = f"its kernel writes to the input {description.names[parameter]!r}"
            raise ModelError(f"{call.origin}: {problem}", hint="a kernel takes the inputs, and then the outputs")
    if description.outcomes != (ConstantResult(None),):
        hint = "write to the outputs, which follow the inputs"
        raise ModelError(f"{call.origin}: its kernel returns a value", hint=hint)
