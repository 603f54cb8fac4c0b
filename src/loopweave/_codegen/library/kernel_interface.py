"""The C interface of a saved kernel: its header, its typed `run` and the tables of native/kernel_interface.c."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loopweave._codegen.library.header import fill_template, for_comment
from loopweave._codegen.library.interface import dlpack_code, port_table
from loopweave._codegen.llvm.text import FunctionText, Typed, Unit
from loopweave._runtime.signature import Port
from loopweave._support.symbolic import symbol

# C has no half, so one travels as its bits.
_C_FLOATS = {2: "uint16_t", 4: "float", 8: "double"}
_LLVM_FLOATS = {2: "i16", 4: "float", 8: "double"}


@dataclass(frozen=True)
class Argument:
    name: str
    dtype: np.dtype[Any]
    words: Sequence[int]
    """Its `lw_parameter`."""
    tensor: str | None
    """What an array must be, in words."""


@dataclass(frozen=True)
class Result:
    dtype: np.dtype[Any]
    position: int
    """Of its first word."""
    shape: tuple[int, ...] | None
    """None for a scalar, and -1 for a dynamic size."""


def _parts(dtype: np.dtype[Any]) -> int:
    return 2 if dtype.kind == "c" else 1


def _c_type(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "fc":
        return _C_FLOATS[dtype.itemsize // _parts(dtype)]
    return f"{'int' if dtype.kind == 'i' else 'uint'}{8 * dtype.itemsize}_t"


def _llvm_type(dtype: np.dtype[Any]) -> str:
    return _LLVM_FLOATS[dtype.itemsize // _parts(dtype)] if dtype.kind in "fc" else f"i{8 * dtype.itemsize}"


def kernel_header(name: str, arguments: Sequence[Argument], results: Sequence[Result]) -> str:
    """Python's names stay in comments, since any of them may be a keyword or a macro of C's."""
    values, parameters = [], []
    for argument in arguments:
        values.append(f"{argument.name}: {argument.tensor or argument.dtype}")
        if argument.tensor:
            parameters.append(("const DLTensor *", argument.name))
        elif argument.dtype.kind == "c":
            parameters += [(_c_type(argument.dtype), f"{argument.name}.{part}") for part in ("real", "imag")]
        else:
            parameters.append((_c_type(argument.dtype), argument.name))
    for number, result in enumerate(results):
        if result.shape is not None:
            values.append(f"result {number}: a new {len(result.shape)}-dimensional {result.dtype} tensor")
            parameters.append(("DLManagedTensor **", f"result {number}"))
        else:
            values.append(f"result {number}: {result.dtype}{', as two numbers' if result.dtype.kind == 'c' else ''}")
            parameters.append((f"{_c_type(result.dtype)} *", f"result {number}"))
    return fill_template(
        "kernel.h.in",
        name=name,
        values="\n".join(f" * {for_comment(value)}" for value in values),
        parameters="".join(f"    {kind} /* {for_comment(label)} */,\n" for kind, label in parameters),
    )


def kernel_unit(name: str, arguments: Sequence[Argument], results: Sequence[Result], word_count: int) -> Unit:
    unit = Unit("kernel")
    _define_run(unit, name, arguments, len(results))
    argument_fields: list[str | int] = []
    for argument in arguments:
        requirement = unit.string(f"{argument.name!r} must be {argument.tensor}") if argument.tensor else 0
        dtype = struct.pack("<BBH", dlpack_code(argument.dtype), 8 * argument.dtype.itemsize, 1)
        argument_fields += [requirement, int.from_bytes(dtype, "little"), *argument.words]
    result_fields: list[str | int] = []
    for result in results:
        shape = tuple(symbol("n") if size < 0 else size for size in result.shape or ())
        port = 0 if result.shape is None else port_table(unit, [Port("result", result.dtype, shape)])
        result_fields += [result.position, port, result.dtype.itemsize, _parts(result.dtype)]
    fields: list[str | int] = [
        *(sum(argument.tensor is not None for argument in arguments), word_count),
        *(len(arguments), unit.table(argument_fields), len(results), unit.table(result_fields)),
    ]
    unit.table(fields, "@lw_kernel")
    return unit


def _define_run(unit: Unit, name: str, arguments: Sequence[Argument], result_count: int) -> None:
    """It hands the runtime the address of each argument, and the place for each result."""
    text = FunctionText(unit, ["i32"])
    parameters: list[Typed] = [("ptr", "%model")]

    def take(kind: str) -> str:
        parameters.append((kind, text.fresh("%a")))
        return parameters[-1][1]

    def on_stack(kind: str, values: Sequence[str]) -> str:
        array = text.stack_slot(kind, len(values))
        for number, value in enumerate(values):
            text.line(f"store {kind} {value}, ptr {text.compute(f'getelementptr {kind}, ptr {array}, i64 {number}')}")
        return array

    addresses = []
    for argument in arguments:
        if argument.tensor:
            addresses.append(take("ptr"))
        elif argument.dtype.kind == "b":
            is_true = text.compute(f"icmp ne i8 {take('i8')}, 0")
            addresses.append(on_stack("i8", [text.compute(f"zext i1 {is_true} to i8")]))
        else:
            kind = _llvm_type(argument.dtype)
            addresses.append(on_stack(kind, [take(kind) for _ in range(_parts(argument.dtype))]))
    addresses += [take("ptr") for _ in range(result_count)]
    passed = [("ptr", "%model"), ("ptr", on_stack("ptr", addresses)), ("ptr", take("ptr"))]
    text.finish(f"@{name}_run", parameters, [("i32", text.call("i32", "lw_interface_call", passed))])
