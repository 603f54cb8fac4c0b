"""`--schedule-products`: gives each matrix product in a nest the schedule of a model's contractions."""

from __future__ import annotations

from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import ModuleOp

from loopweave._analysis.affine.products import Product, find_product
from loopweave._ir.build.builder import Builder
from loopweave._ir.dialects import krnl
from loopweave._ir.loops import is_innermost
from loopweave._ir.nesting import Function, all_of, functions_in
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.schedule.nests import free_nests
from loopweave._target.cpu import Target


def schedule_products(module: ModuleOp, target: Target) -> None:
    callees = None
    for function in functions_in(module):
        if not function.attributes.keys().isdisjoint((krnl.FINAL, krnl.EXACT)):
            continue
        declined: set[ForOp] = set()
        # A rewrite copies the other leaves of its nest, so the search starts again.
        while found := _next_product(function, declined):
            # Most kernels have no product, and need not wait for the lowerings to load.
            from loopweave._passes.schedule.contractions import Callees, Rewrite

            callees = callees or Callees(module, target)
            Rewrite(Builder(function), found, callees).run()
            remove_dead_code(function)


def _next_product(function: Function, declined: set[ForOp]) -> Product | None:
    for leaf in (loop for nest in free_nests(function) for loop in all_of(ForOp, nest) if loop not in declined):
        if is_innermost(leaf) and (found := find_product(leaf)):
            return found
        declined.add(leaf)
    return None
