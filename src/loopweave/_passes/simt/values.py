"""Lowers the ops of a kernel that have no regions, for one subgroup."""

from __future__ import annotations

import functools
import operator
from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, cast

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.effects import ALLOCATIONS, DIVISIONS, VIEWS, is_memref
from loopweave._analysis.gpu.ranges import id_of
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.diagnostics import IRError, error_at
from loopweave._ir.dialects import gpu, gpu_ops
from loopweave._ir.dialects.arith_ops import CmpiOp
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import apply_map, constant_of
from loopweave._ir.layouts import row_major
from loopweave._passes.simt import exchanges, memory
from loopweave._passes.simt.forms import LANE, Memory, Test, at_lane, has_vector, interval_of, is_vector, may_vary
from loopweave._passes.simt.lanes import Lanes
from loopweave._support.symbolic import Dim, Expr, ceil_div, leaves, maximum, minimum, product, symbol, unflatten

_ON_INDICES: dict[str, Callable[[Dim, Dim], Dim]] = {
    "arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul,
    "arith.minsi": minimum, "arith.maxsi": maximum,
}  # fmt: skip
_MAP_OPS = {"affine.apply": minimum, "affine.min": minimum, "affine.max": maximum}
_REDUCTIONS = {"add": ("addi", "addf"), "mul": ("muli", "mulf"), "and": ("andi",), "or": ("ori",), "xor": ("xori",)}
_MAX_LEAVES = 24
_HUGE = 2**61


def cannot_run(op: Operation, why: str = "on these operands") -> IRError:
    return error_at(op, f"the target 'simt' cannot run '{op.name}' {why}")


