"""Writes a compiled model as a shared library and a header."""

from __future__ import annotations

from pathlib import Path

from loopweave._codegen.backend import machine_code
from loopweave._codegen.backend.runtime_objects import runtime_object
from loopweave._codegen.library.header import header_text, prefix_for
from loopweave._codegen.library.interface import FUNCTIONS, interface_unit
from loopweave._codegen.library.linker import link_library
from loopweave._codegen.llvm.module import link_text
from loopweave._runtime import program
from loopweave._runtime.artifact import Artifact
from loopweave._runtime.code import CHECK_PROCESSOR
from loopweave._runtime.saved.container import pack, write_files
from loopweave._runtime.signature import NeedsSpecialisation
from loopweave._support.mapping import digest
from loopweave._support.version import __version__
from loopweave._target.cpu import Target


def save_artifact(artifact: Artifact, target: Target, path: Path, name: str | None) -> None:
    signature, weights, prefix = artifact.signature, artifact.weight_pieces(), prefix_for(path, name)
    if signature.missing_keys:
        raise NeedsSpecialisation(signature)
    identity, baseline = digest([*artifact.objects, *weights]), target.baseline
    unit = interface_unit(prefix, signature, target, identity, artifact.weights.size)
    interface = [runtime_object("library", baseline), machine_code.generate(link_text([unit], baseline), baseline)]
    exported = [*program.FUNCTIONS, CHECK_PROCESSOR, *(f"{prefix}_{each}" for each in FUNCTIONS)]
    library = link_library([*artifact.objects, *interface], exported, baseline)
    header = header_text(prefix, signature)
    manifest = {
        "loopweave": __version__,
        "architecture": target.architecture,
        "features": target.needed_features,
        "signature": signature.to_json(),
        "weights": artifact.weights.size,
        "header": header,
    }
    write_files(path, pack(library, weights, manifest, identity), header)
