"""LLVM text for loads, stores, allocations and views."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, cast

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.effects import VIEWS, final_users, is_memref
from loopweave._codegen.llvm.addressing import MemRef
from loopweave._codegen.llvm.frame import WORKER, Frame, dense
from loopweave._codegen.llvm.text import FunctionText, Typed, overload, stored_type, type_name, with_lanes
from loopweave._ir import types
from loopweave._ir.accesses import Access
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects.memref_ops import ATOMIC_KINDS, KEPT, SCOPED
from loopweave._ir.indexing import apply_map
from loopweave._support.symbolic import Dim, maximum, product

_MAX_STACK_BYTES = 32 * 1024
# Products have no instruction.
_ATOMICS = {
    "addf": "fadd", "addi": "add", "andi": "and", "ori": "or", "xori": "xor", "assign": "xchg",
    "maxs": "max", "maxu": "umax", "mins": "min", "minu": "umin",
    "maximumf": "fmaximum", "minimumf": "fminimum", "maxnumf": "fmax", "minnumf": "fmin",
}  # fmt: skip


def emit_access(frame: Frame, access: Access) -> None:
    text, kind = frame.text, access.value.type
    if access.lanes and not types.has_unit_stride(access.memref.type):
        raise error_at(access.op, "a vector can be moved only along an axis whose stride is 1")
    address = _address_of(frame, access)
    stored, alignment = with_lanes(stored_type(kind), access.lanes), access.alignment or types.bytes_of(kind)
    is_bool = types.bits_of(kind) == 1

    def in_memory_form(value: SSAValue) -> str:
        register = frame.operand(value)
        return text.compute(f"zext {type_name(kind)} {register} to {stored}") if is_bool else register

    if access.mask is not None:
        name = f"{overload(types.vector(types.integer(8), access.lanes) if is_bool else kind)}.p0"
        place = [("ptr", f"align {alignment} {address}"), (type_name(access.mask.type), frame.operand(access.mask))]
        data = (stored, in_memory_form(access.op.operands[-1]))
        if access.writes:
            text.call("void", f"llvm.masked.store.{name}", [data, *place])
            if not types.is_float(kind) and types.bits_of(kind) < 64:
                _keep_whole(text, data)
            return
        loaded = text.call(stored, f"llvm.masked.load.{name}", [*place, data])
    elif access.writes:
        text.line(f"store {stored} {in_memory_form(access.value)}, ptr {address}, align {alignment}")
        return
    else:
        loaded = text.compute(f"load {stored}, ptr {address}, align {alignment}")
    frame.bind(access.value, text.compute(f"icmp ne {stored} {loaded}, zeroinitializer") if is_bool else loaded)


def _address_of(frame: Frame, access: Access) -> str:
    memref, subscripts = frame.values[access.memref], [frame.values[index] for index in access.indices]
    # Unrolling brings an op back with the same indices. The memref is kept, so that no other gets its identity.
    key, known = (access.op, id(memref), *subscripts), frame.text.scopes[-1].addresses
    if key not in known:
        subscripts = subscripts if access.map is None else apply_map(access.map.data, subscripts)
        known[key] = frame.addressing.address(memref, subscripts), memref
    return known[key][0]


def _keep_whole(text: FunctionText, value: Typed) -> None:
    """A second use, which emits no code, keeps LLVM from folding a truncation into a masked store.

    With AVX-512 and a constant mask of one lane, LLVM 22 would store that lane at its width before the truncation.
    """
    text.unit.declarations["llvm.fake.use"] = "declare void @llvm.fake.use(...)"
    text.line(f"call void (...) @llvm.fake.use({' '.join(value)})")


def emit_gather(frame: Frame, op: Operation) -> None:
    """Lanes that are off go to a spare element, since with a mask many processors would branch for each lane."""
    text, (memref, start, offsets, mask, values) = frame.text, op.operands
    kind, lanes = values.type, types.lanes_of(values.type)
    element, is_bool = stored_type(kind), types.bits_of(kind) == 1
    stored, pointers, tests = with_lanes(element, lanes), with_lanes("ptr", lanes), type_name(mask.type)
    base = frame.addressing.address(frame.values[memref], [frame.values[start]])
    places = text.compute(f"getelementptr {element}, ptr {base}, {type_name(offsets.type)} {frame.operand(offsets)}")
    if (on := frame.operand(mask)) != (everywhere := "splat (i1 true)"):
        zeros = f"{type_name(offsets.type)} zeroinitializer"
        spare = text.compute(f"getelementptr i8, ptr {text.stack_slot(element, 1)}, {zeros}")
        places = text.compute(f"select {tests} {on}, {pointers} {places}, {pointers} {spare}")
    name = f"{overload(types.vector(types.integer(8), lanes) if is_bool else kind)}.v{lanes}p0"
    where, given = [(pointers, f"align {types.bytes_of(kind)} {places}"), (tests, everywhere)], frame.operand(values)
    if not op.results:
        data = text.compute(f"zext {tests} {given} to {stored}") if is_bool else given
        text.call("void", f"llvm.masked.scatter.{name}", [(stored, data), *where])
        return
    loaded = text.call(stored, f"llvm.masked.gather.{name}", [*where, (stored, "poison")])
    loaded = text.compute(f"icmp ne {stored} {loaded}, zeroinitializer") if is_bool else loaded
    frame.bind(
        op.results[0], text.compute(f"select {tests} {on}, {type_name(kind)} {loaded}, {type_name(kind)} {given}")
    )


def emit_memref_op(frame: Frame, op: Any) -> bool:
    """Returns whether it knows the op."""
    operands = [frame.values[operand] for operand in op.operands]
    match op.name:
        case "memref.dim" if isinstance(operands[1], int) and 0 <= operands[1] < len(operands[0].sizes):
            frame.values[op.results[0]] = operands[0].sizes[operands[1]]
        case "memref.prefetch":
            address = frame.addressing.address(operands[0], operands[1:])
            hints = (abs(op.isWrite.value.data), op.localityHint.value.data, 1)
            frame.text.call("void", "llvm.prefetch.p0", [("ptr", address), *(("i32", str(hint)) for hint in hints)])
        case "memref.atomic_rmw":
            address = frame.addressing.address(operands[1], operands[2:])
            frame.bind(op.results[0], _atomic(frame.text, op, address, frame.operand(op.operands[0])))
        case "memref.extract_strided_metadata":
            source = operands[0]
            base = replace(source, offset=0, sizes=(), strides=())
            frame.values.update(zip(op.results, (base, source.offset, *source.sizes, *source.strides)))
        case "memref.extract_aligned_pointer_as_index":
            frame.bind(op.results[0], frame.text.compute(f"ptrtoint ptr {operands[0].pointer} to i64"))
        case "memref.copy":
            _copy(frame, *operands)
        case "memref.dealloc":
            # The runtime reuses its memory from run to run.
            if not frame.program.hosted:
                frame.text.call("void", "free", [("ptr", operands[0].pointer)])
        case _:
            if not op.results or not is_memref(op.results[0]) or (made := _make(frame, op, operands)) is None:
                return False
            frame.values[op.results[0]] = made
    return True


def _atomic(text: FunctionText, op: Any, address: str, value: str) -> str:
    kind, how = op.results[0].type, ATOMIC_KINDS[op.get("kind").value.data]
    if types.bits_of(kind) == 1:
        raise error_at(op, "an atomic op needs an element of at least 8 bits")
    name, word = type_name(kind), f"i{types.bits_of(kind)}"
    if how in _ATOMICS:
        return text.compute(f"atomicrmw {_ATOMICS[how]} ptr {address}, {name} {value} monotonic")

    def attempt(expected: Sequence[str]) -> list[Typed]:
        old = text.compute(f"bitcast {word} {expected[0]} to {name}")
        new = text.compute(f"{'fmul' if how == 'mulf' else 'mul'} {name} {old}, {value}")
        swap = f"{word} {expected[0]}, {word} {text.compute(f'bitcast {name} {new} to {word}')}"
        pair = text.compute(f"cmpxchg ptr {address}, {swap} monotonic monotonic")
        found, has_swapped = (text.compute(f"extractvalue {{{word}, i1}} {pair}, {n}") for n in (0, 1))
        return [("i1", text.compute(f"xor i1 {has_swapped}, true")), (word, found)]

    (before,) = text.repeat([(word, "0")], attempt, lambda found: [(word, found[0])])
    return text.compute(f"bitcast {word} {before} to {name}")


def _make(frame: Frame, op: Any, operands: Sequence[Any]) -> MemRef | None:
    kind, source = op.results[0].type, cast(MemRef, operands[0] if operands else None)
    shape = types.shape_of(kind)
    is_dense = all(types.is_dense(value.type) for value in (*op.operands[:1], *op.results) if is_memref(value))
    match op.name:
        case "memref.alloc" | "memref.alloca" if is_dense:
            sizes = types.fill_in(shape, iter(operands))
            return dense(_allocate(frame, op, product(sizes)), kind, sizes)
        case "memref.get_global":
            name = frame.program.symbol(op.name_.root_reference.data)
            frame.text.unit.declarations[name] = f"@{name} = external global i8"
            return dense(f"@{name}", kind, types.fill_in(shape, iter(())))
        case "memref.view" if is_dense:
            shift, *dynamic = operands[1:]
            return dense(
                frame.addressing.advance(source.pointer, "i8", shift), kind, types.fill_in(shape, iter(dynamic))
            )
    return source.viewed_by(op, operands[1:]) if op.name in VIEWS else None


def escapes(allocation: Operation) -> bool:
    """Whether the buffer may outlive the run of the block that allocates it."""
    users = final_users(allocation.results[0]) if SCOPED not in allocation.attributes else ()
    return any(any(map(is_memref, user.results)) or user.next_op is None for user in users)


def _allocate(frame: Frame, op: Operation, count: Dim) -> str:
    """Small buffers live on the stack, and others in a slot that the thread keeps from run to run."""
    text, kind, summary = frame.text, op.results[0].type, frame.summary
    is_kept = KEPT in op.attributes
    size, outlives = count * types.bytes_of(kind), is_kept or escapes(op)
    is_freed = not frame.program.hosted and any(
        use.operation.name in ("memref.dealloc", "func.call") for use in op.results[0].uses
    )
    if (
        isinstance(count, int)
        and 0 <= count * types.bytes_of(kind) <= _MAX_STACK_BYTES
        and not outlives
        and frame.program.allocator == "lw"
        and not is_freed
    ):
        return text.stack_slot(stored_type(kind), count)
    # It may be hoisted out of a loop that does not run, to where its sizes are negative.
    wanted = ("i64", frame.addressing.index(maximum(size, 0) if frame.summary.is_written else size))
    if not frame.program.hosted:
        return text.call("ptr", "malloc", [wanted])
    summary.may_fail = True
    with ExitStack() as stack:
        if outlives and not is_kept and not (summary.runs_once and isinstance(op.parent_op(), func.FuncOp)):
            pointer = text.call("ptr", f"{frame.program.allocator}_borrow", [WORKER, wanted])
        else:
            if not is_kept:
                stack.enter_context(text.hoisted_to(frame.addressing.depth_of(size)))
            pointer = text.call(
                "ptr", f"{frame.program.allocator}_scratch", [WORKER, ("i64", str(summary.slots)), wanted]
            )
            summary.slots += 1
        with text.leaving_if(text.compute(f"icmp eq ptr {pointer}, null")):
            return pointer


def _copy(frame: Frame, source: MemRef, target: MemRef) -> None:
    with ExitStack() as loops:
        point = [loops.enter_context(frame.counted(0, size))[0] for size in source.sizes]
        value = frame.text.compute(f"load {source.element}, ptr {frame.addressing.address(source, point)}")
        frame.text.line(f"store {source.element} {value}, ptr {frame.addressing.address(target, point)}")
