"""`--schedule-products`: gives each matrix product in a nest the schedule of a model's contractions."""

from __future__ import annotations

import math

from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import ModuleOp

from loopweave._analysis.affine.products import Product, find_product
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import span_of, typical_trips
from loopweave._ir.loops import is_innermost
from loopweave._ir.nesting import Function, all_of, functions_in
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.schedule.nests import free_nests
from loopweave._target.cpu import Target
from loopweave._target.gpu import Gpu

_FEWEST_TERMS_ON_A_GPU = 8


def schedule_products(module: ModuleOp, target: Target | Gpu) -> None:
    callees = None
    for function in functions_in(module):
        if not function.attributes.keys().isdisjoint((krnl.FINAL, krnl.EXACT)):
            continue
        declined: set[ForOp] = set()
        # A rewrite copies the other leaves of its nest, so the search starts again.
        while found := _next_product(function, declined, target):
            # Most kernels have no product, and need not wait for the lowerings to load.
            from loopweave._passes.schedule.contractions import Callees, Rewrite

            callees = callees or Callees(module, target)
            Rewrite(Builder(function), found, callees).run()
            remove_dead_code(function)


def _next_product(function: Function, declined: set[ForOp], target: Target | Gpu) -> Product | None:
    for leaf in (loop for nest in free_nests(function) for loop in all_of(ForOp, nest) if loop not in declined):
        if is_innermost(leaf) and (found := find_product(leaf)) and _has_schedule(found, target):
            return found
        declined.add(leaf)
    return None


def _has_schedule(found: Product, target: Target | Gpu) -> bool:
    if isinstance(target, Target):
        return True
    terms = math.prod(typical_trips(*span_of(loop)) for loop in found.sums)
    return found.terms[0].factors[0].type == types.floating(32) and terms >= _FEWEST_TERMS_ON_A_GPU
