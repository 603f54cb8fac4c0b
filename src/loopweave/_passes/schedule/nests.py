"""Which nests may be scheduled, and loops over the points that satisfy some constraints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loopweave._analysis.effects import reachable_functions, untraced_memref
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.dialects import gpu, krnl
from loopweave._ir.indexing import is_symbol, values_in
from loopweave._ir.loops import Loop, outermost_loops
from loopweave._ir.nesting import Function, all_of, ancestors, functions_in
from loopweave._passes.scalars.simplify import needed_bounds
from loopweave._support.symbolic import Dim, ceil_div, linear_coefficient, substitute, symbol

THREADED: Mapping[str, Attribute] = {krnl.PARALLEL: UnitAttr(), krnl.AUTOMATIC: UnitAttr()}
SETTLED: Mapping[str, Attribute] = {krnl.AUTOMATIC: UnitAttr()}
"""For a loop that must run in order, which later passes need not examine."""
SHORT: Mapping[str, Attribute] = {krnl.SCALAR: UnitAttr()}
_WRITTEN = (krnl.PARALLEL, krnl.SCHEDULED, krnl.UNROLL, krnl.VECTOR, krnl.MAPPING)


def mark_device_code(module: ModuleOp) -> None:
    """What a launch calls runs on many threads at once, which no automatic schedule reckons with."""
    called = [callee for launch in all_of(gpu.LaunchOp, module) for callee in reachable_functions(launch)]
    for function in functions_in(module):
        if function in called or function.parent_op() is not module:
            function.attributes[krnl.SCHEDULED] = UnitAttr()


def may_schedule(function: Function) -> bool:
    return (
        krnl.SCHEDULED not in function.attributes
        and len(function.body.blocks) == 1
        and untraced_memref(function) is None
        and not any(op.name.startswith(("gpu.", "nvvm.", "simt.")) for op in function.walk())
    )


def has_written_schedule(root: Operation) -> bool:
    return any(
        krnl.AUTOMATIC not in op.attributes and not op.attributes.keys().isdisjoint(_WRITTEN) for op in root.walk()
    )


def free_nests(function: Function) -> list[Loop]:
    """The outermost loops in which nothing has a written schedule."""
    return (
        [loop for loop in outermost_loops(function) if not has_written_schedule(loop)] if may_schedule(function) else []
    )


def has_collapsed_loop(root: Operation) -> bool:
    return any(krnl.COLLAPSED in op.attributes for op in root.walk())


def is_under_threads(op: Operation) -> bool:
    return any(krnl.PARALLEL in parent.attributes for parent in ancestors(op))


def are_symbols(*indices: Dim) -> bool:
    return all(map(is_symbol, values_in(*indices)))


def new_index(name: str) -> SSAValue:
    """A leaf that stands for the index of a loop that is not built yet."""
    value = Block(arg_types=[types.INDEX]).args[0]
    value.name_hint = name
    return value


def is_linear_in(constraints: Sequence[Dim], indices: Sequence[SSAValue]) -> bool:
    return all(linear_coefficient(c, index) is not None for c in constraints for index in indices)


def bounds_on(index: SSAValue, constraints: Sequence[Dim]) -> tuple[list[Dim], list[Dim]]:
    lowers, uppers = [], []
    for constraint in constraints:
        slope = linear_coefficient(constraint, index) or 0
        rest = constraint - slope * symbol(index)
        if slope > 0:
            lowers.append(ceil_div(-rest, slope))
        elif slope < 0:
            uppers.append(rest // -slope + 1)
    return lowers, uppers


def without(index: SSAValue, constraints: Sequence[Dim]) -> list[Dim]:
    """What they imply of the other values, by Fourier and Motzkin's elimination."""
    sloped = [(constraint, linear_coefficient(constraint, index) or 0) for constraint in constraints]
    kept = [constraint for constraint, slope in sloped if not slope]
    kept += [low * -down + high * up for low, up in sloped if up > 0 for high, down in sloped if down < 0]
    return [constraint for constraint in dict.fromkeys(kept) if not isinstance(constraint, int) or constraint < 0]


@contextmanager
def nest_over(
    b: Builder,
    order: Sequence[SSAValue],
    constraints: Sequence[Dim],
    marks: Mapping[SSAValue, Mapping[str, Attribute]] | None = None,
) -> Iterator[dict[SSAValue, Dim]]:
    """Gives the new index for each of `order`. Each constraint must have one of them, and be linear in all."""
    levels = [list(constraints)]
    for index in reversed(order[1:]):
        levels.insert(0, without(index, levels[0]))
    indices: dict[SSAValue, Dim] = {}
    with ExitStack() as loops:
        for index, level in zip(order, levels):
            lowers, uppers = (
                [substitute(bound, lambda leaf: indices.get(leaf, symbol(leaf))) for bound in side]
                for side in bounds_on(index, level)
            )
            bounds = needed_bounds(b.insertion_block, lowers, uppers)
            body = loops.enter_context(b.loop(*bounds, attributes=(marks or {}).get(index)))
            body.op.regions[0].block.args[0].name_hint = index.name_hint
            indices[index] = body.indices[0]
        yield indices
