"""Reads an ONNX file and its tensors, with an error that names the file for whatever is wrong."""

from __future__ import annotations

import math
from pathlib import PurePath
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import numpy_helper

from loopweave._graph.build.scope import invalid
from loopweave._graph.build.storage_types import bits_in
from loopweave._graph.nodes import DType
from loopweave._support.errors import NotAModel
from loopweave._support.source import Source

_DTYPES: dict[int, DType] = {
    code: dtype
    for code in onnx.helper.get_all_tensor_dtypes()
    if (dtype := onnx.helper.tensor_dtype_to_np_dtype(code)).kind not in "Oc"
}
_MAX_DENSIFIED_BYTES = 1 << 31


def parse_model(source: Source) -> onnx.ModelProto:
    model = onnx.ModelProto()
    try:
        model.ParseFromString(source.data)  # type: ignore[arg-type]  # Any buffer will do.
    except DecodeError:
        model.Clear()
    if not model.HasField("graph"):
        raise NotAModel(f"{source.name}: {_diagnose(bytes(source.data[:64]))}")
    return model


def _diagnose(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the model; fetch it with `git lfs pull`"
    if start.startswith((b"PK\x03\x04", b"\x80\x02")):
        return "this looks like a PyTorch checkpoint; export it to ONNX first"
    if start[4:8] == b"ORTM":
        return (
            "this is in ONNX Runtime's own .ort format, which cannot be read; use the .onnx file that it was made from"
        )
    if start[8:10] == b'{"':
        return "this looks like a safetensors file, which holds weights but no graph"
    return "this is not an ONNX model, or it is cut short"


def declarations_of(model: onnx.ModelProto) -> dict[str, Any]:
    def text(value: str | bytes) -> str:
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def stated(value: onnx.ValueInfoProto) -> list[Any]:
        kind = value.type.tensor_type
        shape = [
            n.dim_value if n.HasField("dim_value") and n.dim_value >= 0 else text(n.dim_param) or None
            for n in kind.shape.dim
        ]
        if kind.elem_type == onnx.TensorProto.STRING:
            return ["object", shape]
        return [_DTYPES[kind.elem_type].name if kind.elem_type in _DTYPES else None, shape]

    graph = model.graph
    texts = {"producer_name": model.producer_name, "domain": model.domain, "description": model.doc_string}
    texts |= {"graph_name": graph.name, "graph_description": graph.doc_string}
    custom = {text(entry.key): text(entry.value) for entry in model.metadata_props}
    metadata = {key: text(value) for key, value in texts.items()} | {
        "version": model.model_version if model.HasField("model_version") else None,
        "custom_metadata_map": custom,
    }
    return {
        "metadata": metadata,
        "tensors": {text(value.name): stated(value) for value in (*graph.output, *graph.input)},
    }


def dtype_of(code: int) -> DType:
    if code not in _DTYPES:
        known = code in onnx.TensorProto.DataType.values()
        raise invalid(f"the type {onnx.TensorProto.DataType.Name(code).lower() if known else code} is not supported")
    return _DTYPES[code]


def read_strings(tensor: onnx.TensorProto) -> NDArray[np.object_]:
    if len(tensor.string_data) != math.prod(tensor.dims) or min(tensor.dims, default=0) < 0:
        raise invalid(f"the data of tensor {tensor.name!r} does not fill its shape {list(tensor.dims)}")
    return np.array([data.decode(errors="replace") for data in tensor.string_data], object).reshape(tuple(tensor.dims))


def read_tensor(tensor: onnx.TensorProto | onnx.SparseTensorProto, source: Source) -> NDArray[Any]:
    if isinstance(tensor, onnx.SparseTensorProto):
        return _read_sparse(tensor, source)
    dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
    if min(shape, default=0) < 0:
        raise invalid(f"tensor {tensor.name!r} has a negative size")
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        bits = bits_in(dtype)
        data = _read_external(tensor, -(-math.prod(shape) * bits // 8), source)
        if bits >= 8:
            return data.view(dtype).reshape(shape)
        tensor = onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=shape, raw_data=data.tobytes())
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError):
        raise invalid(f"the data of tensor {tensor.name!r} does not fill its shape {list(shape)}") from None


def _read_sparse(tensor: onnx.SparseTensorProto, source: Source) -> NDArray[Any]:
    values, indices = read_tensor(tensor.values, source), read_tensor(tensor.indices, source)
    if math.prod(tensor.dims) * values.itemsize > _MAX_DENSIFIED_BYTES:
        raise invalid(f"the sparse tensor {tensor.values.name!r} would take more than {_MAX_DENSIFIED_BYTES >> 30} GiB")
    try:
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        dense[tuple(indices.T) if indices.ndim > 1 else np.unravel_index(indices, dense.shape)] = values
    except (IndexError, TypeError, ValueError) as error:
        raise invalid(f"the sparse tensor {tensor.values.name!r} is malformed: {error}") from None
    return dense


def _read_external(tensor: onnx.TensorProto, size: int, source: Source) -> NDArray[np.uint8]:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    location, offset = fields.get("location", ""), fields.get("offset", "0")
    what = f"the data of tensor {tensor.name!r}"
    if not source.can_locate(location):
        raise invalid(f"{what} lies in the file {location!r}", hint="compile the model from its path")
    if not location or PurePath(location).is_absolute() or ".." in PurePath(location).parts or "\0" in location:
        raise invalid(f"{what} is said to lie at {location!r}, which is outside the model's folder")
    if not offset.isdecimal() or fields.get("length", str(size)) != str(size):
        raise invalid(f"the offset or length of {what} does not suit its shape {list(tensor.dims)}")
    try:
        contents = source.external(location).data
    except OSError as error:
        raise invalid(
            f"cannot read {what} from {str(PurePath(source.folder or '', location))!r}: {error.strerror}"
        ) from None
    if int(offset) + size > len(contents):
        raise invalid(f"{location!r} is cut short: {what} ends at byte {int(offset) + size} of {len(contents)}")
    return np.frombuffer(contents, np.uint8, size, int(offset))


def value_info(name: str, array: NDArray[Any]) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
