"""The trace that `enable_profiling` asks for, in the format that Chrome and Perfetto read."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loopweave._support.errors import BackendError


class Trace:
    def __init__(self, prefix: str) -> None:
        self.start = time.time_ns()
        moment = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(self.start // 10**9))
        self._path = f"{prefix}_{moment}_{self.start // 10**6 % 1000:03}.json"
        self._events: list[dict[str, Any]] = []

    @contextmanager
    def event(self, name: str) -> Iterator[None]:
        begin = time.time_ns()
        yield
        times = {"ts": (begin - self.start) // 1000, "dur": (time.time_ns() - begin) // 1000}
        place = {"pid": os.getpid(), "tid": threading.get_native_id()}
        self._events.append({"cat": "Session", "name": name, "ph": "X", "args": {}} | times | place)

    def write(self) -> str:
        try:
            with open(self._path, "w") as file:
                json.dump(self._events, file)
        except OSError as error:
            raise BackendError(f"{self._path}: cannot write the profile: {error.strerror}") from None
        return self._path
