"""`loopweave generate`: one answer, or a conversation."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loopweave._support.errors import InputError

if TYPE_CHECKING:
    from loopweave._driver.language.model import LanguageModel


@click.command("generate")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--prompt", help="Answer this and end. Without it, each line of standard input is a turn.")
@click.option("--system", help="The conversation's first message.")
@click.option("--chat/--no-chat", default=True, help="Apply the chat template, or continue the text.")
@click.option("--max-new-tokens", type=int)
@click.option("--temperature", type=float, help="With 0, each token is the likeliest.")
@click.option("--top-k", type=int)
@click.option("--top-p", type=float)
@click.option("--min-p", type=float)
@click.option("--repetition-penalty", type=float)
@click.option("--seed", type=int)
@click.option("--stop", multiple=True, help="Text before which an answer ends.")
@click.option("--threads", type=int, help="By default, the cores that this process may use.")
@click.option("--cache/--no-cache", default=True, help="Use the disk cache of compiled models.")
def generate_command(
    folder: Path, prompt: str | None, system: str | None, chat: bool, threads: int | None, cache: bool, **options: Any
) -> None:
    """Generate text with a language model's folder. Tokens a second go to standard error."""
    from loopweave._driver.language.model import LanguageModel

    model = LanguageModel(folder, threads=threads, cache=cache)
    is_chat = chat and model.has_chat_template
    if system is not None and not is_chat:
        raise InputError("--system needs a chat template")
    messages = [] if system is None else [{"role": "system", "content": system}]
    for line in _lines() if prompt is None else [prompt]:
        messages.append({"role": "user", "content": line})
        answer = _answer(model, messages if is_chat else line, options, may_interrupt=prompt is None)
        messages.append({"role": "assistant", "content": answer})


def _lines() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            click.echo("> ", nl=False, err=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.rstrip("\r\n")


def _answer(model: LanguageModel, prompt: Any, options: dict[str, Any], *, may_interrupt: bool) -> str:
    """At a terminal, Ctrl-C ends an answer and not the conversation."""
    pieces = []
    try:
        for piece in model.generate(prompt, chat=False, **options):
            pieces.append(piece)
            click.echo(piece, nl=False)
    except KeyboardInterrupt:
        if not (may_interrupt and sys.stdin.isatty()):
            raise
    click.echo()
    click.echo(model.statistics, err=True)
    return "".join(pieces)
