"""Emits a whole module as LLVM text, in pieces that can be compiled side by side."""

from __future__ import annotations

import re
from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from loopweave._codegen.emitter import WORKER, Summary
from loopweave._codegen.llvm_text import FunctionText, Unit, quoted
from loopweave._codegen.threads import ThreadedEmitter
from loopweave._runtime.native import runtime_source
from loopweave._support.target import Target

# The name in a line that defines or declares a function or a constant.
_GLOBAL = re.compile(r'^(?:de(?:fine|clare) [^@]*)?@("[^"]*"|[\w.]+)', re.MULTILINE)


def emit_units(module: ModuleOp, entry: str, target: Target) -> list[Unit]:
    """A unit for each function, and one to enter by. Assumes that callees come before their callers."""
    units: list[Unit] = []
    summaries: dict[str, Summary] = {}
    for function in module.ops:
        assert isinstance(function, func.FuncOp)
        name = function.sym_name.data
        calls = (op.callee.root_reference.data for op in function.walk() if isinstance(op, func.CallOp))
        summaries[name] = Summary(max((summaries[callee].slots for callee in calls), default=0))
        units.append(Unit(name))
        emitter = ThreadedEmitter(units[-1], summaries[name], summaries, target)
        parameters = emitter.parameters(function)
        emitter.block(function.body.block)
        emitter.text.finish(f"@{quoted(name)}", [" ".join(pair) for pair in (WORKER, *parameters)])
        if name == entry:
            units.append(_entry_unit(name, [kind for kind, _ in parameters], summaries[name].slots))
    return units


def _entry_unit(entry: str, parameters: Sequence[str], slots: int) -> Unit:
    """What the runtime knows of a module. It passes each argument of the entry as a word of an array."""
    unit = Unit("lw_enter", [f"@lw_slot_count = constant i64 {slots}\n"])
    text = FunctionText(unit)
    arguments = [
        (kind, text.compute(f"load {kind}, ptr {text.compute(f'getelementptr i64, ptr %words, i64 {n}')}"))
        for n, kind in enumerate(parameters)
    ]
    text.call("void", quoted(entry), [WORKER, *arguments])
    text.finish("@lw_enter", ["ptr %worker", "ptr %words"])
    return unit


def runtime_unit(target: Target) -> Unit:
    needs = {"lw_enter": "declare void @lw_enter(ptr, ptr)", "lw_slot_count": "@lw_slot_count = external constant i64"}
    return Unit("runtime", [runtime_source(target.architecture)], needs)


def link_text(units: Sequence[Unit], target: Target) -> str:
    """One LLVM module that holds `units`."""
    body = "\n".join(unit.text for unit in units)
    wanted = {name: text for unit in units for name, text in unit.declarations.items()}
    present = set(_GLOBAL.findall(body))
    bits = 8 * target.vector_bytes
    return "\n".join([
        f"target triple = {quoted(target.triple)}\n",
        body,
        *(text for name, text in wanted.items() if name not in present),
        f'\nattributes #0 = {{ nounwind "prefer-vector-width"="{bits}" }}',
        '!0 = !{!"branch_weights", i32 1, i32 4000}\n',
    ])  # fmt: skip


def share_out(units: Sequence[Unit], shares: int) -> list[list[Unit]]:
    """At most `shares` lists of about the same amount of code."""
    groups: list[list[Unit]] = [[] for _ in range(shares)]
    loads = [0] * shares
    for unit in sorted(units, key=lambda unit: -len(unit.text)):
        lightest = loads.index(min(loads))
        groups[lightest].append(unit)
        loads[lightest] += len(unit.text)
    return [group for group in groups if group]
