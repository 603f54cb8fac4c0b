"""Gives a function from Python an entry that takes the argument buffer of native/kernel.h."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, SSAValue

from loopweave._frontend.python.interface import ArrayKind, Kind, Layout, TupleKind
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.dialects import krnl
from loopweave._lowering.host.entry_point import ENTRY
from loopweave._runtime.signature import Port, Signature
from loopweave._support.symbolic import Dim, symbol

_BYTES = types.flat(types.integer(8))


def merge_functions(module: ModuleOp, other: ModuleOp, suffix: str) -> None:
    """Moves all of `other` into `module`, with `suffix` added to its names."""
    for op in other.body.walk():
        for fields in (op.properties, op.attributes):
            for key, value in fields.items():
                if isinstance(value, SymbolRefAttr):
                    fields[key] = SymbolRefAttr(value.root_reference.data + suffix, value.nested_references)
                elif key == "sym_name" and isinstance(value, StringAttr) and op.parent_op() is other:
                    fields[key] = StringAttr(value.data + suffix)
    for op in list(other.ops):
        op.detach()
        module.body.block.add_op(op)


def _arrays_in(kinds: Sequence[Kind]) -> Iterator[ArrayKind]:
    for kind in kinds:
        if isinstance(kind, TupleKind):
            yield from _arrays_in(kind.items)
        elif isinstance(kind, ArrayKind):
            yield kind


def _is_strided(array: ArrayKind) -> bool:
    return array.layout in (Layout.ROWS, Layout.STRIDED)


def add_kernel_entry(
    module: ModuleOp, modes: Mapping[int, func.FuncOp], kinds: Sequence[Kind], written: Collection[int]
) -> tuple[Signature, tuple[bool, ...]]:
    """`modes` has functions of one type, by their modes' numbers. Also returns whether each array is `written`."""
    first = next(iter(modes.values()))
    parameters, results = first.function_type.inputs.data, first.function_type.outputs.data
    assert all(function.function_type == first.function_type for function in modes.values())
    positions = [position for position, kind in enumerate(parameters) if isinstance(kind, MemRefType)]
    arrays = dict(zip(positions, _arrays_in(kinds), strict=True))
    words: list[Attribute] = [types.INDEX]
    for position, kind in enumerate(parameters):
        if (array := arrays.get(position)) is None:
            words.append(kind)
        else:
            words += [types.INDEX] * (2 * array.rank + 1 if _is_strided(array) else array.rank)

    entry = func.FuncOp(ENTRY, ([_BYTES] * (len(arrays) + 1) + words, results))
    entry.attributes[krnl.FINAL], entry.location = UnitAttr(), first.location
    b, spans, (mode, *rest) = Builder(entry), iter(entry.args), entry.args[len(arrays) + 1 :]
    remaining = iter(rest)
    operands = [
        _memref(b, kind, arrays[position], next(spans), remaining) if position in arrays else next(remaining)
        for position, kind in enumerate(parameters)
    ]

    def call_one_of(numbers: Sequence[int]) -> Sequence[SSAValue]:
        if len(numbers) == 1:
            callee = SymbolRefAttr(modes[numbers[0]].sym_name)
            return b.create("func.call", operands, results, {"callee": callee}).results
        arms = [lambda: call_one_of(numbers[:1]), lambda: call_one_of(numbers[1:])]
        return b.choose(b.compare("eq", mode, b.index(numbers[0])), arms, results)

    b.create("func.return", call_one_of(list(modes)))
    module.body.block.add_op(entry)
    inputs = tuple(Port(f"span{n}", np.dtype(np.uint8), (symbol(f"bytes{n}"),)) for n in range(len(arrays)))
    signature = Signature(inputs, (), tuple(f"word{n}" for n in range(len(words))), (), returns_outputs=True)
    return signature, tuple(position in written for position in arrays)


def _memref(b: Builder, kind: Attribute, array: ArrayKind, span: SSAValue, words: Iterator[SSAValue]) -> SSAValue:
    def stated_or_given(stated: Sequence[int | None]) -> list[Dim]:
        """The axis that holds the parts of a complex number has no word."""
        given: list[Dim] = [symbol(next(words)) for _ in range(array.rank)]
        return [given[axis] if known is None else known for axis, known in enumerate(stated)]

    element, sizes = types.element_of(kind), stated_or_given(types.shape_of(kind))
    if not _is_strided(array):
        return b.view(span, 0, element, sizes)
    strides = stated_or_given(types.strides_of(kind) or ())
    return b.restride(b.view(span, symbol(next(words)), element, [1]), sizes, strides, 0)
