"""Writes a kernel as a shared library and a header."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from loopweave._codegen.backend import machine_code
from loopweave._codegen.backend.runtime_objects import runtime_object
from loopweave._codegen.library import kernel_interface
from loopweave._codegen.library.header import prefix_for
from loopweave._codegen.library.interface import interface_unit
from loopweave._codegen.library.linker import link_library
from loopweave._codegen.llvm.module import link_text
from loopweave._driver.kernels import entry
from loopweave._driver.kernels.arguments import leaf_names, leaves_of
from loopweave._driver.kernels.build import Build
from loopweave._driver.kernels.compiled import MODES, Convention, parameter_words, to_json
from loopweave._driver.kernels.preparing import start_runtime
from loopweave._driver.kernels.request import Request
from loopweave._frontend.python.interface import (
    ArrayKind,
    ArrayResult,
    Layout,
    Result,
    ScalarKind,
    ScalarResult,
    TupleResult,
)
from loopweave._runtime.code import CHECK_PROCESSOR
from loopweave._runtime.saved.container import KERNEL_FORMAT_VERSION, pack, write_files
from loopweave._runtime.signature import Signature
from loopweave._support.errors import LoopweaveError
from loopweave._support.mapping import digest
from loopweave._support.version import __version__

_LAYOUTS = {
    Layout.C: "in C's order",
    Layout.FORTRAN: "in Fortran's order",
    Layout.ROWS: "whose last stride is 1",
    Layout.STRIDED: "of any strides",
}


def save_kernel(request: Request, path: Path) -> None:
    runtime, prefix = start_runtime(request.settings), prefix_for(path, None)
    build = Build(request, MODES)
    convention, target = build.convention, build.options.cpu
    arguments, results = _arguments(request, convention), _results(request.function, convention)
    objects = [*build.objects(), *runtime.result()]

    identity, baseline = digest(objects), target.baseline
    units = [
        interface_unit(prefix, Signature((), (), (), ()), target, identity, 0, KERNEL_FORMAT_VERSION),
        kernel_interface.kernel_unit(prefix, arguments, results, convention.word_count(request.kinds)),
    ]
    objects += [runtime_object("kernel_library", baseline), machine_code.generate(link_text(units, baseline), baseline)]
    exported = [*entry.FUNCTIONS, CHECK_PROCESSOR, *(f"{prefix}_{each}" for each in ("create", "run", "destroy"))]
    library = link_library(objects, exported, baseline)
    header = kernel_interface.kernel_header(prefix, arguments, results)
    manifest = {
        "loopweave": __version__,
        "architecture": target.architecture,
        "features": target.needed_features,
        "name": request.function.__name__,
        "parameters": _parameters(request.function),
        "kinds": to_json(request.kinds),
        "convention": to_json(convention),
        "weights": 0,
        "header": header,
    }
    write_files(path, pack(library, [], manifest, identity, KERNEL_FORMAT_VERSION), header)


def _parameters(function: FunctionType) -> list[list[Any]]:
    """Each name and kind, and the default if that is plain data. If one is not, those before it lose theirs."""
    found: list[list[Any]] = []
    for parameter in inspect.signature(function, follow_wrapped=False).parameters.values():
        if type(parameter.default) in (bool, int, float, str, type(None)):
            found.append([parameter.name, int(parameter.kind), parameter.default])
            continue
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
            found = [earlier[:2] for earlier in found]
        found.append([parameter.name, int(parameter.kind)])
    return found


def _arguments(request: Request, convention: Convention) -> list[kernel_interface.Argument]:
    names = leaf_names(request.kinds, [*inspect.signature(request.function, follow_wrapped=False).parameters])
    written, arguments = convention.written_leaves(request.kinds), []
    for number, (name, kind) in enumerate(zip(names, leaves_of(request.kinds))):
        if isinstance(kind, ScalarKind):
            arguments.append(kernel_interface.Argument(name, kind.dtype, parameter_words(kind, False), None))
        elif isinstance(kind, ArrayKind):
            use = "written" if number in written else "read"
            tensor = f"a {kind.rank}-dimensional {kind.dtype} tensor {_LAYOUTS[kind.layout]}, which is {use}"
            words = parameter_words(kind, number in written)
            arguments.append(kernel_interface.Argument(name, kind.dtype, words, tensor))
    return arguments


def _results(function: FunctionType, convention: Convention) -> list[kernel_interface.Result]:
    """A C caller already has an argument that is returned, and a constant says nothing, so both are left out."""
    outcome, *others = convention.description.outcomes
    if others:
        problem = "its result takes several forms, and a C function can have only one"
        raise LoopweaveError(f"{function.__qualname__} cannot be saved: {problem}", hint="return the same types always")

    def results_in(result: Result) -> Iterator[kernel_interface.Result]:
        if isinstance(result, TupleResult):
            for item in result.items:
                yield from results_in(item)
        elif isinstance(result, ScalarResult):
            yield kernel_interface.Result(result.kind.dtype, first_word(result.position), None)
        elif isinstance(result, ArrayResult) and result.view is not None:
            raise LoopweaveError(f"{function.__qualname__} cannot be saved: it returns a view", hint="return a copy")
        elif isinstance(result, ArrayResult) and not result.is_argument:
            shape = convention.results[result.position].shape or ()
            axes = shape[:-1] if result.dtype.kind == "c" else shape
            yield kernel_interface.Result(result.dtype, first_word(result.position), axes)

    def first_word(position: int) -> int:
        return sum(earlier.words for earlier in convention.results[:position])

    return list(results_in(outcome))
