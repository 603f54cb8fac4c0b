"""Emits a whole module as LLVM text, in pieces that can be compiled side by side."""

from __future__ import annotations

import graphlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp

from loopweave._analysis.effects import reachable_functions
from loopweave._codegen.llvm.emitter import Emitter
from loopweave._codegen.llvm.frame import WORKER, External, Frame, Program, Summary, passed_types
from loopweave._codegen.llvm.polling import most_work
from loopweave._codegen.llvm.text import FunctionText, Typed, Unit, quoted
from loopweave._codegen.llvm.threads import ThreadedEmitter
from loopweave._ir import types
from loopweave._ir.diagnostics import error_at, within_limits
from loopweave._ir.dialects import krnl
from loopweave._ir.dialects.memref_ops import GlobalOp
from loopweave._ir.nesting import Module, walk
from loopweave._target.cpu import Target
from loopweave._target.gpu import Gpu

# The name in a line that defines or declares a function or a constant.
_GLOBAL = re.compile(r'^(?:de(?:fine|clare) [^@\n]*)?@("[^"]*"|[\w.$]+)', re.MULTILINE)
_STAYS_SCALAR = ("!100 = distinct !{!100, !101}", '!101 = !{!"llvm.loop.isvectorized", i32 1}\n')

MakeEmitter = Callable[[Frame], Emitter]


def emit_units(
    module: ModuleOp,
    entry: str,
    target: Target,
    handwritten: frozenset[str] | None,
    externals: Mapping[str, External] | None = None,
    tag: str = "",
) -> list[Unit]:
    """A unit for each function and global, and one by which the runtime enters."""
    program = Program(hosted=True, polls=True, handwritten=handwritten, externals=externals or {}, tag=tag)
    units = emit_host(module, program, entry, lambda frame: ThreadedEmitter(frame, target))
    return [*units, entry_unit(module, entry, program)]


def emit_apart(module: ModuleOp, target: Target) -> tuple[Unit, External]:
    """Of a module with one function, which calls no other."""
    program = Program(hosted=True, polls=True)
    (unit,) = emit_host(module, program, None, lambda frame: ThreadedEmitter(frame, target))
    summary, work = program.summaries[unit.name], most_work(program.functions[unit.name], program)
    return unit, External(unit.name, summary.slots, summary.may_fail, work)


def emit_plain(module: ModuleOp, target: Target) -> str:
    """Functions under their own names, for a C program to call."""
    from loopweave._codegen.llvm.dialect import emit_llvm_symbol
    from loopweave._ir.dialects import llvm

    program = Program(hosted=False)
    units = [emit_llvm_symbol(op, program.symbol) for op in module.ops if isinstance(op, llvm.FuncOp | llvm.GlobalOp)]
    return link_text([*units, *emit_host(module, program, None, Emitter)], target)


def function_named(module: ModuleOp, name: str) -> func.FuncOp:
    return next(op for op in module.ops if isinstance(op, func.FuncOp) and op.sym_name.data == name)


def _calls(function: func.FuncOp) -> list[str]:
    return [op.callee.root_reference.data for op in walk(function) if isinstance(op, func.CallOp)]


def emit_host(module: ModuleOp, program: Program, entry: str | None, make: MakeEmitter) -> list[Unit]:
    units = [_global_unit(op, program) for op in module.ops if isinstance(op, GlobalOp)]
    for function in callees_first(module, program, entry):
        frame, parameters, results = emit_body(function, Unit(function.sym_name.data), program, make)
        frame.text.finish(
            f"@{program.symbol(function.sym_name.data)}", parameters, results, marks=_marks_of(function, program, entry)
        )
        units.append(frame.text.unit)
    return units


def _marks_of(function: func.FuncOp, program: Program, entry: str | None) -> str:
    """Inlining what runs once, or holds a whole schedule, would only have LLVM compile it again."""
    name = function.sym_name.data
    is_large = name == entry or program.summaries[name].runs_once or krnl.SCHEDULED in function.attributes
    return "noinline #0" if is_large else "#0"


