"""The C header of a saved model, and what that of a kernel shares with it."""

from __future__ import annotations

import re
from importlib import resources
from pathlib import Path
from string import Template

from loopweave._runtime.signature import Signature, format_shape
from loopweave._runtime.status import MESSAGE_BYTES, Status
from loopweave._support.errors import LoopweaveError

# With these, the functions would be the header's own names, the runtime's or the C library's.
_TAKEN = re.compile(r"lw|lw_interface|loopweave|pthread.*|timer|sem|memfd|epoll|_.*")


def prefix_for(path: Path, name: str | None) -> str:
    if name is None:
        stem = re.sub(r"\W", "_", path.name.partition(".")[0], flags=re.ASCII)
        return stem if _is_usable(stem) else f"model_{stem}".rstrip("_")
    if not isinstance(name, str) or not _is_usable(name):
        raise LoopweaveError(f"{name!r} cannot start the names of C functions", hint="use letters, digits and _")
    return name


def _is_usable(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not _TAKEN.fullmatch(name)


def for_comment(text: str) -> str:
    """With no slash, backslash or question mark, nothing can end the comment or join lines."""
    return re.sub(r"[^ -~]|[/\\?]", lambda match: f"<U+{ord(match[0]):04X}>", text)


def header_text(name: str, signature: Signature) -> str:
    ports = (
        f' * {role} {number}: "{port.name}", {port.dtype}{format_shape(port.shape)}'
        for role, group in (("input", signature.inputs), ("output", signature.outputs))
        for number, port in enumerate(group)
    )
    return fill_template("model.h.in", name=name, ports="\n".join(map(for_comment, ports)))


def fill_template(file: str, **fields: str) -> str:
    def template(name: str) -> Template:
        return Template(resources.files(__package__).joinpath(name).read_text())

    statuses = [status for status in Status if status is not Status.BROKEN_ASSUMPTION]
    common = template("common.h.in").substitute(
        statuses=",\n".join(f"  LOOPWEAVE_{status.name} = {status.value}" for status in statuses),
        message_bytes=MESSAGE_BYTES,
    )
    return template(file).substitute(fields, common=common)
