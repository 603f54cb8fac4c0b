"""What the files beside a language model say of it, as ONNX Runtime's builder or Optimum writes them."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopweave._support.errors import MissingModel, ModelError
from loopweave._support.source import decode_text
from loopweave._support.symbolic import MAX_DIMENSION

_MODEL_NAMES = ("model.onnx", "decoder_model_merged.onnx", "onnx/model.onnx")


@dataclass(frozen=True)
class Folder:
    path: Path
    model: Path
    context_length: int
    key_value_heads: int | None
    head_size: int | None
    stop_tokens: frozenset[int]
    sampling: dict[str, Any]
    """Its authors' choices."""
    template: str | None
    special_tokens: dict[str, str]


def _text(path: Path) -> str | None:
    try:
        return decode_text(path.read_bytes(), str(path))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ModelError(f"{path}: cannot read it: {error.strerror}") from None


def _settings(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(_text(path) or "{}")
    except ValueError as error:
        raise ModelError(f"{path}: it is not JSON: {error}") from None
    if not isinstance(found, dict):
        raise ModelError(f"{path}: it holds no settings")
    return found


def _first(settings: dict[str, Any], *names: str) -> Any:
    return next((settings[name] for name in names if settings.get(name) is not None), None)


def _template(path: Path, tokenizer: dict[str, Any]) -> str | None:
    template = _text(path / "chat_template.jinja") or tokenizer.get("chat_template")
    if isinstance(template, list):
        return next((entry["template"] for entry in template if entry["name"] == "default"), None)
    return template


def read_folder(given: str | os.PathLike[str]) -> Folder:
    """`given` may also be one of several models in such a folder, or in its subfolder."""
    path, model = Path(given), None
    if path.is_file():
        model, path = path, path.parent if (path.parent / "tokenizer.json").exists() else path.parent.parent
    genai, config, generation, tokenizer = (
        _settings(path / f"{name}config.json") if path.is_dir() else {}
        for name in ("genai_", "", "generation_", "tokenizer_")
    )
    builder = genai.get("model", {})
    settings = config | config.get("text_config", {}) | generation | builder | builder.get("decoder", {})
    names = [settings["filename"]] if "filename" in settings else _MODEL_NAMES
    if (model := model or next((path / name for name in names if (path / name).is_file()), None)) is None:
        raise MissingModel(f"{given}: there is no {names[0]} here", hint="name a language model's folder, or its file")
    heads, width = _first(settings, "num_attention_heads", "n_head"), _first(settings, "hidden_size", "n_embd")
    stops = settings.get("eos_token_id")
    special = {
        name: token for name, token in tokenizer.items() if name.endswith("_token") and isinstance(token, str | dict)
    }
    return Folder(
        path,
        model,
        _first(settings, "context_length", "max_position_embeddings", "n_positions") or MAX_DIMENSION,
        settings.get("num_key_value_heads") or heads,
        _first(settings, "head_size", "head_dim") or (width // heads if heads and width else None),
        frozenset(stops if isinstance(stops, list) else [] if stops is None else [stops]),
        generation | genai.get("search", {}),
        _template(path, tokenizer),
        {name: token["content"] if isinstance(token, dict) else token for name, token in special.items()},
    )
