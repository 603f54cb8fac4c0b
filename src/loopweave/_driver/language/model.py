"""`loopweave.LanguageModel`."""

from __future__ import annotations

import functools
import os
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loopweave._driver.cache import recall_host
from loopweave._driver.language.decoder import Decoder
from loopweave._driver.language.folder import read_folder
from loopweave._driver.language.sampling import Sampling
from loopweave._driver.language.text import Messages, Tokenizer, until_stop
from loopweave._driver.options import make_options
from loopweave._support.errors import InputError, whole_number
from loopweave._support.symbolic import MAX_DIMENSION
from loopweave._target.gpu import DEFAULT_GPU


@dataclass
class GenerationStatistics:
    """Of one answer. The seconds leave out the time that its reader took."""

    prompt_tokens: int = 0
    reused_tokens: int = 0
    """Those of the prompt that the cache held already."""
    new_tokens: int = 0
    prompt_seconds: float = 0
    decoding_seconds: float = 0

    def __str__(self) -> str:
        read, steps = self.prompt_tokens - self.reused_tokens, self.new_tokens - 1
        text = f"{read} tokens of the prompt at {read / max(self.prompt_seconds, 1e-9):.0f} tokens/s"
        return f"{text}, {self.new_tokens} new at {steps / self.decoding_seconds:.1f} tokens/s" if steps > 0 else text


class LanguageModel:
    """A decoder with its tokenizer. It keeps its cache, so a prompt that starts as the last did is read from there on.

    Args:
        folder: As ONNX Runtime's builder or Optimum writes it. Where it has several models, name the file.

    The other arguments are those of `compile`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        threads: int | None = None,
        target: str = "cpu",
        cpu: str = "host",
        gpu: str = DEFAULT_GPU,
        cache: bool = True,
    ) -> None:
        self._folder, self._cache = read_folder(folder), cache
        if cache:
            recall_host()
        self._decoder = Decoder(
            self._folder, make_options(target, cpu, None, "fp32", True, gpu, threads), threads, cache
        )
        self._lock, self._owner = threading.Lock(), object()
        self.context_length = self._folder.context_length
        self.has_chat_template = self._folder.template is not None
        self.statistics = GenerationStatistics()
        """Of the latest answer, so far."""

    @functools.cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._folder)

    def generate(
        self, prompt: str | Messages, *, chat: bool = True, stop: str | Sequence[str] = (), **options: Any
    ) -> Iterator[str]:
        """The answer, piece by piece.

        Args:
            prompt: A user's message, or a conversation as dicts with a `role` and a `content`.
            chat: If false, or if the model has no chat template, a string is text to be continued.
            stop: Text before which the answer ends.
            options: Those of `generate_tokens`.
        """
        if isinstance(prompt, str) and not (chat and self.has_chat_template):
            tokens = self._tokenizer.encode(prompt)
            before = tokens
        elif isinstance(prompt, str | list | tuple):
            messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            tokens, before = self._tokenizer.encode_conversation(messages), []
        else:
            raise InputError(f"a prompt is a string or a list of messages, not {type(prompt).__name__}")
        stops = [stop] if isinstance(stop, str) else list(stop)
        if not all(isinstance(each, str) and each for each in stops):
            raise InputError("stop is a string or a list of strings, and none may be empty")
        options.setdefault("stop_tokens", self._tokenizer.stop_tokens)
        new = self.generate_tokens(tokens, **options)
        return until_stop(self._tokenizer.pieces(before, new), stops)

    def generate_tokens(
        self,
        tokens: Sequence[int],
        *,
        max_new_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
        stop_tokens: Sequence[int] | None = None,
    ) -> Iterator[int]:
        """The tokens that follow, up to a stop token or the end of the context. Defaults are the folder's.

        Args:
            temperature: With 0, each token is the likeliest.
            top_k: How many of the likeliest may be drawn, or 0 for all.
            top_p: The chance that the likeliest must have between them.
            min_p: The least chance of a token, as a share of the likeliest's.
            repetition_penalty: What divides the logits of tokens that have occurred.
            seed: The same seed gives the same answer.
        """
        prompt = [whole_number(token, "a token", 0, MAX_DIMENSION) for token in tokens]
        if not prompt:
            raise InputError("the prompt has no tokens")
        if (room := self.context_length - len(prompt)) < 1:
            problem = f"the prompt has {len(prompt)} tokens, which fill the context length of {self.context_length}"
            raise InputError(problem, hint="shorten it, or drop earlier turns")
        if max_new_tokens is not None:
            room = min(room, whole_number(max_new_tokens, "max_new_tokens", 0, 2**62))
        stated = self._folder.sampling | ({} if self._folder.sampling.get("do_sample") else {"temperature": 0})
        choices = {"temperature": (temperature, 1), "top_k": (top_k, 0), "top_p": (top_p, 1), "min_p": (min_p, 0)}
        choices["repetition_penalty"] = repetition_penalty, 1
        chosen: dict[str, Any] = {
            name: next(value for value in (given, stated.get(name), neutral) if value is not None)
            for name, (given, neutral) in choices.items()
        }
        draws = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0, 2**64))
        stops = frozenset(self._folder.stop_tokens if stop_tokens is None else stop_tokens)
        return self._continued(prompt, room, Sampling(**chosen), draws, stops)

    def _continued(
        self, tokens: list[int], count: int, sampling: Sampling, draws: np.random.Generator, stops: frozenset[int]
    ) -> Iterator[int]:
        self.statistics = statistics = GenerationStatistics(len(tokens))
        for _ in range(count):
            with self._lock:
                start = time.perf_counter()
                # Another answer may have used the cache since this one's last token.
                kept = len(tokens) - 1 if self._owner is statistics else self._decoder.reusable(tokens)
                self._owner = statistics
                logits = self._decoder.logits_after(kept, tokens[kept:])
                seconds = time.perf_counter() - start
            if statistics.new_tokens:
                statistics.decoding_seconds += seconds
            else:
                statistics.reused_tokens, statistics.prompt_seconds = kept, seconds
            tokens.append(sampling.pick(logits, tokens, draws.random(), self._cache))
            statistics.new_tokens += 1
            if tokens[-1] in stops:
                return
            yield tokens[-1]
