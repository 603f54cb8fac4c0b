"""The options that decide what code is generated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from loopweave._frontend.onnx.custom_ops import CUSTOM_OPS
from loopweave._runtime.artifact import Placements
from loopweave._runtime.signature import SpecialisationKey
from loopweave._support.errors import LoopweaveError, whole_number
from loopweave._support.symbolic import MAX_DIMENSION
from loopweave._target.cores import threads_to_tile_for
from loopweave._target.cpu import Target, find_target
from loopweave._target.dot_products import has_dot_product
from loopweave._target.gpu import DEFAULT_GPU, Gpu, find_gpu
from loopweave._target.names import TARGETS

PRECISIONS = ("fp32", "fp16", "bf16", "tf32")


@dataclass(frozen=True)
class Placing:
    """Of one processor's code, in a library that has several."""

    tag: str = ""
    """Part of its symbols."""
    weights_start: int = 0
    has_runtime: bool = True


@dataclass(frozen=True)
class Options:
    target: str
    cpu: Target
    gpu: Gpu
    precision: str = "fp32"
    dims: dict[str, int] = field(default_factory=dict)
    fuse: bool = True
    specialisation: SpecialisationKey = field(default_factory=SpecialisationKey)
    timed: bool = False
    optional_dims: dict[str, int] = field(default_factory=dict)
    """Like `dims`, but a name that the model lacks is passed over."""
    shared_weights: tuple[Placements, ...] = ()
    """The segments of weights that are there already, for a variant to read."""
    custom_ops: tuple[tuple[str, str], ...] = ()
    """The name and the digest of each that was registered."""
    last_logits: bool = False
    """The output `logits` is wanted only for the last token."""
    placing: Placing = Placing()

    @property
    def key_for_import(self) -> SpecialisationKey:
        return self.specialisation._replace(sizes=(*self.optional_dims.items(), *self.specialisation.sizes))


def cpu_names(cpu: str | Sequence[str]) -> list[str]:
    names = [name.strip() for name in cpu.split(",")] if isinstance(cpu, str) else cpu
    if not isinstance(names, list | tuple) or not names:
        raise LoopweaveError(f"cpu must name one instruction set or several, not be {cpu!r}")
    return list(names)


def checked_dims(dims: Mapping[str, int] | None) -> dict[str, int]:
    if not isinstance(dims, Mapping | None):
        raise LoopweaveError(f"dims must map names to sizes, not be a {type(dims).__name__}")
    fixed = {
        str(name): whole_number(size, f"dimension {name!r}", 0, MAX_DIMENSION) for name, size in (dims or {}).items()
    }
    return dict(sorted(fixed.items()))


def _require_precision(precision: str, target: str, cpu: str, gpu: Gpu) -> None:
    if target == "cuda":
        if precision in ("bf16", "tf32") and not gpu.has_wide_exponents:
            raise LoopweaveError(f"the precision {precision!r} needs sm_80 or later", hint="use the precision 'fp16'")
    elif precision in ("fp16", "tf32"):
        raise LoopweaveError(f"the precision {precision!r} needs tensor cores, and so the target 'cuda'")
    elif precision == "bf16" and (target != "cpu" or not has_dot_product("bf16", find_target(cpu))):
        whose = (
            f"the target {target!r}" if target != "cpu" else "this processor" if cpu == "host" else f"the cpu {cpu!r}"
        )
        raise LoopweaveError(
            f"the precision 'bf16' needs the instructions of AVX512_BF16 or of Arm's BF16, which {whose} lacks",
            hint="use the precision 'fp32'",
        )


def make_options(
    target: str,
    cpu: str,
    dims: Mapping[str, int] | None,
    precision: str,
    fuse: bool = True,
    gpu: str = DEFAULT_GPU,
    threads: int | None = None,
) -> Options:
    for what, value, choices in (("target", target, TARGETS), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise LoopweaveError(f"the {what} {value!r} is not supported", hint=f"choose from: {', '.join(choices)}")
    _require_precision(precision, target, cpu, find_gpu(gpu))
    processor = replace(find_target(cpu), threads=threads_to_tile_for(threads))
    custom_ops = tuple((name, CUSTOM_OPS[name].digest()) for name in sorted(CUSTOM_OPS))
    return Options(target, processor, find_gpu(gpu), precision, checked_dims(dims), bool(fuse), custom_ops=custom_ops)
