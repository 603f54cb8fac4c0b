"""Shows on a terminal what a long compile is doing."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STEPS = 5
_QUIET_SECONDS = 1.0


class Progress:
    def __init__(self, bar: Any = None) -> None:
        self._bar = bar

    def begin(self, step: str) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(step, refresh=False)
            self._bar.update()


@contextmanager
def showing_progress(name: str) -> Iterator[Progress]:
    if sys.stderr is None or not sys.stderr.isatty():
        yield Progress()
        return
    from tqdm import tqdm

    layout = "compiling {desc}: step {n}/{total}, {elapsed}{postfix}"
    with tqdm(
        desc=name, total=_STEPS, bar_format=layout, delay=_QUIET_SECONDS, leave=False, mininterval=0, miniters=1
    ) as bar:
        yield Progress(bar)
