"""Compiles a model's kernels one by one, each to an object that the cache keeps for any other model.

A small model's are lowered here, while LLVM works on those before. A large model's are lowered in the workers too.
"""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

from xdsl.dialects.builtin import ModuleOp

from loopweave._codegen.backend import machine_code
from loopweave._codegen.llvm.frame import External
from loopweave._codegen.llvm.module import emit_apart, link_text
from loopweave._driver.cache_files import add_kernel_entries, compiler_digest, kernel_folder, read_used_entry
from loopweave._driver.options import Options
from loopweave._driver.passes import passes_named, run_passes
from loopweave._driver.stages import Form, stages_of
from loopweave._lowering.schedules import Scheduled
from loopweave._support.garbage import without_collecting
from loopweave._support.mapping import digest
from loopweave._target.cpu import Target


@dataclass(frozen=True)
class _Object:
    external: External
    image: bytes


class KernelObjects:
    def __init__(self, options: Options, pool: Executor, *, cache: bool, in_workers: bool) -> None:
        self._pool, self._cache, self._in_workers = pool, cache, in_workers
        self._passes = tuple(name for stage in stages_of(options) if stage.form is Form.MLIR for name in stage.passes)
        self._found: dict[str, _Object] = {}
        self._started: dict[str, Future[_Object]] = {}

    def start(self, kernel: Scheduled) -> None:
        key = digest([compiler_digest(), kernel.description.encode(), ascii(self._passes).encode()]).hex()
        if self._cache:
            with suppress(OSError, ValueError):
                fields, image = read_used_entry(kernel_folder() / f"{key}.object")
                self._found[kernel.name] = _Object(External(*fields), bytes(image))
                return
        renamed = replace(kernel, name=key)
        if self._in_workers:
            self._started[kernel.name] = self._pool.submit(_through_worker, renamed, self._passes)
        else:
            self._started[kernel.name] = self._pool.submit(_generated, renamed, *_emitted(renamed, self._passes))

    def finish(self) -> tuple[dict[str, External], list[bytes]]:
        """What callers must know of each function, by its name, and the objects."""
        made = {name: future.result() for name, future in self._started.items()}
        if self._cache and made:
            add_kernel_entries([(f"{o.external.symbol}.object", astuple(o.external), [o.image]) for o in made.values()])
        objects = self._found | made
        images = {own.external.symbol: own.image for own in objects.values()}
        return {name: own.external for name, own in objects.items()}, [image for _, image in sorted(images.items())]


def _target_of(kernel: Scheduled) -> Target:
    assert isinstance(kernel.target, Target)
    return kernel.target


def _emitted(kernel: Scheduled, passes: Sequence[str]) -> tuple[External, str]:
    with without_collecting():
        module = ModuleOp([kernel.lower()])
        run_passes(module, passes_named(passes))
        unit, external = emit_apart(module, _target_of(kernel))
    return external, link_text([unit], _target_of(kernel))


def _generated(kernel: Scheduled, external: External, text: str) -> _Object:
    return _Object(external, machine_code.generate(text, _target_of(kernel)))


def _through_worker(kernel: Scheduled, passes: Sequence[str]) -> _Object:
    outcome = machine_code.call_in_worker(_in_worker, kernel, passes)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _in_worker(kernel: Scheduled, passes: Sequence[str]) -> _Object | Exception:
    try:
        external, text = _emitted(kernel, passes)
    except Exception as error:
        error.add_note(traceback.format_exc())
        return error
    return _Object(external, machine_code.generate_here(text, _target_of(kernel)))
