"""Walks all that a kernel runs, through its calls, with the facts that hold at each op."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from loopweave._analysis.effects import launches_kernels, reachable_functions
from loopweave._analysis.gpu.uniformity import UNIFORM, Fact, Level, Run, Uniformity, chain, without_mask
from loopweave._ir.diagnostics import IRError, error_at
from loopweave._ir.dialects import gpu, simt
from loopweave._ir.nesting import all_of, functions_in

_MAX_NOTES = 16


@dataclass(frozen=True)
class CallContext:
    """A function as one chain of calls reaches it."""

    run: Run
    calls: tuple[tuple[Operation, Run], ...] = ()
    control: tuple[Fact, ...] = (UNIFORM,)
    """The chain of what decides whether it is called."""

    def explain(self, fact: Fact) -> list[Fact]:
        return chain(fact, [caller.operands(call) for call, caller in self.calls])

    def control_of(self, op: Operation) -> list[Fact]:
        """The chain of what decides whether `op` runs."""
        outer = list(self.control)
        if op in self.run.unmasked:
            outer = _unmask(outer, op)
        elif outer[0].level and self.calls:
            outer.insert(0, Fact(outer[0].level, self.calls[-1][0], "it is reached through this call"))
        return max(self.explain(self.run.control[op]), outer, key=lambda links: links[0].level)


def _unmask(control: list[Fact], op: Operation) -> list[Fact]:
    return [without_mask(control[0], op), *control] if control[0].level == Level.LANE else control


def kernels_of(module: ModuleOp, analysis: Uniformity) -> list[Run]:
    functions = [f for f in functions_in(module) if gpu.is_kernel(f)]
    return [analysis.of_root(root) for root in (*all_of(gpu.LaunchOp, module), *functions)]


def roots_of(module: ModuleOp, analysis: Uniformity) -> list[Run]:
    """The kernels, and each function that neither the host nor another root runs, as if it were one."""
    roots = kernels_of(module, analysis)
    hosts = [function for function in functions_in(module) if launches_kernels(function)]
    covered = {function.sym_name for function in hosts}
    covered.update(
        callee.sym_name for root in (*hosts, *(run.root for run in roots)) for callee in reachable_functions(root)
    )
    for function in sorted(functions_in(module), key=lambda function: -len(reachable_functions(function))):
        if not gpu.is_kernel(function) and function.sym_name not in covered:
            roots.append(analysis.of_root(function))
            covered.update(callee.sym_name for callee in reachable_functions(function))
    return roots


def walk_calls(root: Run) -> Iterator[CallContext]:
    """Each function comes once for each way in which its arguments and its callers' control vary."""
    pending, seen = [CallContext(root)], set()
    while pending:
        yield (context := pending.pop())
        for call, callee in reversed(context.run.callees.items()):
            control = context.control_of(call)
            if simt.is_unmasked(callee.root):
                control = _unmask(control, call)
            following = replace(
                context, run=callee, calls=(*context.calls, (call, context.run)), control=tuple(control)
            )
            if (key := (callee, control[0].level, enclosing_unmasked(following))) not in seen:
                seen.add(key)
                pending.append(following)


def enclosing_unmasked(context: CallContext) -> func.FuncOp | None:
    """The innermost unmasked function on the way to this one, itself included."""
    functions = (run.root for run in (context.run, *(caller for _, caller in reversed(context.calls))))
    return next((f for f in functions if isinstance(f, func.FuncOp) and simt.is_unmasked(f)), None)


def traced_error(op: Operation, message: str, links: list[Fact]) -> IRError:
    """Its notes lead to the value that varies. Of a long chain they show both ends."""
    shown = links if len(links) <= _MAX_NOTES else links[: _MAX_NOTES // 2] + links[-_MAX_NOTES // 2 :]
    return error_at(op, message, *((link.op, link.note) for link in shown if link.op is not None))
