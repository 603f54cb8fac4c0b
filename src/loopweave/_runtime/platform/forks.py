"""Tells objects of a fork. In the child the other threads are gone, and the locks that they held stay held."""

import os
import weakref
from typing import Protocol


class ForkAware(Protocol):
    def after_fork(self) -> None: ...


_watchers: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def watch_forks(watcher: ForkAware) -> None:
    """For as long as it lives."""
    _watchers.add(watcher)


def _tell_watchers() -> None:
    for watcher in _watchers:
        watcher.after_fork()


os.register_at_fork(after_in_child=_tell_watchers)
