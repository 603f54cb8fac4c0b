"""Runs a decoder on the tokens that its cache does not hold yet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._driver.api import load_model
from loopweave._driver.language.folder import Folder
from loopweave._driver.options import Options
from loopweave._runtime.device.arrays import DeviceArray
from loopweave._runtime.model import TensorInfo
from loopweave._runtime.outputs import KeptBuffers
from loopweave._support.errors import ModelError
from loopweave._support.source import open_source
from loopweave._support.symbolic import evaluate

# A long prompt goes in parts, which bounds the memory between the kernels.
_MOST_TOKENS_AT_ONCE = 512
_LEAST_CAPACITY = 512
_KNOWN_INPUTS = ("input_ids", "attention_mask", "position_ids", "cache_position", "use_cache_branch")


class Decoder:
    def __init__(self, folder: Folder, options: Options, threads: int | None, cache: bool) -> None:
        self._model = load_model(open_source(folder.model), replace(options, last_logits=True), threads, cache)
        self._inputs = {port.name: port for port in self._model.inputs}
        self._pasts = [port for port in self._model.inputs if port.name.startswith("past")]
        outputs = [port.name for port in self._model.outputs]
        self._presents = [name for name in outputs if name.startswith("present")]
        unknown = [name for name in self._inputs if name not in _KNOWN_INPUTS and not name.startswith("past")]
        if unknown or "input_ids" not in self._inputs or "logits" not in outputs:
            problem = f"it has the input {unknown[0]!r}" if unknown else "it lacks 'input_ids' or 'logits'"
            raise ModelError(f"{folder.model}: it is not a decoder of text: {problem}")
        if not self._pasts or len(self._pasts) != len(self._presents):
            hint = "export it with a past, as Optimum's task text-generation-with-past does"
            raise ModelError(f"{folder.model}: it has no cache of keys and values", hint=hint)
        self._places = [outputs.index(name) for name in ("logits", *self._presents)]
        self._context_length, self._is_in_place = folder.context_length, self._has_spare_capacity()
        self._caches: list[Any] = [_empty_cache(port, folder) for port in self._pasts]
        self._out, self._is_on_gpu = KeptBuffers(), options.target == "cuda"
        self.tokens: list[int] = []
        """Those that the cache holds."""

    def _has_spare_capacity(self) -> bool:
        """Whether a long past gives a present of its own length."""
        signature, held = self._model._signature, 1000
        past = next(port for port in signature.inputs if port.name == self._pasts[0].name)
        present = signature.outputs[self._places[1]]
        if signature.missing_keys or len(present.shape) != 4:
            return False
        return evaluate(present.shape[2], lambda name: held if name == str(past.shape[2]) else 1) == held

    def reusable(self, tokens: Sequence[int]) -> int:
        """How many of them need not be read again. The last always is, for its logits."""
        pairs = zip(self.tokens, tokens[:-1])
        return next((n for n, (old, new) in enumerate(pairs) if old != new), min(len(self.tokens), len(tokens) - 1))

    def logits_after(self, kept: int, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Of the first `kept` in the cache, and then these."""
        del self.tokens[kept:]
        for start in range(0, len(tokens), _MOST_TOKENS_AT_ONCE):
            logits = self._step(part := tokens[start : start + _MOST_TOKENS_AT_ONCE])
            self.tokens += part
        return np.asarray(_on_host(logits), np.float32).reshape(-1)

    def _step(self, tokens: Sequence[int]) -> NDArray[Any]:
        held, total = len(self.tokens), len(self.tokens) + len(tokens)
        if not self._is_in_place:
            self._caches = [cache[:, :, :held] for cache in self._caches]
        elif total > self._caches[0].shape[2]:
            self._grow(min(max(2 * total, _LEAST_CAPACITY), self._context_length))
        feeds: dict[str, Any] = {port.name: cache for port, cache in zip(self._pasts, self._caches)}
        for name in self._inputs.keys() & _KNOWN_INPUTS:
            feeds[name] = _feed(self._inputs[name], tokens, held)
        results = self._model.run(feeds, self._out)
        logits, *self._caches = (results[place] for place in self._places)
        return logits  # type: ignore[no-any-return]

    def _grow(self, capacity: int) -> None:
        held = len(self.tokens)
        for number, old in enumerate(self._caches):
            grown = np.zeros((*old.shape[:2], capacity, old.shape[3]), old.dtype)
            grown[:, :, :held] = _on_host(old)[:, :, :held]
            self._caches[number] = DeviceArray.from_numpy(grown) if self._is_on_gpu else grown
        self._out = KeptBuffers(zip(self._presents, self._caches))


def _on_host(array: Any) -> NDArray[Any]:
    return array.numpy() if isinstance(array, DeviceArray) else np.asarray(array)


def _feed(port: TensorInfo, tokens: Sequence[int], held: int) -> NDArray[Any]:
    if port.name == "input_ids":
        return np.array([tokens], port.dtype)
    if port.name == "attention_mask":
        return np.ones((1, held + len(tokens)), port.dtype)
    if port.name == "use_cache_branch":
        return np.array([held > 0])
    positions = np.arange(held, held + len(tokens), dtype=port.dtype)
    return positions[None] if port.name == "position_ids" else positions


def _empty_cache(port: TensorInfo, folder: Folder) -> NDArray[Any]:
    if port.shape is None or len(port.shape) != 4:
        raise ModelError(f"{folder.model}: input {port.name!r} does not have the axes batch, head, token and feature")
    pairs = zip(port.shape[1::2], (folder.key_value_heads, folder.head_size))
    heads, width = (size if isinstance(size, int) else stated for size, stated in pairs)
    if heads is None or width is None:
        raise ModelError(f"{folder.path}: neither the model nor its settings give the sizes of {port.name!r}")
    return np.zeros((1, heads, 0, width), port.dtype)
