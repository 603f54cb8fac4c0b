"""Execution providers and devices, and the choice of a target by them."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from loopweave._driver.session.enums import OrtAllocatorType, OrtHardwareDeviceType, OrtMemType
from loopweave._runtime.gpus import can_use_gpu, has_gpu
from loopweave._support.errors import LoopweaveError, UsageError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]
# Libraries check their users' choices against this list, and then leave it to the session to pass over those it lacks.
_KNOWN = (
    *("Tensorrt", "CUDA", "MIGraphX", "OpenVINO", "Dnnl", "VitisAI", "QNN", "Nnapi", "VSINPU", "Js", "CoreML", "Dml"),
    *("Rknpu", "WebNN", "WebGpu", "Xnnpack", "CANN", "Azure", "CPU"),
)


def get_all_providers() -> list[str]:
    return [f"{name}ExecutionProvider" for name in _KNOWN]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if has_gpu() else [CPU]


def get_device() -> str:
    return "GPU" if has_gpu() else "CPU"


def choose_provider(providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None) -> str:
    """The first that can be used. As in ONNX Runtime, the others draw a warning, and the CPU is the last resort."""
    for position, provider in enumerate([providers] if isinstance(providers, str) else providers or ()):
        beside = options[position] if options and position < len(options) else {}
        name, settings = (provider, beside) if isinstance(provider, str) else provider
        if name == CPU or (name == CUDA and can_use_gpu()):
            if name == CUDA and str((settings or {}).get("device_id", 0)) != "0":
                raise LoopweaveError("only the first GPU can be used", hint="choose it with CUDA_VISIBLE_DEVICES")
            return name
        warnings.warn(f"the provider {name!r} is not available; these are: {get_available_providers()}", stacklevel=4)
    return CPU


def stream_of(providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None) -> int:
    """The handle that the option `user_compute_stream` gives, or that of the default stream."""
    settings = [*(options or ()), *(own[1] for own in providers or () if not isinstance(own, str))]
    return next((int(own["user_compute_stream"]) for own in settings if own and "user_compute_stream" in own), 0)


def names_gpu(device_type: str, device_id: int = 0) -> bool:
    """Values lie on the host, or on the first GPU."""
    if device_type == "cpu":
        return False
    if device_type not in ("cuda", "gpu") or device_id != 0 or not can_use_gpu():
        hint = "use 'cpu', or where there is a GPU, 'cuda' with the id 0"
        raise UsageError(f"values cannot lie on the device {device_type!r} with the id {device_id}", hint=hint)
    return True


@dataclass(frozen=True)
class OrtDevice:
    is_gpu: bool = False

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        return OrtDevice(names_gpu(ort_device_name, device_id))

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return (OrtHardwareDeviceType.GPU if self.is_gpu else OrtHardwareDeviceType.CPU).value

    def device_vendor_id(self) -> int:
        return 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType
    device_id: int = 0
    vendor_id: int = 0
    vendor: str = ""
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str
    device: OrtHardwareDevice
    ep_vendor: str = "loopweave"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)


def get_ep_devices() -> list[OrtEpDevice]:
    kinds = {CPU: OrtHardwareDeviceType.CPU, CUDA: OrtHardwareDeviceType.GPU}
    return [OrtEpDevice(name, OrtHardwareDevice(kinds[name])) for name in reversed(get_available_providers())]
