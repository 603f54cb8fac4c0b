"""Emits the body of a function as LLVM text: loops, memory and calls, straight from affine IR."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from xdsl.dialects import affine, arith, cf, func, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loopweave._codegen.addressing import Addressing, MemRef, Register, interval_of
from loopweave._codegen.arithmetic import constant, emit_arithmetic
from loopweave._codegen.llvm_text import FunctionText, Unit, overload, quoted, stored_type, type_name, with_lanes
from loopweave._ir import krnl, types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.indexing import apply_map, step_of, trip_count
from loopweave._ir.upstream import PrefetchOp
from loopweave._support.errors import ModelError
from loopweave._support.symbolic import Dim, maximum, minimum, product, symbol

WORKER = ("ptr", "%worker")
_MAX_STACK_BYTES = 32 * 1024
_INDEX_OPS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": minimum,
    "arith.maxsi": maximum,
    "arith.floordivsi": operator.floordiv,
}


@dataclass
class Summary:
    """What a function's callers need to know about it."""

    slots: int = 0
    """The scratch slots of a thread that it and its callees use, from 0."""
    may_fail: bool = False


class Emitter:
    """An index stays an expression until an instruction needs it; a memref is a pointer and strides."""

    def __init__(self, unit: Unit, summary: Summary, callees: dict[str, Summary]) -> None:
        self.text = FunctionText(unit)
        self.addressing = Addressing(self.text)
        self.summary, self.callees = summary, callees
        self.values: dict[SSAValue, Any] = {}

    def bind(self, value: SSAValue, register: str) -> None:
        if value.type != types.INDEX:
            self.values[value] = register
        else:
            self.values[value] = symbol(Register(register)) if register.startswith("%") else int(register)

    def operand(self, value: SSAValue) -> str:
        found = self.values[value]
        return found if isinstance(found, str) else self.addressing.index(found)

    def results_of(self, affine_map: Any, operands: Sequence[SSAValue]) -> list[Dim]:
        return apply_map(affine_map.data, [self.values[operand] for operand in operands])

    def bounds_of(self, loop: affine.ForOp) -> tuple[list[Dim], list[Dim]]:
        return (
            self.results_of(loop.lowerBoundMap, loop.lowerBoundOperands),
            self.results_of(loop.upperBoundMap, loop.upperBoundOperands),
        )

    def block(self, block: Block) -> list[str]:
        """Emit all but the terminator, and return its operands."""
        *ops, terminator = block.ops
        for op in ops:
            self.op(op)
        return [self.operand(value) for value in terminator.operands]

    def op(self, op: Operation) -> None:
        is_index = bool(op.results) and op.results[0].type == types.INDEX
        if (access := access_of(op)) is not None:
            self._access(access)
        elif isinstance(op, arith.ConstantOp):
            self.bind(op.result, constant(op.value, op.result.type))
        elif isinstance(op, affine.ApplyOp):
            self.values[op.result] = self.results_of(op.map, op.operands)[0]
        elif is_index and op.name in _INDEX_OPS:
            self.values[op.results[0]] = _INDEX_OPS[op.name](*(self.values[value] for value in op.operands))
        elif isinstance(op, affine.ForOp):
            self.loop(op)
        elif op.results and isinstance(op.results[0].type, MemRefType):
            self.values[op.results[0]] = self._memref(op)
        elif isinstance(op, PrefetchOp):
            address = self.addressing.address(self.values[op.memref], [self.values[i] for i in op.indices])
            hints = (abs(op.isWrite.value.data), op.localityHint.value.data, 1)
            self.text.call("void", "llvm.prefetch.p0", [("ptr", address), *(("i32", str(h)) for h in hints)])
        elif isinstance(op, cf.AssertOp):
            self._assert(op)
        elif isinstance(op, func.CallOp):
            self._call(op)
        elif op.results and (result := emit_arithmetic(self.text, op, [*map(self.operand, op.operands)])):
            self.bind(op.results[0], result)
        else:
            raise ModelError(f"cannot generate code for '{op.name}'")

    @contextmanager
    def counted(
        self, lower: Dim, upper: Dim, step: int = 1, initial: Sequence[tuple[str, str]] = ()
    ) -> Iterator[tuple[Dim, list[str]]]:
        ends = self.addressing.index(lower), self.addressing.index(upper)
        with self.text.loop(*ends, step, initial) as (index, carried):
            yield symbol(Register(index, (interval_of(lower)[0], interval_of(upper)[1] - 1))), carried

    def loop(self, loop: affine.ForOp) -> None:
        lowers, uppers = self.bounds_of(loop)
        lower, step = reduce(maximum, lowers), step_of(loop)
        trips = trip_count(lowers, uppers, step)
        index, *arguments = loop.body.block.args
        carried = [self.operand(value) for value in loop.inits]

        def run_body(position: Dim, values: list[str]) -> list[str]:
            self.values[index] = position
            for argument, value in zip(arguments, values):
                self.bind(argument, value)
            return self.block(loop.body.block)

        if trips is not None and (trips <= 1 or krnl.UNROLL in loop.attributes):
            for turn in range(trips):
                carried = run_body(lower + turn * step, carried)
        else:
            initial = [(type_name(argument.type), value) for argument, value in zip(arguments, carried)]
            with self.counted(lower, reduce(minimum, uppers), step, initial) as (position, carried):
                carried[:] = run_body(position, carried)
        for result, value in zip(loop.results, carried):
            self.bind(result, value)

    def _access(self, access: Access) -> None:
        text, kind = self.text, access.value.type
        subscripts = [self.values[index] for index in access.indices]
        if access.map is not None:
            subscripts = apply_map(access.map.data, subscripts)
        address = self.addressing.address(self.values[access.memref], subscripts)
        stored, alignment = with_lanes(stored_type(kind), access.lanes), types.bytes_of(kind)
        is_bool = types.bits_of(kind) == 1

        def in_memory_form(value: SSAValue) -> str:
            register = self.operand(value)
            return text.compute(f"zext {type_name(kind)} {register} to {stored}") if is_bool else register

        if access.mask is not None:
            name = f"{overload(types.vector(types.integer(8), access.lanes) if is_bool else kind)}.p0"
            place = [("ptr", f"align {alignment} {address}"), (type_name(access.mask.type), self.operand(access.mask))]
            data = (stored, in_memory_form(access.op.operands[-1]))
            if access.writes:
                text.call("void", f"llvm.masked.store.{name}", [data, *place])
                return
            loaded = text.call(stored, f"llvm.masked.load.{name}", [*place, data])
        elif access.writes:
            text.line(f"store {stored} {in_memory_form(access.value)}, ptr {address}, align {alignment}")
            return
        else:
            loaded = text.compute(f"load {stored}, ptr {address}, align {alignment}")
        self.bind(access.value, text.compute(f"icmp ne {stored} {loaded}, zeroinitializer") if is_bool else loaded)

    def dense(self, pointer: str, kind: Attribute, dynamic_sizes: Sequence[Dim]) -> MemRef:
        sizes = _fill_in(types.shape_of(kind), iter(dynamic_sizes))
        return MemRef(pointer, stored_type(kind), 0, sizes, [product(sizes[n + 1 :]) for n in range(len(sizes))])

    def _memref(self, op: Operation) -> MemRef:
        kind = op.results[0].type
        operands = [self.values[operand] for operand in op.operands]
        if isinstance(op, memref.AllocOp | memref.AllocaOp):
            return self.dense(self._allocate(kind, product(self.dense("", kind, operands).sizes)), kind, operands)
        if isinstance(op, memref.ViewOp):
            source, shift, *sizes = operands
            return self.dense(self.addressing.advance(source.pointer, "i8", source.offset + shift), kind, sizes)
        if isinstance(op, memref.ReinterpretCastOp):
            dynamic = iter(operands[1:])
            (offset,), shape, strides = (
                _fill_in([None if n == DYNAMIC_INDEX else n for n in group.get_values()], dynamic)
                for group in (op.static_offsets, op.static_sizes, op.static_strides)
            )
            return MemRef(operands[0].pointer, operands[0].element, offset, shape, strides)
        raise ModelError(f"cannot generate code for '{op.name}'")

    def _allocate(self, kind: Attribute, count: Dim) -> str:
        """Small buffers live on the stack, others in a slot that the thread keeps from run to run."""
        size = count * types.bytes_of(kind)
        if isinstance(count, int) and interval_of(size)[1] <= _MAX_STACK_BYTES:
            return self.text.stack_slot(stored_type(kind), count)
        depth, slot = self.addressing.depth_of(size), self.summary.slots
        self.summary.slots += 1
        self.summary.may_fail = True
        arguments = [WORKER, ("i64", str(slot)), ("i64", self.addressing.index(size))]
        pointer = self.text.call("ptr", "lw_scratch", arguments, depth)
        self.text.leave_if(self.text.compute(f"icmp eq ptr {pointer}, null", depth), depth=depth)
        return pointer

    def _assert(self, op: cf.AssertOp) -> None:
        self.summary.may_fail = True
        self.text.unit.declarations["lw_fail"] = "declare void @lw_fail(ptr, ptr)"
        report = f"call void @lw_fail(ptr %worker, ptr {self.text.unit.string(op.msg.data)})"
        self.text.leave_if(self.text.compute(f"xor i1 {self.operand(op.arg)}, true"), [report])

    def leave_on_failure(self) -> None:
        self.summary.may_fail = True
        self.text.leave_if(self.text.call("i1", "lw_failed", [WORKER]))

    def _call(self, op: func.CallOp) -> None:
        arguments = [WORKER]
        for operand in op.operands:
            value = self.values[operand]
            if isinstance(value, MemRef):
                sizes = (size for size, known in zip(value.sizes, types.shape_of(operand.type)) if known is None)
                arguments += [("ptr", value.pointer), *(("i64", self.addressing.index(size)) for size in sizes)]
            else:
                arguments.append((type_name(operand.type), self.operand(operand)))
        callee = op.callee.root_reference.data
        self.text.call("void", quoted(callee), arguments)
        if self.callees[callee].may_fail:
            self.leave_on_failure()

    def parameters(self, function: func.FuncOp) -> list[tuple[str, str]]:
        """Bind the arguments. A memref is passed as its pointer, followed by its dynamic sizes."""
        parameters: list[tuple[str, str]] = []
        for argument in function.args:
            parameters.append((type_name(argument.type), name := self.text.fresh("%a")))
            if isinstance(argument.type, MemRefType):
                sizes = [self.text.fresh("%n") for size in types.shape_of(argument.type) if size is None]
                parameters += [("i64", size) for size in sizes]
                extents = [symbol(Register(size, (0, math.inf))) for size in sizes]
                self.values[argument] = self.dense(name, argument.type, extents)
            else:
                self.bind(argument, name)
        return parameters


def _fill_in(known: Sequence[int | None], dynamic: Iterator[Dim]) -> list[Dim]:
    return [next(dynamic) if number is None else number for number in known]
