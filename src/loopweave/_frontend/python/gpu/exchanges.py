"""What threads do together: barriers, atomic updates, shuffles, votes and reductions."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, i32, i64
from xdsl.ir import Region

from loopweave._frontend.python.arrays.indexing import items_of
from loopweave._frontend.python.arrays.memory import note_write
from loopweave._frontend.python.arrays.views import view
from loopweave._frontend.python.gpu.launches import thread_of
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.library.operators import truth
from loopweave._frontend.python.library.registry import compiles
from loopweave._frontend.python.numbers.conversions import index_of, number_of, stored
from loopweave._frontend.python.tracing.casts import cast_to, complex_of, real_and_imaginary
from loopweave._frontend.python.tracing.tracer import I1, Tracer
from loopweave._frontend.python.tracing.values import (
    BOOL,
    INT,
    NONE,
    Array,
    Refusal,
    Scalar,
    Value,
    describe,
    options_of,
)
from loopweave._ir.dialects import gpu_ops
from loopweave._ir.dialects.memref_ops import ATOMIC_KINDS

# For floats, for signed and for unsigned integers.
_ATOMICS = {
    "add": ("addf", "addi", "addi"),
    "max": ("maximumf", "maxs", "maxu"),
    "min": ("minimumf", "mins", "minu"),
    "exchange": ("assign", "assign", "assign"),
    **{name: ("", f"{name}i", f"{name}i") for name in ("and", "or", "xor")},
}
_REDUCTIONS = {
    "sum": ("add", "add", "add"),
    "max": ("maximumf", "maxsi", "maxui"),
    "min": ("minimumf", "minsi", "minui"),
}


@compiles("loopweave.gpu.barrier")
def _barrier(b: Tracer) -> Value:
    thread_of(b)
    b.create("gpu.barrier")
    # Other threads may have written anything.
    b.writes.update(list(b.writes))
    return NONE


def _atomic(name: str, b: Tracer, array: Value, index: Value, value: Value) -> Value:
    thread_of(b)
    if (
        not isinstance(array, Array)
        or array.dtype.kind not in "fiu"
        or not _ATOMICS[name]["fiu".index(array.dtype.kind)]
    ):
        raise Refusal(f"atomic_{name} does not apply to {describe(array)}")
    if (target := view(b, array, items_of(index))).shape:
        raise Refusal("an atomic update needs a subscript for each axis")
    note_write(b, array.buffer)
    operand = b.machine(stored(b, number_of(b, value), array.dtype))
    kind = IntegerAttr(ATOMIC_KINDS.index(_ATOMICS[name]["fiu".index(array.dtype.kind)]), i64)
    operands = (operand, array.buffer.memref, *map(b.index, target.starts))
    return Scalar(
        ScalarKind(array.dtype), b.value("memref.atomic_rmw", *operands, to=operand.type, properties={"kind": kind})
    )


def _common(b: Tracer, value: Value) -> Scalar:
    """Threads may hold a variable in different types, and must exchange it in one."""
    thread_of(b)
    number = number_of(b, value)
    if isinstance(number, Scalar):
        return number
    kinds = {option.kind for option in options_of(number)}
    dtype = np.result_type(*(kind.dtype.type().item() if kind.is_weak else kind.dtype for kind in kinds))
    return cast_to(b, number, ScalarKind(dtype, all(kind.is_weak for kind in kinds)))


def _shuffle(mode: str, b: Tracer, value: Value, lane: Value, /) -> Scalar:
    number = _common(b, value)
    if number.dtype.kind == "c":
        return complex_of(number.kind, *(_shuffle(mode, b, part, lane) for part in real_and_imaginary(number)))
    offset = b.machine(cast_to(b, Scalar(INT, index_of(b, lane, "a lane")), ScalarKind(np.dtype(np.int32))))
    moved = b.machine(cast_to(b, number, ScalarKind(np.dtype(np.int32))) if number.dtype.kind == "b" else number)
    operands = [moved, offset, b.constant(gpu_ops.SUBGROUP_SIZE, i32)]
    found = b.create("gpu.shuffle", operands, [moved.type, I1], {"mode": gpu_ops.ShuffleMode(mode)}).results[0]
    return Scalar(number.kind, b.compare("ne", found, b.constant(0, i32)) if number.dtype.kind == "b" else found)


def _vote(kind: str, b: Tracer, predicate: Value, /) -> Value:
    from loopweave._ir.dialects.nvvm import VoteKind

    thread_of(b)
    operands = b.constant(-1, i32), b.machine(truth(b, predicate))
    found = b.value(
        "nvvm.vote.sync", *operands, to=i32 if kind == "ballot" else I1, properties={"kind": VoteKind(kind)}
    )
    return cast_to(b, Scalar(ScalarKind(np.dtype(np.uint32)), found), INT) if kind == "ballot" else Scalar(BOOL, found)


def _reduce(op: str, name: str, b: Tracer, value: Value, /) -> Value:
    number = _common(b, value)
    number = cast_to(b, number, ScalarKind(INT.dtype, number.kind.is_weak)) if number.dtype.kind == "b" else number
    if number.dtype.kind == "c":
        raise Refusal("complex numbers cannot be reduced across threads", "reduce their parts")
    operand, kind = b.machine(number), gpu_ops.Reduction(_REDUCTIONS[name]["fiu".index(number.dtype.kind)])
    regions = [Region()] if op == "gpu.all_reduce" else []
    return Scalar(number.kind, b.create(op, [operand], [operand.type], {"op": kind}, regions).results[0])


_RULES: dict[str, Callable[..., Value]] = {
    **{f"atomic_{name}": functools.partial(_atomic, name) for name in _ATOMICS},
    **{f"shuffle_{mode}": functools.partial(_shuffle, mode) for mode in ("up", "down", "xor")},
    **{f"warp_{name}": functools.partial(_reduce, "gpu.subgroup_reduce", name) for name in _REDUCTIONS},
    **{f"block_{name}": functools.partial(_reduce, "gpu.all_reduce", name) for name in _REDUCTIONS},
    **{f"warp_{kind}": functools.partial(_vote, kind) for kind in ("any", "all")},
    "ballot": functools.partial(_vote, "ballot"),
    "shuffle": functools.partial(_shuffle, "idx"),
}
for _name, _rule in _RULES.items():
    compiles(f"loopweave.gpu.{_name}", takes_choices=True)(_rule)
