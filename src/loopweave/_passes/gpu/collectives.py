"""`--gpu-expand-collectives`: spells reductions, broadcasts and derived ids with shuffles and thread ids."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import MemRefType, StringAttr, SymbolRefAttr, UnitAttr, i32
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.gpu.ranges import known_sizes
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import gpu, gpu_ops
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.dialects.memref_ops import GlobalOp
from loopweave._ir.nesting import Function, fresh_symbol
from loopweave._support.symbolic import Dim, ceil_div, flatten, minimum, product, symbol
from loopweave._target.gpu import Gpu

_EXPANDED = {
    f"gpu.{name}"
    for name in (
        "global_id",
        "subgroup_id",
        "num_subgroups",
        "subgroup_size",
        "subgroup_broadcast",
        "subgroup_reduce",
        "all_reduce",
    )
}


def declare_workgroup_memory(b: Builder, kind: Any, stem: str) -> SSAValue:
    """A buffer for each block, as a global beside the function."""
    block = b.function.parent
    assert block is not None
    name = fresh_symbol(block.parent_op(), stem)
    properties = {"sym_name": StringAttr(name), "sym_visibility": StringAttr("private"), "initial_value": UnitAttr()}
    declaration = GlobalOp.create(properties={**properties, "type": kind}, location=b.location)
    if not gpu.is_workgroup(kind):
        declaration.attributes[gpu.IN_WORKGROUP] = UnitAttr()
    block.insert_op_before(declaration, b.function)
    return b.value("memref.get_global", to=kind, properties={"name": SymbolRefAttr(name)})


def expand_collectives(function: Function, is_native: Callable[[Operation], bool] = lambda _: False) -> None:
    """Assumes that kernels are outlined. All threads of a subgroup, or of a block, must reach each such op."""
    expander = _Expander(function)
    while ops := [op for op in function.walk() if op.name in _EXPANDED and not is_native(op)]:
        for op in ops:
            expander.b.move_before(op)
            result = getattr(expander, op.name.removeprefix("gpu."))(op)
            erase(op, [result if isinstance(result, SSAValue) else expander.b.index(result)])


class _Expander:
    """It has a method for each op, under the op's name."""

    def __init__(self, function: Function) -> None:
        self.b = Builder(function)

    def _id(self, name: str, axis: str) -> Dim:
        return symbol(self.b.value(f"gpu.{name}", to=types.INDEX, properties={"dimension": gpu_ops.Dimension(axis)}))

    def _sizes(self) -> list[Dim]:
        known = known_sizes(self.b.function, of_block=True)
        return [size or self._id("block_dim", axis) for size, axis in zip(known, gpu.AXES)]

    def _thread(self) -> Dim:
        sizes = self._sizes()
        ids = [0 if size == 1 else self._id("thread_id", axis) for axis, size in zip(gpu.AXES, sizes)]
        return flatten(ids[::-1], sizes[::-1])

    def _int32(self, index: Dim) -> SSAValue:
        b = self.b
        return b.constant(index, i32) if isinstance(index, int) else b.value("arith.index_cast", b.index(index), to=i32)

    def _shuffle(self, mode: str, value: SSAValue, offset: SSAValue, width: SSAValue) -> Sequence[SSAValue]:
        kinds, properties = [value.type, types.integer(1)], {"mode": gpu_ops.ShuffleMode(mode)}
        return self.b.create("gpu.shuffle", [value, offset, width], kinds, properties).results

    def global_id(self, op: Any) -> Dim:
        axis = op.get("dimension").data
        return self._id("block_id", axis) * self._sizes()[gpu.AXES.index(axis)] + self._id("thread_id", axis)

    def subgroup_id(self, _: Operation) -> Dim:
        return self._thread() // SUBGROUP_SIZE

    def num_subgroups(self, _: Operation) -> Dim:
        return ceil_div(product(self._sizes()), SUBGROUP_SIZE)

    def subgroup_size(self, _: Operation) -> Dim:
        return SUBGROUP_SIZE

    def subgroup_broadcast(self, op: Operation) -> SSAValue:
        value, lane, *_ = *op.operands, self._int32(0)
        return self._shuffle("idx", value, lane, self._int32(SUBGROUP_SIZE))[0]

    def _combine(self, op: Any, first: SSAValue, second: SSAValue) -> SSAValue:
        if (name := gpu_ops.combiner_of(op)) is not None:
            return self.b.value(name, first, second)
        copier, block = Copier(self.b), op.regions[0].block
        copier.bind(block.args, [first, second])
        return copier.value(copier.copy_body(block)[0])

    def subgroup_reduce(self, op: Any) -> SSAValue:
        b, value, (size, stride) = self.b, op.operands[0], op.cluster
        threads = product(self._sizes())
        is_full = threads % SUBGROUP_SIZE == 0
        lanes = SUBGROUP_SIZE if is_full else minimum(threads - self.subgroup_id(op) * SUBGROUP_SIZE, SUBGROUP_SIZE)
        width = self._int32(lanes)
        for step in reversed(range(size.bit_length() - 1)):
            other, is_valid = self._shuffle("xor", value, self._int32(stride << step), width)
            total = self._combine(op, value, other)
            value = total if is_full else b.select(is_valid, total, value)
        if is_full and gpu_ops.combiner_of(op):
            return value  # type: ignore[no-any-return]
        # With lanes missing, or an op that may not commute, only a cluster's first lane is sure of the result.
        lane = Number(b, self._int32(self._thread() % SUBGROUP_SIZE))
        return self._shuffle("idx", value, (lane & ~((size - 1) * stride)).value, width)[0]

    def all_reduce(self, op: Any) -> SSAValue:
        b, thread = self.b, self._thread()
        if op.get("op") is None:
            partial = self.subgroup_reduce(op)
        else:
            partial = b.value("gpu.subgroup_reduce", op.operands[0], properties={"op": op.get("op")})
        kind = MemRefType(partial.type, [Gpu.MAX_THREADS // SUBGROUP_SIZE], memory_space=gpu.WORKGROUP)
        partials = declare_workgroup_memory(b, kind, "partials")
        b.guarded([-(thread % SUBGROUP_SIZE)], functools.partial(b.store, partial, partials, [thread // SUBGROUP_SIZE]))
        b.create("gpu.barrier")
        with b.loop([1], [self.num_subgroups(op)], 1, [b.load(partials, [0])]) as body:
            body.yields = [self._combine(op, body.carried[0], b.load(partials, body.indices))]
        # The next use, in a loop, must wait for these loads.
        b.create("gpu.barrier")
        return body.results[0]
