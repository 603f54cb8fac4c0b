"""Finds the matrix products in loops that people wrote, whatever their order and whatever stands around them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts
from loopweave._analysis.affine.reductions import reductions_of, update_ending_in
from loopweave._analysis.effects import is_inside, is_speculatable
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.indexing import span_of, step_of, trip_count, values_in
from loopweave._ir.loops import body_of, carried_by, index_value, yielded_by
from loopweave._support.symbolic import linear_coefficient, symbol

_FEWEST_TRIPS = 8
_MAX_TERMS = 4


@dataclass(frozen=True)
class Term:
    sign: int
    factors: tuple[SSAValue, SSAValue]


@dataclass(frozen=True)
class Product:
    """For each point of the `axes`, the loops in `sums` add terms to an element or a carried value."""

    nest: list[ForOp]
    """All of those loops, from the outermost in."""
    sums: list[ForOp]
    terms: list[Term]
    store: Access | None
    """None if the sum is carried."""

    @property
    def axes(self) -> list[ForOp]:
        return [loop for loop in self.nest if loop not in self.sums]


def loops_behind(value: SSAValue, nest: Sequence[ForOp]) -> set[ForOp] | None:
    """Those whose indices it is computed from. None if it depends on more than arithmetic and loads."""
    found, pending, seen = set(), [value], {value}
    while pending:
        value = pending.pop()
        if loops := [loop for loop in nest if index_value(loop) is value]:
            found.update(loops)
        elif is_inside(value, nest[0]):
            if not isinstance(op := value.owner, Operation) or not (is_speculatable(op) or access_of(op)):
                return None
            pending += [operand for operand in op.operands if operand not in seen]
            seen.update(op.operands)
    return found


def find_product(leaf: ForOp) -> Product | None:
    stores = [access for access in map(access_of, body_of(leaf)) if access and access.writes]
    if len(stores) + len(leaf.results) != 1 or not _only_computes(leaf, stores[0].op if stores else None):
        return None
    store = stores[0] if stores else None
    if store is not None and (update := update_ending_in(store)):
        start, end = update[0].value, store.value
    elif store is None and reductions_of(leaf):
        (start,), (end,) = carried_by(leaf), yielded_by(leaf.body.block)
    else:
        return None
    terms = _terms(end, start, 1)
    if not terms or len(terms) > _MAX_TERMS or start.type == types.INDEX or types.bits_of(start.type) < 32:
        return None
    nest, perfect = [leaf], [leaf]
    while isinstance(parent := nest[0].parent_op(), ForOp) and not parent.attributes:
        if perfect[0] is nest[0] and _only_computes(parent, nest[0]) and _passes_sum_on(parent, nest[0]):
            perfect.insert(0, parent)
        nest.insert(0, parent)
        product = Product(list(nest), _summed(perfect, store), terms, store)
        if product.sums and _has_rows_and_columns(product):
            return product if _has_simple_ranges(product) and _can_run_first(product, start) else None
    return None


def _only_computes(loop: ForOp, exception: Operation | None) -> bool:
    others = (op for op in body_of(loop) if op is not exception)
    return all(is_speculatable(op) or ((access := access_of(op)) and not access.writes) for op in others)


def _passes_sum_on(parent: ForOp, loop: ForOp) -> bool:
    if list(carried_by(parent)) != list(loop.inits) or list(yielded_by(parent.body.block)) != list(loop.results):
        return False
    return all(value.has_one_use() for value in (*loop.inits, *loop.results))


def _summed(perfect: Sequence[ForOp], store: Access | None) -> list[ForOp]:
    if store is None:
        return list(perfect)
    behind = [loops_behind(index, perfect) for index in store.indices]
    return [] if None in behind else [loop for loop in perfect if not any(loop in (each or ()) for each in behind)]


def _terms(value: SSAValue, total: SSAValue, sign: int) -> list[Term] | None:
    """Of a value that is `total` with products added."""
    if value is total:
        return []
    if not isinstance(op := value.owner, Operation):
        return None
    if op.name in ("arith.mulf", "arith.muli"):
        return [Term(sign, (op.operands[0], op.operands[1]))]
    if op.name == "math.fma":
        parts = [[Term(sign, (op.operands[0], op.operands[1]))], _terms(op.operands[2], total, sign)]
    elif op.name in ("arith.addf", "arith.addi", "arith.subf", "arith.subi") and value.has_one_use():
        signs = sign, -sign if "sub" in op.name else sign
        parts = [_terms(operand, total, own) for operand, own in zip(op.operands, signs)]
    else:
        return None
    return None if None in parts else [term for part in parts for term in part or ()]


def _has_rows_and_columns(product: Product) -> bool:
    """Whether each factor is used again along some axis. A short axis gives too little of that."""
    long = {loop for loop in product.axes if (trip_count(*span_of(loop)) or _FEWEST_TRIPS) >= _FEWEST_TRIPS}
    for term in product.terms:
        first, second = (loops_behind(factor, product.nest) for factor in term.factors)
        if first is None or second is None or not first & second >= set(product.sums):
            return False
        if not (first - second) & long or not (second - first) & long or first | second != set(product.nest):
            return False
    return True


def _has_simple_ranges(product: Product) -> bool:
    """Boxes, but that an axis may have one bound which moves with the first axis, as in a triangle."""
    first, *others = product.axes
    index = index_value(first)
    for loop in product.nest:
        lowers, uppers, _ = span_of(loop)
        if step_of(loop) != 1 or len(lowers) + len(uppers) > 2:
            return False
        slopes = [linear_coefficient(bound, index) if loop in others else 0 for bound in (*lowers, *uppers)]
        if None in slopes or sum(abs(slope or 0) for slope in slopes) > 1:
            return False
        rests = (bound - (slope or 0) * symbol(index) for bound, slope in zip((*lowers, *uppers), slopes))
        if any(is_inside(value, product.nest[0]) for value in values_in(*rests)):
            return False
    return True


def _can_run_first(product: Product, start: SSAValue) -> bool:
    """Whether all of the product's loads may come before the rest of its nest."""
    root, leaf = product.nest[0], product.nest[-1]
    for op in root.walk():
        if op is leaf:
            break
        if op.name == "cf.assert":
            return False
    loads = {
        op for loop in product.nest for op in body_of(loop) if access_of(op) and op.results and op is not start.owner
    }
    needed = {op for op in loads if product.sums[0].is_ancestor(op) or _feeds(op.results[0], product)}
    conflicts, index = Conflicts([root]), symbol(index_value(root))
    order = {site.op: number for number, site in enumerate(conflicts.sites)}
    for store, load in (pair for buffer in conflicts.shared for pair in conflicts.pairs(buffer)):
        if store.op is root:
            return False
        if store.writes and load.op in needed and (system := conflicts.meeting(store, load)) is not None:
            holders = [root.body.block.find_ancestor_op_in_block(site.op) for site in (store, load)]
            is_later = holders[0] is not holders[1] and order[store.op] > order[load.op]
            if system.is_feasible(system.growth(index) - int(is_later)):
                return False
    return not any(conflicts.varies(site.buffer) for site in conflicts.sites if site.op in needed)


def _feeds(value: SSAValue, product: Product) -> bool:
    pending = [factor for term in product.terms for factor in term.factors]
    seen = set(pending)
    while pending:
        if isinstance(op := pending.pop().owner, Operation) and product.nest[0].is_ancestor(op):
            pending += [operand for operand in op.operands if operand not in seen]
            seen.update(op.operands)
    return value in seen
