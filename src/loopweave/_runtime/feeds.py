"""Checks what a caller feeds against a model's signature."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.signature import Port, format_shape
from loopweave._support.dtypes import number_kind
from loopweave._support.errors import InputError, MissingInput
from loopweave._support.symbolic import MAX_DIMENSION


def in_order(feeds: object, ports: Sequence[Port], convert: Callable[[Any, Port], Any]) -> list[NDArray[Any]]:
    """The feeds as contiguous arrays of the inputs' types. `convert` takes those that are not so already."""
    if type(feeds) is dict and len(feeds) == len(ports):
        try:
            # A decoder has dozens of inputs, and nearly all are ready.
            return [
                value
                if type(value := feeds[port.name]) is np.ndarray and value.dtype is port.dtype and value.flags.carray
                else convert(value, port)
                for port in ports
            ]
        except KeyError:
            pass
    names = [port.name for port in ports]
    if isinstance(feeds, Mapping):
        if len(feeds) != len(names) or not all(name in feeds for name in names):
            unknown = [f"the model has no input {name!r}" for name in feeds if name not in names]
            missing = [f"input {name!r} is missing" for name in names if name not in feeds]
            raise (MissingInput if missing else InputError)(
                "; ".join(unknown + missing), hint=f"the inputs are {names}"
            )
        return in_order({name: feeds[name] for name in names}, ports, convert)
    if not isinstance(feeds, list | tuple):
        raise InputError(f"feeds are a dict by name or a list in the order {names}, not {type(feeds).__name__}")
    if len(feeds) != len(names):
        raise InputError(f"the model takes {len(names)} inputs, {names}, but got {len(feeds)}")
    return [convert(value, port) for value, port in zip(feeds, ports)]


def _as_array(value: Any) -> NDArray[Any]:
    return (
        np.from_dlpack(value) if hasattr(value, "__dlpack__") and not hasattr(value, "__array__") else np.asarray(value)
    )


def on_host(value: Any, port: Port) -> NDArray[Any]:
    try:
        array = value if type(value) is np.ndarray else _as_array(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InputError(f"input {port.name!r} is not an array: {error}") from None
    if array.dtype is not port.dtype and array.dtype != port.dtype:
        have, want = number_kind(array.dtype), number_kind(port.dtype)
        # Python's numbers and lists state no type, so whole numbers may stand for floats there.
        untyped = isinstance(value, list | tuple | int) and (array.size == 0 or (have in "iu" and want == "f"))
        if not (untyped or have == want or (have in "iu" and want in "iu")):
            raise InputError(f"input {port.name!r} must be {port.dtype}, not {array.dtype}")
        with np.errstate(all="ignore"):
            original, array = array, array.astype(port.dtype)
        if want in "iu" and not (
            np.array_equal(array.astype(original.dtype), original) and np.array_equal(array < 0, original < 0)
        ):
            raise InputError(f"input {port.name!r} must be {port.dtype}, which cannot hold its {original.dtype} values")
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


class NameClash(InputError):
    """Two axes have one name, but different sizes."""


def bind_sizes(shapes: Sequence[tuple[int, ...]], ports: Sequence[Port]) -> dict[str, int]:
    """The value of each symbolic dimension."""

    def problem(shape: tuple[int, ...], port: Port) -> str:
        return f"input {port.name!r} must have the shape {format_shape(port.shape)}, not {format_shape(shape)}"

    sizes: dict[str, int] = {}
    clash = None
    for shape, port in zip(shapes, ports):
        if not port.is_ranked:
            continue
        if len(shape) != len(port.shape):
            raise InputError(problem(shape, port))
        for size, wanted in zip(shape, port.sizes_or_names):
            if isinstance(wanted, int):
                if size != wanted:
                    raise InputError(problem(shape, port))
            elif size > MAX_DIMENSION:
                raise InputError(f"{problem(shape, port)}: a dynamic dimension may be at most {MAX_DIMENSION}")
            elif sizes.setdefault(wanted, size) != size and clash is None:
                setter = next(other for other in ports if wanted in other.sizes_or_names)
                clash = f"{problem(shape, port)}: {wanted} is {sizes[wanted]} in input {setter.name!r}"
    if clash is not None:
        raise NameClash(clash)
    return sizes
