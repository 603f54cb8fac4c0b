"""The processor features that generated code may use, under LLVM's names, and where a processor reports each."""

from typing import NamedTuple

_EAX, _EBX, _ECX, _EDX = range(4)
_EXTENDED = 0x80000001
_YMM, _ZMM = 0x06, 0xE6
_AT_HWCAP, _AT_HWCAP2 = 16, 26


class CpuidBit(NamedTuple):
    leaf: int
    subleaf: int
    register: int
    bit: int
    state: int = 0
    """The bits of XCR0 by which the system says that it saves the registers."""


X86_FEATURES = {
    "sse3": CpuidBit(1, 0, _ECX, 0),
    "ssse3": CpuidBit(1, 0, _ECX, 9),
    "sse4.1": CpuidBit(1, 0, _ECX, 19),
    "sse4.2": CpuidBit(1, 0, _ECX, 20),
    "popcnt": CpuidBit(1, 0, _ECX, 23),
    "avx": CpuidBit(1, 0, _ECX, 28, _YMM),
    "avx2": CpuidBit(7, 0, _EBX, 5, _YMM),
    "fma": CpuidBit(1, 0, _ECX, 12, _YMM),
    "f16c": CpuidBit(1, 0, _ECX, 29, _YMM),
    "movbe": CpuidBit(1, 0, _ECX, 22),
    "bmi": CpuidBit(7, 0, _EBX, 3),
    "bmi2": CpuidBit(7, 0, _EBX, 8),
    "lzcnt": CpuidBit(_EXTENDED, 0, _ECX, 5),
    "avxvnni": CpuidBit(7, 1, _EAX, 4, _YMM),
    "avx512f": CpuidBit(7, 0, _EBX, 16, _ZMM),
    "avx512dq": CpuidBit(7, 0, _EBX, 17, _ZMM),
    "avx512cd": CpuidBit(7, 0, _EBX, 28, _ZMM),
    "avx512bw": CpuidBit(7, 0, _EBX, 30, _ZMM),
    "avx512vl": CpuidBit(7, 0, _EBX, 31, _ZMM),
    "avx512vnni": CpuidBit(7, 0, _ECX, 11, _ZMM),
    "avx512bf16": CpuidBit(7, 1, _EAX, 5, _ZMM),
    "prfchw": CpuidBit(_EXTENDED, 0, _ECX, 8),
}
"""An error names the first that is missing, so the well-known ones come before the rest."""
X86_BASELINE = ("64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2", "evex512")
"""These need no check. The last is no feature of its own, but LLVM's leave to use all of AVX-512's width."""
ARM_FEATURES = {"neon": (_AT_HWCAP, 1), "lse": (_AT_HWCAP, 8), "dotprod": (_AT_HWCAP, 20), "bf16": (_AT_HWCAP2, 14)}
"""An entry of the auxiliary vector, and a bit of it."""
