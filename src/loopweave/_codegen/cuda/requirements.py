"""The GPU and the version of PTX that an nvvm op needs. LLVM aborts on an instruction that its target lacks."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from xdsl.ir import Operation

from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import nvvm
from loopweave._ir.dialects.nvvm.attributes import word_of
from loopweave._ir.text.syntax import Op
from loopweave._target.gpu import Gpu

Needs = tuple[int, int]
"""A compute capability and a version of PTX, each in tenths."""
_ANY, _AMPERE = (75, 70), (80, 70)
_CLUSTERS = (90, 78)
# What only the code for one architecture, such as sm_90a, may hold.
_UNPORTABLE = (0, 0)
_DEFAULT_PTX = {75: 70, 80: 70, 86: 71, 87: 74, 89: 78, 90: 78, 100: 86, 120: 87}
# By the start of an op's name. The first that fits counts.
_NEEDS = {
    **dict.fromkeys(("cluster.arrive.relaxed", "elect.", "cp.async.bulk.", "fence.mbarrier."), (90, 80)),
    **dict.fromkeys(("read.ptx.sreg.cluster", "read.ptx.sreg.ncluster", "cluster.", "fence.sc.", "mapa"), _CLUSTERS),
    **dict.fromkeys(("griddepcontrol", "stmatrix"), (90, 78)),
    **dict.fromkeys(("wgmma.", "setmaxregister"), _UNPORTABLE),
    "fence.proxy.": (90, 83),
    "st.bulk": (100, 86),
    **dict.fromkeys(("cp.async.", "mbarrier.", "redux.", "convert.float.to.tf32"), _AMPERE),
}


def gpu_for(module: Operation, gpu: Gpu, *, may_raise_version: bool = True) -> Gpu:
    """`gpu`, with a later version of PTX if an op needs one. Refuses an op that it cannot run."""
    version = _DEFAULT_PTX[gpu.capability]
    for op in module.walk():
        for name, (capability, ptx) in _needs_in(op).items():
            if (capability, ptx) == _UNPORTABLE:
                raise error_at(op, f"this '{name}' needs PTX for a single architecture, which cannot be generated")
            if capability > gpu.capability:
                raise error_at(op, f"this '{name}' needs sm_{capability} or later, not {gpu.cpu}")
            if ptx > version and not may_raise_version:
                raise error_at(op, f"this '{name}' needs PTX {ptx / 10}, which only `loopweave translate` gives")
            version = max(version, ptx)
    return gpu if version == _DEFAULT_PTX[gpu.capability] else replace(gpu, features=(f"+ptx{version}",))


def _needs_in(op: Operation) -> dict[str, Needs]:
    if isinstance(op, Op) and op.name.startswith("nvvm."):
        return {op.name: _needs_of(op, op.name.removeprefix("nvvm."))}
    stated = [name for name in nvvm.CLUSTER_BOUNDS if op.get_attr_or_prop(name) is not None]
    return {name: (90, 90) if name == "nvvm.blocksareclusters" else _CLUSTERS for name in stated}


def _is_turings(op: Any) -> bool:
    """Whether sm_75 has this shape and type of product."""
    words = op.variant().split(".")
    is_small = op.name != "nvvm.mma.sync" or any(word.startswith("m8n8") or word == "m16n8k8" for word in words)
    return is_small and {"bf16", "tf32", "f64", "m16n16k8"}.isdisjoint(words)


def _needs_of(op: Op, name: str) -> Needs:
    match name:
        case "ldmatrix" | "stmatrix" if word_of(op, "eltType") != "b16":
            return _UNPORTABLE
        case "redux.sync" if word_of(op, "kind").startswith("f"):
            return _UNPORTABLE
        case "memory.barrier" if word_of(op, "scope") == "cluster":
            return _CLUSTERS
        case "mma.sync" if word_of(op, "b1Op") == "and_popc":
            return 80, 71
        case "mma.sync" | "wmma.load" | "wmma.store" | "wmma.mma" if not _is_turings(op):
            return _AMPERE
        case "convert.float.to.tf32" if word_of(op, "sat") == "satfinite":
            return (80, 81) if word_of(op, "rnd") == "rna" else (100, 86)
        case "convert.float.to.tf32" if word_of(op, "rnd") != "rna":
            return 90, 78
    return next((needs for start, needs in _NEEDS.items() if name.startswith(start)), _ANY)
