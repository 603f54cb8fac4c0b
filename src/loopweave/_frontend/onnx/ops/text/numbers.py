"""Casts between strings and numbers."""

from __future__ import annotations

from typing import Any

import onnx

from loopweave._frontend.onnx.custom_nodes import call_kernel
from loopweave._frontend.onnx.operands import require_all
from loopweave._frontend.onnx.ops.text import number_kernels as kernels
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import on_text
from loopweave._frontend.onnx.structures.text import flat_spans, spans_of
from loopweave._frontend.onnx.values import Text
from loopweave._graph.build.primitives import reshape
from loopweave._graph.build.storage_types import convert, decoded
from loopweave._graph.build.tensor import Tensor, full, iota
from loopweave._graph.nodes import BOOL, FLOAT64, INT32, INT64, DType
from loopweave._support.dtypes import number_kind


def read_numbers(x: Text, dtype: DType) -> Tensor:
    spans, is_float = flat_spans(x), number_kind(dtype) == "f"
    kernel, wide = (kernels.read_floats, FLOAT64) if is_float else (kernels.read_integers, INT64)
    values, is_valid = call_kernel(kernel, [spans, x.codes], [(spans.shape, wide), (spans.shape, BOOL)])
    require_all(is_valid, "a string is not a number")
    return reshape(convert(values, dtype), x.shape)


def written_by(kernel: Any, *operands: Tensor) -> Text:
    count, width = operands[0].size, kernels.MAX_CHARACTERS
    flat = [reshape(operand, [count]) for operand in operands]
    lines, lengths = call_kernel(kernel, flat, [((count, width), INT32), ((count,), INT64)])
    return Text(reshape(spans_of(iota(count, 0, width), lengths), operands[0].shape), reshape(lines, [lines.size]))


def write_numbers(x: Tensor) -> Text:
    if (x := decoded(x)).dtype.kind == "f":
        return written_by(kernels.write_floats, x.cast(FLOAT64))
    is_negative = x < 0 if x.dtype.kind == "i" else full(x.shape, False, BOOL)
    return written_by(kernels.write_integers, x.cast(INT64), is_negative)


@on_text("Cast")
def cast(x: Tensor | Text, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor | Text:
    if to == onnx.TensorProto.STRING:
        return x if isinstance(x, Text) else write_numbers(x)
    assert isinstance(x, Text)
    return read_numbers(x, dtype_of(to))


@on_text("CastLike")
def cast_like(x: Tensor | Text, like: Tensor | Text, *, saturate: int = 1, round_mode: str = "up") -> Tensor | Text:
    if isinstance(like, Text):
        return x if isinstance(x, Text) else write_numbers(x)
    assert isinstance(x, Text)
    return read_numbers(x, like.dtype)
