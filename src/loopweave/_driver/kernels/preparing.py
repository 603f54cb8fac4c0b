"""Gets LLVM's workers and the runtime's objects ready beside the rest of a compile."""

from __future__ import annotations

import os
import threading
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from loopweave._codegen.backend import machine_code
from loopweave._codegen.backend.runtime_objects import parts_for, runtime_object
from loopweave._driver.kernels.cache import cached_object
from loopweave._driver.kernels.request import Settings
from loopweave._target.cpu import Target

_started: dict[tuple[str, Target], Future[list[bytes]]] = {}
# The thread that would finish one does not exist in a child.
os.register_at_fork(after_in_child=_started.clear)


def start_runtime(settings: Settings) -> Future[list[bytes]]:
    """The objects that every kernel of these settings is linked with."""
    processor = replace(settings.processor, threads=1)
    key = settings.target, processor
    if (future := _started.get(key)) is not None:
        machine_code.warm_up(1)
        return future
    future = _started[key] = Future()
    machine_code.warm_up(1)

    def make_all() -> None:
        objects = []
        try:
            for part in (*parts_for(settings.target), "kernel"):
                make = partial(runtime_object, part, processor)
                objects.append(cached_object((part, processor), make) if settings.cache else make())
            future.set_result(objects)
        except Exception as error:
            _started.pop(key, None)
            future.set_exception(error)

    threading.Thread(target=make_all, name="loopweave runtime").start()
    return future
