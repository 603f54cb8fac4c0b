"""Descriptions of processors."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from loopweave._support.errors import LoopweaveError
from loopweave._target.features import ARM_FEATURES, X86_BASELINE, X86_FEATURES

KIB = 1024


@dataclass(frozen=True)
class Target:
    architecture: str
    triple: str
    cpu: str
    features: tuple[str, ...]
    """LLVM's feature switches, such as `+avx2` and `-avx512f`."""
    vector_bytes: int
    vector_registers: int
    l1_bytes: int = 32 * KIB
    l2_bytes: int = 512 * KIB
    threads: int = 1
    """That tiles are chosen for. The code runs on any number."""
    memory_bytes_per_cycle: int = 4
    """For one core, while the others read too."""
    cache_line: int = 64
    fma_units: int = 2
    fma_latency: int = 4
    loads_per_cycle: int = 2
    row_pointers: int = 8
    """How many rows a register tile can address before the general registers run out."""
    min_parallel_work: int = 4096
    """Work, in instructions, below which handing it to another thread costs more than it saves."""
    min_unplanned_work: int = 32768
    """The same for loops that people wrote, which are counted as scalar code and whose data has no home core."""
    unknown_work: int = 256
    """What a call, or a loop whose length depends on data, counts as in those."""
    stream_ahead: int = 4 * KIB
    """How far ahead a kernel asks for what it reads only once."""
    stencil_bytes: int = 2048 * KIB
    """One core's share of the last cache, in which a stencil keeps the rows between its steps."""

    @property
    def needed_features(self) -> list[str]:
        return [name for name in (*X86_FEATURES, *ARM_FEATURES) if f"+{name}" in self.features]

    @property
    def baseline(self) -> Target:
        """What every processor of its architecture can run."""
        return _describe(self.architecture, self.triple, "generic" if self.architecture == "aarch64" else "x86-64", ())

    @property
    def has_mask_registers(self) -> bool:
        return self.vector_bytes == 64

    def lanes(self, itemsize: int) -> int:
        return self.vector_bytes // itemsize

    @property
    def fma_chains(self) -> int:
        """The independent sums that keep every FMA unit busy."""
        return self.fma_units * self.fma_latency


_V2 = ("+sse4.2", "+popcnt")
_V3 = (*_V2, "+avx", "+avx2", "+fma", "+f16c", "+bmi", "+bmi2", "+lzcnt", "+movbe")
_V4 = (*_V3, "+avx512f", "+avx512bw", "+avx512cd", "+avx512dq", "+avx512vl", "+prfchw")
_PROFILES = {
    "x86-64-v2": ("x86_64", "x86-64-v2", _V2),
    "x86-64-v3": ("x86_64", "x86-64-v3", _V3),
    "x86-64-v4": ("x86_64", "x86-64-v4", _V4),
    "aarch64": ("aarch64", "generic", ("+neon",)),
}
CPU_NAMES = ("host", *_PROFILES)


def _describe(architecture: str, triple: str, cpu: str, features: tuple[str, ...], l1: int = 0, l2: int = 0) -> Target:
    if architecture == "aarch64":
        width, registers, units = 16, 32, 4
    elif "+avx512f" in features:
        width, registers, units = 64, 32, 2
    else:
        width, registers, units = 32 if "+avx2" in features else 16, 16, 2
    l1, l2 = l1 or Target.l1_bytes, l2 or Target.l2_bytes
    return Target(architecture, triple, cpu, features, width, registers, l1, l2, fma_units=units)


def _cache_bytes(level: int) -> int:
    """The size of the first core's data cache, or 0 where the system does not tell."""
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        try:
            found, kind, size = ((folder / name).read_text().strip() for name in ("level", "type", "size"))
            if int(found) == level and kind != "Instruction":
                return int(size.removesuffix("K")) * KIB
        except (OSError, ValueError):
            continue
    return 0


def _arm_features() -> tuple[str, ...]:
    if (ask := getattr(ctypes.CDLL(None), "getauxval", None)) is None:
        return ("+neon",)
    return tuple(f"+{name}" for name, (entry, bit) in ARM_FEATURES.items() if ask(entry) >> bit & 1)


_host: list[Target] = []


def host() -> Target:
    if not _host:
        _host.append(_detect_host())
    return _host[0]


def assume_host(recall: Callable[[], Target | None]) -> None:
    """Asking LLVM takes 40 MB, which a process that compiles nothing can spare if an earlier one has asked."""
    if not _host and (known := recall()) is not None:
        _host.append(known)


def _detect_host() -> Target:
    import llvmlite.binding as llvm

    triple = llvm.get_process_triple()
    architecture = triple.partition("-")[0].replace("arm64", "aarch64")
    if architecture not in ("x86_64", "aarch64"):
        raise LoopweaveError(f"this processor ({triple}) is not supported: only x86-64 and AArch64 are")
    # A saved model must be able to check for whatever its code uses, so other features are left off.
    if architecture == "aarch64":
        cpu, features = "generic", _arm_features()
    else:
        cpu, reported = llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
        features = tuple("-+"[on and name in (*X86_FEATURES, *X86_BASELINE)] + name for name, on in reported.items())
    return _describe(architecture, triple, cpu, features, _cache_bytes(1), _cache_bytes(2))


def find_target(name: str) -> Target:
    name = str(name).lower()
    if name == "host":
        return host()
    if name not in _PROFILES:
        raise LoopweaveError(f"unknown cpu {name!r}", hint=f"choose one of {', '.join(CPU_NAMES)}")
    architecture, cpu, features = _PROFILES[name]
    triple = host().triple if architecture == host().architecture else f"{architecture}-unknown-linux-gnu"
    return _describe(architecture, triple, cpu, features)


def missing_on_host(target: Target) -> list[str]:
    """What this machine lacks to run code for `target`."""
    if target.architecture != host().architecture:
        return [target.architecture]
    return [name for name in target.needed_features if name not in host().needed_features]
