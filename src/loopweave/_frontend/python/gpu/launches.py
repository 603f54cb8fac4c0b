"""A launch, the ids of its threads, and their memory."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from xdsl.ir import Block, Region

from loopweave._frontend.python.arrays.memory import allocate, stored_shape, stored_type, whole
from loopweave._frontend.python.library.numpy_creation import sizes_of
from loopweave._frontend.python.library.registry import compiles, dtype_of
from loopweave._frontend.python.tracing.prover import Role
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    NONE,
    Array,
    Buffer,
    DeadPath,
    Origin,
    Refusal,
    Static,
    Tuple,
    Value,
    integer,
    is_none,
)
from loopweave._ir import types
from loopweave._ir.dialects import gpu, gpu_ops
from loopweave._support.symbolic import Dim
from loopweave._target.gpu import Gpu


@dataclass
class Thread:
    depth: int
    """Of the body of the launch, or of the unmasked function."""
    block: tuple[int, ...]
    body: Block | None
    """The launch's."""
    values: dict[tuple[str, str], Dim] = field(default_factory=dict)
    shared: dict[Hashable, Array] = field(default_factory=dict)


def thread_of(b: Tracer) -> Thread:
    if not isinstance(b.thread, Thread):
        raise Refusal("this can be used only in a function that gpu.kernel launches")
    return b.thread


@compiles("loopweave.gpu._run_threads")
def _launch(b: Tracer, function: Static, block: Static, grid: Tuple, arguments: Tuple) -> Value:
    if b.thread is not None:
        raise Refusal("a GPU kernel cannot launch another")
    counts, sizes = sizes_of(b, grid), block.value.sizes
    operands, body = [*map(b.index, (*counts, *sizes))], Block(arg_types=[types.INDEX] * 12)
    # The workgroup's memory is known only at the end, so the op is made again then.
    shell, saved = gpu.LaunchOp.around(operands, Region(body)), b.makes_versions
    b.thread, b.makes_versions = Thread(b.depth + 1, sizes, body), False
    with b.within(body):
        for number, axis in enumerate(gpu.AXES):
            block_id = b.leaf(body.args[number], Role.INDEX, (0, Gpu.MAX_GRID[number] - 1))
            thread_id = b.leaf(body.args[3 + number], Role.INDEX, (0, sizes[number] - 1))
            b.prover.learn([counts[number] - 1 - block_id, counts[number] - 1, sizes[number] - 1 - thread_id])
            known = {"block_id": block_id, "thread_id": thread_id, "grid_dim": counts[number]}
            b.thread.values.update(((name, axis), value) for name, value in known.items())
        try:
            result = b.unit.call(b, function, arguments.items, {})
        except DeadPath:
            result = NONE
        if not is_none(result):
            raise Refusal("a GPU kernel cannot return a value", "write it to an array")
        b.create("gpu.terminator")
    launch = gpu.LaunchOp.around(operands, shell.detach_region(0), len(b.thread.shared))
    launch.location = b.location
    shell.drop_all_references()
    b.insert(launch)
    b.thread, b.makes_versions = None, saved
    return NONE


def _register(b: Tracer, name: str, axis: str) -> Dim:
    thread = thread_of(b)
    if name == "block_dim":
        return thread.block[gpu.AXES.index(axis)]
    if name == "global_id":
        return _register(b, "block_id", axis) * _register(b, "block_dim", axis) + _register(b, "thread_id", axis)
    if (name, axis) not in thread.values:
        most = {"lane_id": gpu_ops.SUBGROUP_SIZE - 1, "subgroup_id": Gpu.MAX_THREADS // gpu_ops.SUBGROUP_SIZE - 1}
        most["thread_id"] = thread.block[gpu.AXES.index(axis or "x")] - 1
        with b.at(thread.depth):
            value = b.value(
                f"gpu.{name}", to=types.INDEX, properties={"dimension": gpu_ops.Dimension(axis)} if axis else {}
            )
            limit = most.get(name, Gpu.MAX_GRID[0])
            thread.values[name, axis] = found = b.leaf(value, Role.INDEX, (int(name == "grid_dim"), limit))
            b.prover.leaves[value].facts = (limit - found,)
    return thread.values[name, axis]


@compiles("loopweave.gpu.thread_value")
def thread_value(b: Tracer, value: Any) -> Value:
    return integer(_register(b, value.value.name, value.value.axis))


def _fixed_shape(b: Tracer, shape: Value) -> tuple[int, ...]:
    sizes = sizes_of(b, shape)
    if not all(isinstance(size, int) and size > 0 for size in sizes):
        raise Refusal("this shape must be positive, and known when compiling", "gpu.block_dim and captured numbers are")
    return tuple(size for size in sizes if isinstance(size, int))


@compiles("loopweave.gpu.shared")
def _shared(b: Tracer, shape: Value, dtype: Value) -> Value:
    """As in CUDA, a call stands for the same memory each time that it runs."""
    thread, sizes, element = thread_of(b), _fixed_shape(b, shape), dtype_of(dtype)
    if thread.body is None:
        raise Refusal("an unmasked function cannot have shared memory of its own", "pass it as an argument")
    key = (*(frame.called_at for frame in b.unit.frames), b.location, sizes, element)
    if key not in thread.shared:
        kind = types.memref(stored_type(element), stored_shape(element, sizes), space=gpu.WORKGROUP)
        memref = thread.body.insert_arg(kind, len(thread.body.args))
        thread.shared[key] = whole(Buffer(memref, element, sizes, Origin.SHARED))
    return thread.shared[key]


@compiles("loopweave.gpu.local")
def _local(b: Tracer, shape: Value, dtype: Value) -> Value:
    thread_of(b)
    return allocate(b, dtype_of(dtype), _fixed_shape(b, shape))
