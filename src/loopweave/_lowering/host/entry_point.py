"""Gives a hand-written module the entry function and the signature that a compiled model has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute

from loopweave._analysis.effects import final_users
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import krnl
from loopweave._runtime.signature import Port, Signature
from loopweave._support.symbolic import symbol

# No name in MLIR text can start with a space unless it is quoted, so this one is as good as reserved.
ENTRY = " entry"


def dtype_of(kind: Attribute) -> np.dtype[Any]:
    bits = types.bits_of(kind)
    return np.dtype(bool if bits == 1 else f"{'float' if types.is_float(kind) else 'int'}{bits}")


def _port(name: str, kind: Attribute, dims: Mapping[str, int]) -> Port:
    names = (f"{name}[{axis}]" for axis in range(len(types.shape_of(kind))))
    shape = (dims.get(n, symbol(n)) if size is None else size for n, size in zip(names, types.shape_of(kind)))
    return Port(name, dtype_of(kind), tuple(shape))


def lower_entry_point(
    module: ModuleOp, dims: Mapping[str, int], optional_dims: Mapping[str, int], *, gets_copies: bool
) -> Signature:
    """Inputs are named after the function's arguments, and outputs `output0`, `output1` and so on.

    The caller's arrays stay as they are. Unless the entry `gets_copies` of them, it copies those that may be written.
    """
    points = [op for op in module.ops if isinstance(op, krnl.EntryPointOp)]
    if len(points) != 1:
        raise error_at(
            points[1] if points else module, f"a module needs one 'krnl.entry_point', and this has {len(points)}"
        )
    function = points[0].function
    kind = function.function_type
    if function.is_declaration or not all(map(types.is_dense, (*kind.inputs, *kind.outputs))):
        raise error_at(
            points[0], "an entry point's function needs a body, and takes and returns only memrefs with no layout"
        )
    names = [argument.name_hint or f"input{n}" for n, argument in enumerate(function.args)]
    names = names if len(set(names)) == len(names) else [f"input{n}" for n in range(len(names))]
    sizes = {**optional_dims, **dims}
    inputs = tuple(_port(name, argument.type, sizes) for name, argument in zip(names, function.args))
    dynamic = [
        str(s) for name, a in zip(names, function.args) for s in _port(name, a.type, {}).shape if not isinstance(s, int)
    ]
    if unknown := [name for name in dims if name not in dynamic]:
        raise error_at(points[0], f"no input has a dimension {unknown[0]!r}; the dynamic ones are {dynamic}")
    symbols = [name for name in dynamic if name not in sizes]

    # As for a model: the inputs and the (empty) weights as bytes, then the symbols' values.
    raw = [types.flat(types.integer(8))] * (len(inputs) + 1)
    entry = func.FuncOp(ENTRY, (raw + [types.INDEX] * len(symbols), list(kind.outputs)))
    entry.attributes[krnl.FINAL] = UnitAttr()
    b, values, operands = Builder(entry), dict(zip(symbols, entry.args[len(raw) :])), []
    for port, argument, memory in zip(inputs, function.args, entry.args):
        stated = zip(port.shape, types.shape_of(argument.type))
        shape = [
            s if known is not None else symbol(b.index(s) if isinstance(s, int) else values[str(s)])
            for s, known in stated
        ]
        operands.append(b.view(memory, 0, types.element_of(argument.type), shape))
        if not gets_copies and not all(
            u.name in ("memref.dim", "func.return") or ((a := access_of(u)) and not a.writes)
            for u in final_users(argument)
        ):
            private = b.alloc(types.element_of(argument.type), shape)
            b.create("memref.copy", [operands[-1], private])
            operands[-1] = private
    call = b.create("func.call", operands, list(kind.outputs), {"callee": SymbolRefAttr(function.sym_name)})
    b.create("func.return", call.results)
    erase(points[0])
    module.body.block.add_op(entry)
    outputs = tuple(_port(f"output{n}", result, {}) for n, result in enumerate(kind.outputs))
    return Signature(inputs, outputs, tuple(symbols), guards=(), returns_outputs=True)
