"""Ops that make tensors from numbers and sizes."""

from __future__ import annotations

from typing import Any

from loopweave._frontend.torch.registry import Call, Operand, lowers, moves, typed
from loopweave._graph.build.tensor import Tensor, iota
from loopweave._graph.nodes import FLOAT64
from loopweave._support.symbolic import Expr


@moves("full.default", "full_like.default", "fill.Scalar", "fill.Tensor")
def filled(call: Call, _like: Any, value: Operand) -> Tensor:
    return typed(value, call.dtype).broadcast(call.shape)


@moves("scalar_tensor.default")
def scalar_tensor(call: Call, value: Operand) -> Tensor:
    return typed(value, call.dtype)


@moves("empty.memory_format", "empty_strided.default", "empty_permuted.default")
def empty(call: Call, *_: Any) -> Tensor:
    return filled(call, None, 0)


@lowers("arange.start_step")
def arange(call: Call, start: Operand, _end: Operand, step: Operand) -> Tensor:
    (count,) = call.shape
    if isinstance(start, int | Expr) and isinstance(step, int | Expr):
        return iota(count, start, step)
    return iota(count).cast(FLOAT64) * typed(step, FLOAT64) + typed(start, FLOAT64)