def callees_first(module: Module, program: Program, entry: str | None) -> Iterator[func.FuncOp]:
    """The functions that have bodies and that `entry` needs. Each must be emitted before the next is asked for."""
    functions = {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}
    if entry is not None:
        needed = [functions[entry], *reachable_functions(functions[entry])]
        functions = {name: function for name, function in functions.items() if function in needed}
    calls = {name: _calls(function) for name, function in functions.items()}
    try:
        order = list(graphlib.TopologicalSorter(calls).static_order())
    except graphlib.CycleError as error:
        raise error_at(functions[error.args[1][0]], "recursion is not supported") from None
    for name in order:
        slots = max((program.summaries[callee].slots for callee in calls[name]), default=0)
        runs_once = entry is not None and name in calls[entry]
        is_written = program.handwritten is None or name in program.handwritten
        program.summaries[name] = Summary(slots, runs_once=runs_once, is_written=is_written)
        program.functions[name] = functions[name]
        if (external := program.externals.get(name)) is not None:
            program.summaries[name] = Summary(external.slots, external.may_fail)
        elif not (function := functions[name]).is_declaration:
            yield function
        elif program.hosted and any(name in called for called in calls.values()):
            raise error_at(function, "this function is called, but has no body")


def emit_body(
    function: func.FuncOp, unit: Unit, program: Program, make: MakeEmitter
) -> tuple[Frame, list[Typed], list[Typed]]:
    """The frame, the parameters and the results."""
    kind = function.function_type
    frame = Frame(unit, program, program.summaries[function.sym_name.data], passed_types(kind.outputs))
    parameters = [(passed, frame.text.fresh("%a")) for passed in passed_types(kind.inputs)]
    frame.receive(function.args, [register for _, register in parameters])
    with within_limits(function):
        return frame, [WORKER] * program.hosted + parameters, make(frame).block(function.body.block)


def global_contents(op: GlobalOp) -> str:
    """Its type and its initial value."""
    size = types.static_bytes(op.type)
    if not isinstance(op.initial_value, DenseIntOrFPElementsAttr) or not size:
        return f"[{size} x i8] zeroinitializer"
    data = op.initial_value.data.data
    return f'[{size} x i8] c"' + "".join(f"\\{byte:02X}" for byte in data * (size // len(data))) + '"'


def _global_unit(op: GlobalOp, program: Program) -> Unit:
    return Unit(op.sym_name.data, [f"@{program.symbol(op.sym_name.data)} = global {global_contents(op)}, align 64\n"])


def entry_unit(module: ModuleOp, entry: str, program: Program, *, device: str = "", takes_turns: bool = False) -> Unit:
    """The `lw_code` of native/runtime.h. `device` names the `lw_device` that has the code's memory, if one does."""
    unit, kind = Unit("lw_code"), function_named(module, entry).function_type
    text = FunctionText(unit)
    parameters, returned = passed_types(kind.inputs), passed_types(kind.outputs)
    count = len(parameters) + len(returned)
    places = [text.compute(f"getelementptr i64, ptr %arguments, i64 {n}") for n in range(count)]
    arguments = [(passed, text.compute(f"load {passed}, ptr {place}")) for passed, place in zip(parameters, places)]
    results = text.call_function(returned, program.symbol(entry), [WORKER, *arguments])
    for passed, result, place in zip(returned, results, places[len(parameters) :]):
        text.line(f"store {passed} {result}, ptr {place}")
    text.finish("@lw_enter", [WORKER, ("ptr", "%arguments")], linkage="internal ")

    has_variables = any(isinstance(op, GlobalOp) and op.constant is None for op in module.ops)
    slots = program.summaries[entry].slots
    if device:
        unit.declarations[device] = f"@{device} = external constant i8"
        unit.table(["@lw_enter", 0, int(takes_turns or has_variables), f"@{device}"], "@lw_code")
    else:
        unit.table(["@lw_enter", slots, int(takes_turns or has_variables), 0], f"@lw_code{program.tag}")
    return unit


def link_text(units: Sequence[Unit], target: Target | Gpu) -> str:
    """One LLVM module that holds `units`."""
    body = "\n".join(unit.text for unit in units)
    wanted = {name.strip('"'): text for unit in units for name, text in unit.declarations.items()}
    present = {name.strip('"') for name in _GLOBAL.findall(body)}
    marks = "convergent" if isinstance(target, Gpu) else f'"prefer-vector-width"="{8 * target.vector_bytes}"'
    return "\n".join([
        f"target triple = {quoted(target.triple)}\n",
        body,
        *(text for name, text in wanted.items() if name not in present),
        f"\nattributes #0 = {{ nounwind {marks} }}",
        '!0 = !{!"branch_weights", i32 1, i32 4000}\n',
        *(_STAYS_SCALAR if "!llvm.loop" in body else ()),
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
