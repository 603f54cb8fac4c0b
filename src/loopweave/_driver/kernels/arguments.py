"""Sorts a kernel's arguments into kinds, and puts them in the form that native code takes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._frontend.python.interface import ArrayKind, ConstantKind, Kind, Layout, ScalarKind, TupleKind
from loopweave._frontend.python.references import function_of
from loopweave._runtime.device.arrays import DeviceArray, as_device_array, is_on_device
from loopweave._runtime.device.streams import Stream
from loopweave._support.errors import InputError, LoopweaveError

Binder = Callable[..., tuple[Any, ...]]
WEAK_TYPES: dict[np.dtype[Any], type] = {
    np.dtype(bool): bool,
    np.dtype(np.int64): int,
    np.dtype(np.float64): float,
    np.dtype(np.complex128): complex,
}
_ITEMSIZES = {"b": (1,), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8), "c": (8, 16)}
_WHAT_IS_TAKEN = "a kernel takes arrays, DLPack tensors, numbers, None, strings, types, functions and tuples of those"


def binder_for(name: str, signature: inspect.Signature) -> Binder:
    """A function of that signature which returns its arguments. It is ten times as quick as `Signature.bind`."""
    parameters = signature.parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        raise LoopweaveError(f"{name}: a kernel cannot take **keywords", hint="name each parameter")
    bare = inspect.Signature([inspect.Parameter(parameter.name, parameter.kind) for parameter in parameters])
    namespace: dict[str, Any] = {}
    exec(f"def bind{bare}: return ({''.join(f'{each}, ' for each in signature.parameters)})", namespace)
    binder: FunctionType = namespace["bind"]
    optional = [parameter for parameter in parameters if parameter.default is not parameter.empty]
    binder.__defaults__ = tuple(each.default for each in optional if each.kind is not each.KEYWORD_ONLY)
    binder.__kwdefaults__ = {each.name: each.default for each in optional if each.kind is each.KEYWORD_ONLY}
    binder.__qualname__ = name
    return binder


def accept(value: Any, name: str, stream: Stream | None = None) -> Any:
    """The same value as a plain array, number or tuple, or as a constant. No array is copied.

    With a stream, the arrays lie on the GPU.
    """
    if stream is not None and (isinstance(value, np.ndarray) or hasattr(value, "__dlpack__") or is_on_device(value)):
        return _on_device(value, name, stream)
    if isinstance(value, np.ndarray):
        if isinstance(value, np.matrix) or hasattr(type(value), "mask"):
            problem = f"argument {name!r} is a {type(value).__name__}, whose arithmetic is not an array's"
            raise InputError(problem, hint="pass np.asarray of it")
        _plain_dtype(value.dtype, name)
        return np.asarray(value)
    if _is_constant(value):
        return value
    if isinstance(value, np.generic):
        return _plain_dtype(value.dtype, name).type(value)
    if isinstance(value, tuple):
        items = [accept(item, f"{name}[{n}]", stream) for n, item in enumerate(value)]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError(f"argument {name!r} does not fit in 64 bits")
    for weak in WEAK_TYPES.values():
        if isinstance(value, weak):
            return weak(value)
    if not hasattr(value, "__dlpack__"):
        raise InputError(f"argument {name!r} is a {type(value).__name__}", hint=_WHAT_IS_TAKEN)
    try:
        return accept(_from_dlpack(value), name)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InputError(f"argument {name!r} cannot be used as an array in the host's memory: {error}") from None


def _on_device(value: Any, name: str, stream: Stream) -> DeviceArray:
    if not is_on_device(value):
        raise InputError(f"argument {name!r} lies on the host, and another on the GPU", hint="put all in one place")
    array = as_device_array(value, stream, f"argument {name!r}")
    _plain_dtype(array.dtype, name)
    if any(stride % (array.itemsize // parts_of(array.dtype)) for stride in array.strides):
        raise InputError(f"argument {name!r} has strides that are not whole elements")
    return array


def _from_dlpack(tensor: Any) -> NDArray[Any]:
    """Before version 1, DLPack cannot mark a tensor as read-only, so NumPy takes all of them to be."""
    array = np.from_dlpack(tensor)
    if array.flags.writeable or _has_dlpack_version(tensor):
        return array
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def _has_dlpack_version(tensor: Any) -> bool:
    try:
        return "dltensor_versioned" in repr(tensor.__dlpack__(max_version=(1, 0)))
    except TypeError:
        return False


def _is_constant(value: Any) -> bool:
    if value is None or isinstance(value, str | type | np.dtype | np.ufunc | BuiltinFunctionType):
        return True
    return function_of(value) is not None or getattr(value, "is_compiled_in", None) is True


def _plain_dtype(dtype: np.dtype[Any], name: str) -> np.dtype[Any]:
    """In this machine's byte order, and the first of the types that are alike, such as long and long long."""
    if dtype.itemsize not in _ITEMSIZES.get(dtype.kind, ()) or dtype.isbuiltin == 2:
        hint = "use bool, an integer type, float16, float32, float64, complex64 or complex128"
        raise InputError(f"argument {name!r} has the type {dtype}, which a kernel cannot take", hint=hint)
    return np.dtype(f"{dtype.kind}{dtype.itemsize}")


