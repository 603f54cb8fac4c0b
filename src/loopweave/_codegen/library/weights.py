"""The routines by which a library maps the weights at the end of its own file, while it is being loaded.

By a later call the working folder may have changed, or the file may have been replaced.
"""

from __future__ import annotations

import struct
from enum import IntEnum, auto

from loopweave._codegen.llvm.text import Unit
from loopweave._codegen.word_routine import WordRoutine
from loopweave._runtime.container import FOOTER_BYTES, FORMAT_VERSION, MAGIC, MARKER

_READ_ONLY_CLOSE_ON_EXEC, _SEEK_END, _PROT_READ, _MAP_PRIVATE = 0o2000000, 2, 1, 2
# The footer's words.
_IDENTITY, _WEIGHTS_START, _MANIFEST_START, _VERSION, _MAGIC = 0, 4, 5, 6, 7


class Mapped(IntEnum):
    """The words of `@lw_mapped`."""

    FILE = 0
    SIZE = auto()
    WEIGHTS = auto()
    PROBLEM = auto()


def mapped(r: WordRoutine, field: Mapped) -> str:
    return r.load(r.word("@lw_mapped"), field.value)


def write_weight_mapping(unit: Unit, identity: bytes, size: int) -> None:
    unit.definitions += [
        f"@lw_mapped = internal global [{len(Mapped)} x i64] zeroinitializer\n",
        '@lw_on_load = constant ptr @lw_map, section ".init_array", align 8\n',
        '@lw_on_unload = constant ptr @lw_unmap, section ".fini_array", align 8\n',
    ]
    r = WordRoutine(unit)
    state = r.word("@lw_mapped")

    def require(lhs: str, predicate: str, rhs: str | int, problem: str) -> None:
        with r.text.only_if(r.text.compute(f"xor i1 {r.test(lhs, predicate, rhs)}, true")):
            r.store(r.string(problem), state, Mapped.PROBLEM.value)
            r.leave()

    unreadable, foreign = "the library cannot map its own file", "the weights do not belong to this library's code"
    require(r.as_int(r.libc("dladdr", state, info := r.scratch(4))), "ne", 0, unreadable)
    descriptor = r.as_int(r.libc("open", r.load(info), _READ_ONLY_CLOSE_ON_EXEC))
    require(descriptor, "ult", 2**31, unreadable)
    length = r.libc("lseek", descriptor, 0, _SEEK_END)
    file = r.libc("mmap", 0, length, _PROT_READ, _MAP_PRIVATE, descriptor, 0)
    r.libc("close", descriptor)
    require(file, "ne", -1, unreadable)
    r.store(file, state, Mapped.FILE.value)
    r.store(length, state, Mapped.SIZE.value)
    end = r("sub", length, FOOTER_BYTES)
    r.libc("memcpy", footer := r.scratch(FOOTER_BYTES // 8), r("add", file, end), FOOTER_BYTES)
    require(r.load(footer, _MAGIC), "eq", int.from_bytes(MAGIC, "little"), MARKER)
    for word, expected in (*enumerate(struct.unpack("<qq", identity), _IDENTITY), (_VERSION, FORMAT_VERSION)):
        require(r.load(footer, word), "eq", expected, foreign)
    start, manifest = r.load(footer, _WEIGHTS_START), r.load(footer, _MANIFEST_START)
    require(manifest, "ule", end, foreign)
    require(start, "ule", manifest, foreign)
    require(r("sub", manifest, start), "eq", size, foreign)
    r.store(r("add", file, start), state, Mapped.WEIGHTS.value)
    r.finish("lw_map")

    # At exit a thread may still be in a run, so the weights stay while any instance does.
    unit.definitions.append("@lw_instances = internal global i64 0\n")
    r = WordRoutine(unit)
    with r.when(mapped(r, Mapped.FILE)), r.when(count_instances(r, 0), "eq"):
        r.libc("munmap", mapped(r, Mapped.FILE), mapped(r, Mapped.SIZE))
    r.finish("lw_unmap")


def count_instances(r: WordRoutine, change: int) -> str:
    return r.text.compute(f"atomicrmw add ptr @lw_instances, i64 {change} seq_cst")
