"""Writes a compiled model as a shared library and a header."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from loopweave._codegen.backend import machine_code
from loopweave._codegen.backend.runtime_objects import runtime_object
from loopweave._codegen.library.choice import choosing_unit, tag_of
from loopweave._codegen.library.header import header_text, prefix_for
from loopweave._codegen.library.interface import FUNCTIONS, interface_unit
from loopweave._codegen.library.linker import link_library
from loopweave._codegen.llvm.module import link_text
from loopweave._driver.options import Options, Placing
from loopweave._runtime import program
from loopweave._runtime.artifact import Artifact
from loopweave._runtime.code import CHECK_PROCESSOR
from loopweave._runtime.saved.container import pack, write_files
from loopweave._runtime.signature import BufferUses, NeedsSpecialisation, Signature
from loopweave._support.errors import LoopweaveError
from loopweave._support.mapping import digest
from loopweave._support.version import __version__
from loopweave._target.cpu import Target


def save_model(choices: Sequence[Options], obtain: Callable[[Options], Artifact], path: Path, name: str | None) -> None:
    """`choices` differ only in their processors."""
    prefix, by_target = prefix_for(path, name), {options.cpu: options for options in choices}
    targets = sorted(by_target, key=lambda target: len(target.needed_features))
    if len(targets) > 1 and (len({target.architecture for target in targets}) > 1 or choices[0].target == "cuda"):
        raise LoopweaveError("a library can choose only among processors of one architecture, and not for 'cuda'")
    artifacts: list[Artifact] = []
    for number, target in enumerate(targets):
        placing = Placing(tag_of(number), sum(earlier.weights.size for earlier in artifacts), has_runtime=not number)
        artifacts.append(obtain(replace(by_target[target], placing=placing) if len(targets) > 1 else by_target[target]))
        if artifacts[-1].signature.missing_keys:
            raise NeedsSpecialisation(artifacts[-1].signature)
    _write(artifacts, targets, path, prefix)


def _write(artifacts: Sequence[Artifact], targets: Sequence[Target], path: Path, prefix: str) -> None:
    signature, plainest = _common_signature([artifact.signature for artifact in artifacts]), targets[0]
    objects = [image for artifact in artifacts for image in artifact.objects]
    weights = [piece for artifact in artifacts for piece in artifact.weight_pieces()]
    identity, baseline, size = digest([*objects, *weights]), plainest.baseline, sum(map(len, weights))
    units = [interface_unit(prefix, signature, plainest, identity, size)]
    if len(targets) > 1:
        units.append(choosing_unit(targets))
    interface = [runtime_object("library", baseline), machine_code.generate(link_text(units, baseline), baseline)]
    exported = [
        *program.functions_of(signature, is_saved=True),
        CHECK_PROCESSOR,
        *(f"{prefix}_{each}" for each in FUNCTIONS),
    ]
    library = link_library([*objects, *interface], exported, baseline)
    header = header_text(prefix, signature)
    manifest = {
        "loopweave": __version__,
        "architecture": plainest.architecture,
        "features": plainest.needed_features,
        "signature": signature.to_json(),
        "weights": size,
        "header": header,
    }
    write_files(path, pack(library, weights, manifest, identity), header)


def _common_signature(signatures: Sequence[Signature]) -> Signature:
    """Kernels may run in another order on each processor, so an output may replace an input only where all allow it."""
    first, uses = signatures[0], [signature.uses for signature in signatures]
    if all(own == first.uses for own in uses):
        return first
    pairs = itertools.product(range(len(first.inputs)), range(len(first.outputs)))
    allowed = tuple(pair for pair in pairs if all(own and own.may_overlap(*pair, starts_alike=True) for own in uses))
    return replace(first, uses=BufferUses((0,) * len(first.inputs), (0,) * len(first.outputs), allowed))
