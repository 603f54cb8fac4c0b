"""`--print-uniformity`: shows the analysis as a remark for each value. A function gets the worst of its calls."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.gpu.call_walk import roots_of, walk_calls
from loopweave._analysis.gpu.uniformity import Fact, Level, Uniformity
from loopweave._ir.diagnostics import remark
from loopweave._ir.nesting import blocks_in

_VERDICTS = {Level.BLOCK: "is uniform", Level.SUBGROUP: "is uniform within a subgroup", Level.LANE: "varies"}


def print_uniformity(module: ModuleOp) -> None:
    found: dict[tuple[Operation, SSAValue], list[Fact]] = {}
    for context in (context for root in roots_of(module, Uniformity()) for context in walk_calls(root)):
        run = context.run
        for op in (run.root, *run.control):
            for value in (*op.results, *(a for block in blocks_in(op) for a in block.args if a.uses)):
                if (op, value) not in found or run[value].level > found[op, value][0].level:
                    found[op, value] = context.explain(run[value]) if run[value].level else [run[value]]
    for (op, value), links in found.items():
        kind = "result" if value.owner is op else "argument"
        name = f"%{value.name_hint}" if value.name_hint else f"{kind} {getattr(value, 'index', 0)}"
        remark(op, f"{name} {_VERDICTS[links[0].level]}" + (f": {links[-1].note}" if links[0].level else ""))
