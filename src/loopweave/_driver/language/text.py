"""From prompts and conversations to tokens, and back to text. The libraries for that are an extra."""

from __future__ import annotations

import datetime
import importlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from loopweave._driver.language.folder import Folder
from loopweave._support.errors import InputError, LoopweaveError, ModelError

Messages = Sequence[Mapping[str, Any]]
_UNFINISHED = "\N{REPLACEMENT CHARACTER}"
# Enough for the bytes of any character.
_TOKENS_OF_CONTEXT = 6


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise LoopweaveError(
            f"generating text needs {name.partition('.')[0]}", hint="pip install 'loopweave[generate]'"
        ) from None


def _refuse(message: str) -> NoReturn:
    raise InputError(f"the model's chat template refuses the conversation: {message}")


class Tokenizer:
    def __init__(self, folder: Folder) -> None:
        self._folder, library, path = folder, _library("tokenizers"), folder.path / "tokenizer.json"
        self._template: Any = None
        try:
            read = library.Tokenizer.from_file(str(path))
        except Exception as error:  # The library has no class of its own for that.
            raise ModelError(f"{path}: cannot read the tokenizer: {error}") from None
        # Version 1 has another interface, and transformers still asks for an earlier one.
        if library.__version__.startswith("0."):
            read.no_truncation()
            read.no_padding()
            self._tokenizer = read
        else:
            read.truncation = read.padding = None
            self._tokenizer = read.compile()
        ending = self._tokenizer.token_to_id(folder.special_tokens.get("eos_token", ""))
        self.stop_tokens = folder.stop_tokens | ({ending} - {None})

    def encode(self, text: str, *, adds_special_tokens: bool = True) -> list[int]:
        try:
            return list(self._tokenizer.encode(text, add_special_tokens=adds_special_tokens).ids)
        except (TypeError, UnicodeError):
            raise InputError("the prompt is not valid Unicode") from None

    def encode_conversation(self, messages: Messages) -> list[int]:
        """With what starts the assistant's answer."""
        if self._folder.template is None:
            raise InputError(f"{self._folder.path} has no chat template", hint="give the prompt as one string")
        if not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise InputError("each message is a dict with a 'role' and a 'content'")
        try:
            self._template = self._template or _environment().from_string(self._folder.template)
            text = self._template.render(messages=messages, add_generation_prompt=True, **self._folder.special_tokens)
        except (_library("jinja2").TemplateError, TypeError) as error:
            raise InputError(f"the chat template in {self._folder.path} fails: {error}") from None
        return self.encode(text, adds_special_tokens=False)

    def pieces(self, before: Sequence[int], tokens: Iterable[int]) -> Iterator[str]:
        """A character that takes several tokens comes with the last. Those `before` decide a first space."""
        window = list(before[-_TOKENS_OF_CONTEXT:])
        text = shown = self._tokenizer.decode(window)
        since = len(window)
        for token in tokens:
            window.append(token)
            text = self._tokenizer.decode(window)
            if len(text) > len(shown) and not text.endswith(_UNFINISHED):
                yield text[len(shown) :]
                # It starts anew after a whole character.
                window, since = window[since:], len(window) - since
                text = shown = self._tokenizer.decode(window)
        if len(text) > len(shown):
            yield text[len(shown) :]


def _environment() -> Any:
    """A template comes with a download, so it runs in Jinja's sandbox. It expects these helpers."""
    environment = _library("jinja2.sandbox").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
    environment.globals.update(
        raise_exception=_refuse, strftime_now=lambda form: datetime.datetime.now().strftime(form)
    )
    return environment


def until_stop(pieces: Iterable[str], stops: Sequence[str]) -> Iterator[str]:
    """The text before the first of `stops`. What may be the start of one is held back."""
    pending = ""
    for piece in pieces:
        pending += piece
        if found := [pending.index(stop) for stop in stops if stop in pending]:
            pending = pending[: min(found)]
            break
        starts = (n for n in range(len(pending)) if any(stop.startswith(pending[n:]) for stop in stops))
        if safe := next(starts, len(pending)):
            yield pending[:safe]
            pending = pending[safe:]
    if pending:
        yield pending