def layout_of(array: NDArray[Any]) -> Layout:
    """As `layout_of` in native/kernel_python.c."""
    if array.flags.c_contiguous:
        return Layout.C
    if array.flags.f_contiguous:
        return Layout.FORTRAN
    return Layout.ROWS if array.strides[-1] == array.itemsize else Layout.STRIDED


def _layout_on_device(array: DeviceArray) -> Layout:
    if array.is_contiguous:
        return Layout.C
    if DeviceArray(0, array.shape[::-1], array.dtype, array.strides[::-1]).is_contiguous:
        return Layout.FORTRAN
    return Layout.ROWS if array.strides[-1] == array.itemsize else Layout.STRIDED


def is_readable(array: NDArray[Any]) -> bool:
    """Whether native code can use it where it lies."""
    return array.flags.aligned and array.dtype.isnative


def kind_of(value: Any, packs: Callable[[NDArray[Any]], bool]) -> Kind:
    """Of a value that was accepted. An array that is not readable, or that the caller `packs`, goes as a dense copy."""
    if isinstance(value, np.ndarray):
        layout = layout_of(value)
        if not is_readable(value) or (layout in (Layout.ROWS, Layout.STRIDED) and packs(value)):
            layout = Layout.C
        return ArrayKind(_plain_dtype(value.dtype, ""), value.ndim, layout)
    if isinstance(value, DeviceArray):
        return ArrayKind(_plain_dtype(value.dtype, ""), value.ndim, _layout_on_device(value))
    if _is_constant(value):
        return ConstantKind(value)
    if isinstance(value, tuple):
        return TupleKind(tuple(kind_of(item, packs) for item in value), getattr(value, "_fields", ()))
    if isinstance(value, np.generic):
        return ScalarKind(value.dtype)
    return ScalarKind(np.dtype(type(value)), is_weak=True)


def leaves_of(kinds: Sequence[Kind]) -> Iterator[ArrayKind | ScalarKind | ConstantKind]:
    for kind in kinds:
        if isinstance(kind, TupleKind):
            yield from leaves_of(kind.items)
        else:
            yield kind


def flattened(values: Sequence[Any]) -> list[Any]:
    """What goes with each of the leaves."""
    flat = []
    for value in values:
        if isinstance(value, tuple):
            flat += flattened(value)
        else:
            flat.append(value)
    return flat


def nested(kinds: Sequence[Kind], flat: Iterator[Any]) -> tuple[Any, ...]:
    return tuple(nested(kind.items, flat) if isinstance(kind, TupleKind) else next(flat) for kind in kinds)


def parts_of(dtype: np.dtype[Any]) -> int:
    return 2 if dtype.kind == "c" else 1


def parameter_leaves(kinds: Sequence[Kind]) -> list[int]:
    """For each parameter of the compiled function, the number of the leaf that it stems from."""
    numbers = []
    for number, kind in enumerate(leaves_of(kinds)):
        if not isinstance(kind, ConstantKind):
            numbers += [number] * (parts_of(kind.dtype) if isinstance(kind, ScalarKind) else 1)
    return numbers


def leaf_names(kinds: Sequence[Kind], names: Sequence[str]) -> list[str]:
    found = []
    for kind, name in zip(kinds, names):
        if isinstance(kind, TupleKind):
            found += leaf_names(kind.items, [f"{name}[{n}]" for n in range(len(kind.items))])
        else:
            found.append(name)
    return found