class Values(Lanes):
    """`forms` has what each of the kernel's values has become."""

    def __init__(
        self, builder: Builder, is_uniform: Callable[[SSAValue], bool], keeps_patterns: bool, count: int
    ) -> None:
        super().__init__(builder, count)
        self.is_uniform, self.keeps_patterns = is_uniform, keeps_patterns
        self.forms: ChainMap[SSAValue, Any] = ChainMap()
        self.grid: Sequence[Dim] = ()
        self.block_ids: Sequence[Dim] = ()
        self.block: Sequence[Dim] = ()
        self.subgroup: Dim = 0

    def define(self, value: SSAValue, form: Any) -> None:
        """A uniform number is made a scalar here, while the mask is that under which it is uniform."""
        self.forms[value] = self._settled(value, form)

    def _settled(self, value: SSAValue, form: Any) -> Any:
        if isinstance(form, tuple):
            return tuple(self._settled(value, part) for part in form)
        if isinstance(form, Memory):
            return form
        is_long = isinstance(form, Expr) and sum(1 for _ in leaves(form)) > _MAX_LEAVES
        if self.is_uniform(value):
            form = (
                at_lane(form, 0)
                if isinstance(form, int | Expr) and not (has_vector(form) or is_long)
                else self.scalar(form)
            )
        elif is_long or not self.keeps_patterns:
            form = self.vector(form)
        if isinstance(form, SSAValue) and types.element_of(form.type) == types.INDEX:
            return symbol(form) if (number := constant_of(form)) is None else number
        return form

    def lower(self, op: Any) -> None:
        self.b.location, name = op.location, op.name
        operands = [self.forms[operand] for operand in op.operands]
        if (access := access_of(op)) is not None:
            results = self._access(access)
        elif name in gpu_ops.IDS:
            results = [self._id(op)]
        elif name.startswith("memref."):
            results = self._memref_op(op, operands)
        elif name == "cf.assert":
            self.b.require(self.holds_for_all(operands[0]), op.msg.data)
            results = []
        elif name == "nvvm.vote.sync":
            results = [exchanges.vote(self, op.get("kind").data, *operands)]
        elif name == "gpu.shuffle":
            pairs = [exchanges.shuffle(self, op.get("mode").data, part, *operands[1:]) for part in _parts(operands[0])]
            results = [_like(op.results[0], [moved for moved, _ in pairs]), pairs[0][1]]
        elif name == "gpu.subgroup_reduce":
            results = [_like(op.results[0], [exchanges.reduce(self, op, part) for part in _parts(operands[0])])]
        elif name in _MAP_OPS:
            results = [functools.reduce(_MAP_OPS[name], apply_map(op.map.data, operands))]
        elif name == "arith.constant":
            is_list = isinstance(op.value, DenseIntOrFPElementsAttr)
            numbers, element = (
                op.value.get_values() if is_list else [op.value.value.data],
                types.element_of(op.result.type),
            )
            results = [_like(op.result, [self.b.constant(number, element) for number in numbers])]
        elif name.startswith("vector.") and len(op.results) == 1:
            results = [self._vector_op(op, operands)]
        elif name.startswith(("arith.", "math.")) and len(op.results) == 1 and not is_memref(op.results[0]):
            columns = zip(
                *(form if isinstance(form, tuple) else [form] * len(_elements(op.results[0])) for form in operands)
            )
            results = [_like(op.results[0], [self._compute(op, name, column) for column in columns])]
        else:
            raise cannot_run(op)
        for result, form in zip(op.results, results, strict=True):
            self.define(result, form)

    def _id(self, op: Any) -> Dim:
        lane, block = symbol(LANE), self.block
        if block[0] % SUBGROUP_SIZE == 0:
            *rows, column = unflatten(self.subgroup, [block[2], block[1], block[0] // SUBGROUP_SIZE])
            threads = [column * SUBGROUP_SIZE + lane, *rows[::-1]]
        else:
            threads = unflatten(self.subgroup * SUBGROUP_SIZE + lane, block[::-1])[::-1]
        # No lane that exists needs the remainder along the last axis that has a size.
        last = max((axis for axis in range(3) if block[axis] != 1), default=0)
        threads = [self.subgroup * SUBGROUP_SIZE + lane, 0, 0] if last == 0 else threads
        threads[last + 1 :] = [0] * (2 - last)
        if op.name == "gpu.global_id":
            axis = gpu.AXES.index(op.get("dimension").data)
            return self.block_ids[axis] * block[axis] + threads[axis]
        if (found := id_of(op.results[0])) is not None:
            return (self.block_ids, threads, self.grid, block)[gpu.ID_OPS.index(found[0])][gpu.AXES.index(found[1])]
        ids = (lane, self.subgroup, ceil_div(product(block), SUBGROUP_SIZE), SUBGROUP_SIZE)
        return ids[gpu_ops.SUBGROUP_IDS.index(op.name)]

    def _access(self, access: Access) -> list[Any]:
        if not access.is_plain:
            raise cannot_run(access.op, "inside a kernel")
        where, subscripts = self.forms[access.memref], [self.forms[index] for index in access.indices]
        subscripts = subscripts if access.map is None else apply_map(access.map.data, subscripts)
        points = [[*subscripts[:-1], subscripts[-1] + n] for n in range(access.lanes)] if access.lanes else [subscripts]
        if not access.writes:
            is_uniform = self.is_uniform(access.value)
            return [_like(access.value, [memory.load(self, where, point, is_uniform=is_uniform) for point in points])]
        for part, point in zip(_parts(self.forms[access.value]), points):
            memory.store(self, part, where, point)
        return []

    def _memref_op(self, op: Any, operands: Sequence[Any]) -> list[Any]:
        b, name = self.b, op.name
        if name in ("memref.dealloc", "memref.prefetch"):
            return []
        if name == "memref.dim" and isinstance(operands[1], int) and 0 <= operands[1] < len(operands[0].sizes):
            return [operands[0].sizes[operands[1]]]
        if name == "memref.atomic_rmw":
            return [memory.atomic(self, op, operands[0], operands[1], operands[2:])]
        if name in ALLOCATIONS:
            return [self.private_memory(op, op.results[0])]
        if name == "memref.copy" and all(self.is_uniform(v) or None not in types.shape_of(v.type) for v in op.operands):
            with ExitStack() as loops:
                ends = [symbol(self.scalar(size)) for size in operands[0].sizes]
                point = [loops.enter_context(b.loop([0], [end])).indices[0] for end in ends]
                memory.store(self, memory.load(self, operands[0], point), operands[1], point)
            return []
        if name == "memref.view" and self.is_uniform(op.results[0]):
            source, shift, *dynamic = operands
            sizes, element = (
                types.fill_in(types.shape_of(op.results[0].type), iter(dynamic)),
                op.results[0].type.element_type,
            )
            flat = b.view(source.flat, source.offset + shift, element, [symbol(b.index(product(sizes)))])
            return [Memory(0, sizes, row_major(sizes), flat)]
        if name in VIEWS and (view := operands[0].viewed_by(op, operands[1:])) is not None:
            return [view]
        raise cannot_run(op)

    def private_memory(self, op: Operation, buffer: SSAValue, subgroup: Dim = 0, subgroups: Dim = 1) -> Memory:
        kind = buffer.type
        if None in types.shape_of(kind) or not types.is_dense(kind) or gpu.is_workgroup(kind):
            raise error_at(op, "a thread can allocate only private memory of a static shape")
        sizes = types.fill_in(types.shape_of(kind), iter(()))
        return memory.private_memory(self.b, types.element_of(kind), sizes, subgroup, subgroups)

    def _vector_op(self, op: Any, operands: Sequence[Any]) -> Any:
        name, result = op.name.removeprefix("vector."), op.results[0]
        if name == "broadcast" and not isinstance(operands[0], tuple):
            return tuple(operands[0] for _ in _elements(result))
        if name == "from_elements":
            return tuple(operands)
        if name == "shuffle":
            return tuple((*operands[0], *operands[1])[max(pick, 0)] for pick in op.mask.get_values())
        if name == "fma":
            return tuple(self._compute(op, "math.fma", column) for column in zip(*operands))
        if name == "reduction":
            kind = op.kind.data.value
            combiner = f"arith.{_REDUCTIONS[kind][types.is_float(result.type)] if kind in _REDUCTIONS else kind}"
            return functools.reduce(lambda *pair: self._compute(op, combiner, pair), (*operands[1:], *operands[0]))
        if name in ("extract", "insert") and len(op.static_position) == 1:
            parts = operands[name == "insert"]
            place = operands[-1] if op.dynamic_position else op.static_position.get_values()[0]
            if isinstance(place, int) and 0 <= place < len(parts):
                return parts[place] if name == "extract" else (*parts[:place], operands[0], *parts[place + 1 :])
        raise cannot_run(op)

    def _compute(self, op: Any, name: str, operands: Sequence[Any]) -> Any:
        """One element of the result."""
        b, element = self.b, types.element_of(op.results[0].type)
        if (lazy := _as_expression(op, name, operands)) is not None:
            return lazy
        properties = op.properties if name == op.name else None
        if not any(map(may_vary, operands)):
            return b.value(name, *map(self.scalar, operands), to=element, properties=properties)
        vectors = [*map(self.vector, operands)]
        if name in DIVISIONS and self.mask is not None and _constant(operands[1]) in (None, 0, -1):
            vectors[1] = b.select(self.mask, vectors[1], b.constant(1, vectors[1].type))
        return b.value(name, *vectors, to=self.wide(element), properties=properties)


def _constant(form: Any) -> int | None:
    return form if isinstance(form, int) else constant_of(form) if isinstance(form, SSAValue) else None


def _as_expression(op: Operation, name: str, operands: Sequence[Any]) -> Dim | Test | None:
    if name == "arith.andi" and all(isinstance(form, Test) for form in operands):
        return Test(operands[0].constraints + operands[1].constraints)
    if len(operands) != 2 or not all(isinstance(form, int | Expr) for form in operands):
        return None
    lhs, rhs = cast("Sequence[Dim]", operands)
    if name in _ON_INDICES:
        return _ON_INDICES[name](lhs, rhs)
    is_natural = all(low >= 0 and high < 2**63 for low, high in map(interval_of, operands))
    if isinstance(op, CmpiOp):
        return _as_test(op.predicate_name, lhs, rhs, is_natural)
    if not isinstance(rhs, int) or not is_natural:
        return None
    if name in ("arith.divui", "arith.divsi", "arith.floordivsi", "arith.remui", "arith.remsi") and rhs:
        return lhs // rhs if "div" in name else lhs % rhs
    if name in ("arith.shrui", "arith.shrsi", "arith.shli") and rhs < 32:
        return lhs * (1 << rhs) if name == "arith.shli" else lhs // (1 << rhs)
    return lhs % (rhs + 1) if name == "arith.andi" and rhs & (rhs + 1) == 0 else None


def _as_test(predicate: str, lhs: Dim, rhs: Dim, is_natural: bool) -> Test | None:
    if has_vector(lhs) or has_vector(rhs) or predicate == "ne" or (predicate[0] == "u" and not is_natural):
        return None
    if (predicate, rhs) == ("sge", 0):
        return Test((lhs,))
    # The difference must not overflow. Against a side that is bounded, the other can be clamped.
    bounded = [max(map(abs, interval_of(side))) < _HUGE for side in (lhs, rhs)]
    if not all(
        is_small or (other and not may_vary(side)) for side, is_small, other in zip((lhs, rhs), bounded, bounded[::-1])
    ):
        return None
    lhs, rhs = (
        side if is_small else minimum(maximum(side, -_HUGE), _HUGE) for side, is_small in zip((lhs, rhs), bounded)
    )
    if predicate == "eq":
        return Test((lhs - rhs, rhs - lhs))
    return Test(((rhs - lhs if predicate[1] == "l" else lhs - rhs) - (predicate[2] == "t"),))


def _elements(value: SSAValue) -> range:
    return range(types.lanes_of(value.type) or 1)


def _parts(form: Any) -> Sequence[Any]:
    return form if isinstance(form, tuple) else [form]


def _like(value: SSAValue, parts: Sequence[Any]) -> Any:
    return tuple(parts) if is_vector(value) else parts[0]
