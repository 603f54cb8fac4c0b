"""What is particular to a model in its library's C interface: the tables of native/library.h, and the names."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._codegen.library.processor import define_x86_functions, feature_table
from loopweave._codegen.llvm.addressing import Addressing, Register
from loopweave._codegen.llvm.text import FunctionText, Unit
from loopweave._runtime.saved.container import FORMAT_VERSION, KERNEL_FORMAT_VERSION, MARKER
from loopweave._runtime.signature import Port, Signature, format_shape
from loopweave._support.symbolic import MAX_DIMENSION, Dim, substitute, symbol
from loopweave._target.cpu import Target

FUNCTIONS = {
    "signature": (["ptr"], []),
    "create": (["i32"], ["i32", "ptr", "ptr"]),
    "run": (["i32"], ["ptr", "ptr", "ptr", "ptr"]),
    "run_into": (["i32"], ["ptr", "ptr", "ptr", "ptr", "ptr"]),
    "destroy": ([], ["ptr"]),
}
"""The results and the parameters of each function that the header declares."""
_DLPACK_KINDS = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_DLPACK_NAMES = {
    "bfloat16": 4,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}
# An `lw_note` whose type is the format's version, so only libraries that agree on the layout of a pool share one.
_POOL_NOTE = f"""@lw_pool_note = hidden constant {{i32, i32, i32, [12 x i8], i32}} {{
  i32 10, i32 4, i32 {FORMAT_VERSION}, [12 x i8] c"loopweave\\00\\00\\00",
  i32 trunc (i64 sub (i64 ptrtoint (ptr @lw_membership to i64), i64 ptrtoint (ptr @lw_pool_note to i64)) to i32)
}}, section ".note.loopweave", align 4
@lw_membership = external hidden global i8
"""


def interface_unit(
    name: str, signature: Signature, target: Target, identity: bytes, weight_bytes: int, version: int = FORMAT_VERSION
) -> Unit:
    """A kernel's library has a `run` of its own."""
    unit = Unit("interface", [_POOL_NOTE])
    if target.architecture == "x86_64":
        define_x86_functions(unit)
    for function, (results, parameters) in FUNCTIONS.items():
        if function.startswith("run") and version == KERNEL_FORMAT_VERSION:
            continue
        text, arguments = FunctionText(unit, results), [(kind, f"%a{n}") for n, kind in enumerate(parameters)]
        returned = text.call_function(results, f"lw_interface_{function}", arguments)
        text.finish(f"@{name}_{function}", arguments, list(zip(results, returned)))

    formulas = [guard.constraint for guard in signature.guards]
    buffers = len(signature.inputs) + 1
    if not signature.returns_outputs:
        formulas += [size for port in signature.outputs for size in port.shape if not isinstance(size, int)]
        buffers += len(signature.outputs)
    guards: list[str | int] = []
    for guard in signature.guards:
        guards += [int(guard.exact), unit.string(guard.explanation)]
    fields: list[str | int] = [
        *(version, unit.string(" ".join([target.architecture, *target.needed_features]))),
        *(len(signature.inputs), port_table(unit, signature.inputs)),
        *(len(signature.outputs), port_table(unit, signature.outputs)),
        *(_input_table(unit, signature), len(signature.symbols), MAX_DIMENSION),
        *(len(signature.guards), unit.table(guards), int(signature.returns_outputs)),
        *(len(formulas), _evaluator(unit, signature.symbols, formulas)),
        2 * buffers + len(signature.symbols) + signature.result_count,
        *(len(target.needed_features), feature_table(unit, target)),
        *(*struct.unpack("<qq", identity), weight_bytes, unit.string(MARKER)),
    ]
    unit.table(fields, "@lw_library")
    return unit


def dlpack_code(dtype: np.dtype[Any]) -> int:
    return _DLPACK_NAMES.get(dtype.name, _DLPACK_KINDS.get(dtype.kind, _DLPACK_KINDS["u"]))


def _rank_and_type(rank: int, dtype: np.dtype[Any]) -> int:
    """The two fields as they lie in memory. A type of under 8 bits takes a whole byte here, so it passes as uint8."""
    return int.from_bytes(struct.pack("<iBBH", rank, dlpack_code(dtype), 8 * dtype.itemsize, 1), "little")


def port_table(unit: Unit, ports: Sequence[Port]) -> str:
    fields: list[str | int] = []
    for port in ports:
        sizes = unit.table([size if isinstance(size, int) else -1 for size in port.shape])
        texts = unit.table([unit.string(str(size)) for size in port.shape])
        fields += [unit.string(port.name), _rank_and_type(len(port.shape), port.dtype), sizes, texts]
    return unit.table(fields)


def _input_table(unit: Unit, signature: Signature) -> str:
    fields = []
    uses, outputs = signature.uses, range(len(signature.outputs))
    for position, port in enumerate(signature.inputs):
        numbers = [signature.symbols.index(str(size)) for size in port.shape if not isinstance(size, int)]
        fields.append(unit.string(f"input {port.name!r} must be {port.dtype}{format_shape(port.shape)}"))
        fields.append(unit.table(numbers))
        fields.append(unit.table([*(n for n in outputs if uses and uses.may_overlap(position, n, True)), -1]))
    return unit.table(fields)


def _evaluator(unit: Unit, symbols: Sequence[str], formulas: Sequence[Dim]) -> str:
    """A function that takes the value of each symbol, and stores that of each formula."""
    text, values = FunctionText(unit), {}
    addressing = Addressing(text)
    for number, name in enumerate(symbols):
        place = text.compute(f"getelementptr i64, ptr %symbols, i64 {number}")
        values[name] = symbol(Register(text.compute(f"load i64, ptr {place}"), (0, MAX_DIMENSION)))
    for number, formula in enumerate(formulas):
        place = text.compute(f"getelementptr i64, ptr %formulas, i64 {number}")
        text.line(f"store i64 {addressing.index(substitute(formula, values.__getitem__))}, ptr {place}")
    name = unit.private_name("evaluate")
    text.finish(name, [("ptr", "%symbols"), ("ptr", "%formulas")], linkage="internal ")
    return name
