"""Lets a library hold code for several processors, and pick the best that suits as it is loaded."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._codegen.library.processor import feature_table
from loopweave._codegen.llvm.text import FunctionText, Unit
from loopweave._target.cpu import Target

# The `lw_code` of native/runtime.h.
_CODE = "{ptr, i64, i64, i64}"


def tag_of(number: int) -> str:
    """What tells the symbols of one processor's code from the others'."""
    return f".{number}"


def choosing_unit(targets: Sequence[Target]) -> Unit:
    """`targets` go from the plainest to the best. The first is taken on trust, since the interface checks for it."""
    unit = Unit("choice", [f"@lw_code = hidden global {_CODE} zeroinitializer, align 8\n"])
    text, names = FunctionText(unit), [f"lw_code{tag_of(number)}" for number in range(len(targets))]
    unit.declarations.update((name, f"@{name} = external constant {_CODE}") for name in names)
    chosen = f"@{names[0]}"
    for name, target in zip(names[1:], targets[1:]):
        needs = [("i64", str(len(target.needed_features))), ("ptr", feature_table(unit, target))]
        suits = text.compute(f"icmp eq ptr {text.call('ptr', 'lw_missing_feature', needs)}, null")
        chosen = text.compute(f"select i1 {suits}, ptr @{name}, ptr {chosen}")
    text.line(f"store {_CODE} {text.compute(f'load {_CODE}, ptr {chosen}')}, ptr @lw_code")
    text.finish("@lw_choose_code", [], linkage="internal ")
    unit.definitions.append('@lw_on_load = hidden global ptr @lw_choose_code, section ".init_array", align 8\n')
    return unit
