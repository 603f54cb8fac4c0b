"""The routines that check and make DLPack tensors, and the tables that describe a model's ports."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from loopweave._codegen.llvm.text import Unit
from loopweave._codegen.word_routine import Word, WordRoutine
from loopweave._runtime.signature import Port
from loopweave._support.symbolic import MAX_DIMENSION

TENSOR_WORDS, PORT_WORDS = 6, 4
_CPU, _CUDA_HOST = 1, 3
_ALIGNMENT = 256
_CODES = {"i": 0, "u": 1, "f": 2, "bfloat16": 4, "b": 6, "float8_e4m3fn": 10, "float8_e4m3fnuz": 11}
_CODES |= {"float8_e5m2": 12, "float8_e5m2fnuz": 13, "float8_e8m0fnu": 14}


class Field(IntEnum):
    """The words of a DLManagedTensor, whose first six are a DLTensor."""

    DATA = 0
    DEVICE = 1
    RANK_AND_TYPE = 2
    SHAPE = 3
    STRIDES = 4
    OFFSET = 5
    CONTEXT = 6
    DELETER = 7


def _type_word(dtype: np.dtype[Any]) -> int:
    """A type of under 8 bits takes a whole byte here, so it passes as uint8."""
    return _CODES.get(dtype.name, _CODES.get(dtype.kind, _CODES["u"])) | 8 * dtype.itemsize << 8 | 1 << 16


def port_table(unit: Unit, ports: Sequence[Port]) -> str:
    """Each has its name, its rank and type as in a tensor, its sizes with -1 where dynamic, and those as text."""
    words: list[str | int] = []
    for port in ports:
        sizes = unit.table([size if isinstance(size, int) else -1 for size in port.shape])
        texts = unit.table([unit.string(str(size)) for size in port.shape])
        words += [unit.string(port.name), len(port.shape) | _type_word(port.dtype) << 32, sizes, texts]
    return unit.table(words)


def field(r: WordRoutine, tensor: Word, name: Field) -> str:
    return r.load(tensor, name.value)


def data_of(r: WordRoutine, tensor: Word) -> str:
    return r("add", field(r, tensor, Field.DATA), field(r, tensor, Field.OFFSET))


def write_tensor_routines(unit: Unit) -> None:
    _write_size(WordRoutine(unit))
    _write_objection(WordRoutine(unit))
    _write_new_tensor(WordRoutine(unit))


def _rank_and_itemsize(r: WordRoutine, word: Word) -> tuple[str, str]:
    return r.as_int(word), r("and", r("lshr", word, 43), 31)


def _write_size(r: WordRoutine) -> None:
    """`lw_bytes(rank and type, shape)`."""
    rank, itemsize = _rank_and_itemsize(r, "%kind")
    r.store(itemsize, total := r.scratch(1))
    with r.each(rank) as axis:
        r.store(r("mul", r.load(total), r.load("%shape", axis)), total)
    r.finish("lw_bytes", "%kind", "%shape", result=r.load(total))


def _write_objection(r: WordRoutine) -> None:
    """`lw_objection(tensor, port)` gives null, or what is wrong with the tensor."""

    def refuse(lhs: Word, predicate: str, rhs: Word, problem: str) -> None:
        with r.when(lhs, predicate, rhs):
            r.leave(r.string(problem))

    kind, device = field(r, "%tensor", Field.RANK_AND_TYPE), r.as_int(field(r, "%tensor", Field.DEVICE))
    shape, strides, (rank, itemsize) = (
        field(r, "%tensor", Field.SHAPE),
        field(r, "%tensor", Field.STRIDES),
        _rank_and_itemsize(r, kind),
    )
    with r.when(device, "ne", _CUDA_HOST):
        refuse(device, "ne", _CPU, "it is not in the host's memory")
    refuse(rank, "ne", r.as_int(r.load("%port", 1)), "its rank differs")
    refuse(kind, "ne", r.load("%port", 1), "its type differs")
    with r.each(rank) as axis:
        refuse(shape, "eq", 0, "its shape is null")
        with r.when(wanted := r.load(r.load("%port", 2), axis), "sge"):
            refuse(r.load(shape, axis), "ne", wanted, "a size differs")
        with r.when(wanted, "slt"):
            refuse(r.load(shape, axis), "ugt", MAX_DIMENSION, f"a size is negative, or above {MAX_DIMENSION}")
    with r.when(r.libc("lw_bytes", kind, shape)):
        refuse(field(r, "%tensor", Field.DATA), "eq", 0, "its data is null")
        refuse(r("urem", data_of(r, "%tensor"), itemsize), "ne", 0, "its data is not aligned to its type")
        with r.when(strides), r.each(rank) as axis, r.when(r.load(shape, axis), "ne", 1):
            refuse(r.load(strides, axis), "ne", _dense_stride(r, kind, shape, axis), "it is not contiguous")
    r.finish("lw_objection", "%tensor", "%port")


def _dense_stride(r: WordRoutine, kind: Word, shape: Word, axis: Word) -> str:
    following = r("add", axis, 1)
    return r(
        "udiv", r.libc("lw_bytes", r("sub", kind, following), r.at(shape, following)), _rank_and_itemsize(r, kind)[1]
    )


def _write_new_tensor(r: WordRoutine) -> None:
    """`lw_new_tensor(port, shape)` gives one block or null. Its deleter is `free`, so it may outlive the library."""
    kind = r.load("%port", 1)
    rank = r.as_int(kind)
    head = r("and", r("add", r("mul", rank, 16), 8 * len(Field) + _ALIGNMENT - 1), -_ALIGNMENT)
    size = r("add", head, r.libc("lw_bytes", kind, "%shape"))
    with r.when(r.as_int(r.libc("posix_memalign", answer := r.scratch(1), _ALIGNMENT, size))):
        r.leave()
    tensor = r.load(answer)
    shape = r.at(tensor, len(Field))
    words: list[Word] = [r("add", tensor, head), _CPU, kind, shape, r.at(shape, rank), 0, 0, r.word("@free")]
    for name, word in zip(Field, words):
        r.store(word, tensor, name.value)
    with r.each(rank) as axis:
        r.store(r.load("%shape", axis), shape, axis)
        r.store(_dense_stride(r, kind, "%shape", axis), shape, r("add", rank, axis))
    r.finish("lw_new_tensor", "%port", "%shape", result=tensor)
