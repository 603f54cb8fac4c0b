"""Runs a compiled part on PyTorch's current CUDA stream, with results from PyTorch's own allocator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from loopweave._driver.pytorch.tensors import NUMPY_TYPES, span_of
from loopweave._runtime.device.arrays import DeviceArray
from loopweave._runtime.device.runs import DeviceRun
from loopweave._runtime.device.streams import Stream, stream_from
from loopweave._runtime.model import Model

_TORCH_TYPES = {ours: theirs for theirs, ours in NUMPY_TYPES.items()}


def run_on_gpu(
    model: Model, tensors: Sequence[torch.Tensor], sizes: Sequence[Any], device: torch.device
) -> list[torch.Tensor]:
    stream, made = stream_from(torch.cuda.current_stream(device)), dict[DeviceArray, torch.Tensor]()

    def allocate(shape: tuple[int, ...], dtype: np.dtype[Any], _: Stream) -> DeviceArray:
        tensor = torch.empty(shape, dtype=_TORCH_TYPES[dtype], device=device)
        made[array := DeviceArray(tensor.data_ptr(), shape, dtype, stream=stream)] = tensor
        return array

    feeds = [DeviceArray(x.const_data_ptr(), [span_of(x)], NUMPY_TYPES[x.dtype], stream=stream) for x in tensors]
    results = model._run([*feeds, *sizes], None, DeviceRun((), stream, allocate))
    return [made[result] if result in made else torch.from_dlpack(result) for result in results]
