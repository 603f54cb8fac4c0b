"""Inputs and outputs for the command line: .npz and .npy files, made-up values, and the distance between results."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.model import TensorInfo
from loopweave._support.dtypes import number_kind
from loopweave._support.errors import InputError
from loopweave._support.files import write_atomically

_MADE_UP_SIZE = 128
_NPY_START = np.lib.format.MAGIC_PREFIX


def read_arrays(path: Path, names: Sequence[str] = ()) -> dict[str, NDArray[Any]]:
    """A .npy file has no name for its array, so it suits a model whose `names` are just one."""
    try:
        with open(path, "rb") as file:
            if file.peek(len(_NPY_START)).startswith(_NPY_START):
                if len(names) != 1:
                    mismatch = f"{path}: this is one array, but the model has {len(names)} inputs, {list(names)}"
                    raise InputError(mismatch, hint="save them by name with numpy.savez")
                return {names[0]: np.lib.format.read_array(file)}
        with zipfile.ZipFile(path) as archive:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name)) for name in archive.namelist()
            }
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        problem = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot read the inputs: {problem}", hint="save them with numpy.savez") from None


def as_array(output: Any) -> NDArray[Any]:
    """Any output in a form that can be saved and compared: maps as rows of their values, and a sequence flat."""
    if isinstance(output, dict):
        return np.array(list(output.values()))
    if isinstance(output, list) and output and not isinstance(output[0], dict):
        return np.concatenate([*map(as_array, output)], axis=None)
    if output is None or isinstance(output, list):
        return np.array([list(row.values()) for row in output or ()], np.float32)
    return output.astype(str) if output.dtype == object else output  # type: ignore[no-any-return]


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    # numpy.savez takes names as keyword arguments, so it cannot store one called "file".
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)


def make_up_inputs(inputs: Sequence[TensorInfo], *, batched: bool) -> dict[str, NDArray[Any]]:
    """Seeded normal floats, and ones otherwise: 1 is a usable token, mask and divisor.

    A dynamic size is 128, but with `batched` it is 1 if some input has it first.
    """
    batches = {info.shape[0] for info in inputs if info.shape and batched}
    generator = np.random.default_rng(0)
    feeds = {}
    for info in inputs:
        if info.shape is None:
            raise InputError(f"input {info.name!r} has no declared shape, so it cannot be made up", hint="give --input")
        shape = [size if isinstance(size, int) else 1 if size in batches else _MADE_UP_SIZE for size in info.shape]
        values = generator.standard_normal(shape) if number_kind(info.dtype) == "f" else np.ones(shape)
        feeds[info.name] = np.full(shape, "1") if info.dtype == object else np.asarray(values, info.dtype)
    return feeds


def relative_error(found: NDArray[Any], expected: NDArray[Any]) -> float:
    if found.shape != expected.shape:
        return float("inf")
    if found.dtype.kind == "U":
        return 0.0 if np.array_equal(found, expected) else float("inf")
    same = (found == expected) | (np.isnan(found) & np.isnan(expected))
    difference = found[~same].astype(np.float64) - expected[~same]
    scale = np.linalg.norm(expected[np.isfinite(expected)].astype(np.float64))
    return float(np.linalg.norm(difference) / (scale or 1))
