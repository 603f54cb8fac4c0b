"""Records what a user's schedule asks for, as plain data. It loads nothing of the compiler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from loopweave._frontend.python.interface import Step
from loopweave._support.errors import LoopweaveError, whole_number


class Schedule:
    """A loop goes by its variable's name, which stands for all such loops. `"i#2"` is the second alone."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def block(self, loop: str, size: int) -> tuple[str, str]:
        """Split a loop into one over tiles and one over the points of a tile."""
        self._add("block", (loop,), whole_number(size, "the size of a tile", 1, 2**31 - 1))
        return f"{loop}.tiles", f"{loop}.points"

    def permute(self, *loops: str) -> None:
        """Put directly nested loops in this order, from the outermost in."""
        self._add("permute", loops)

    def unroll(self, loop: str) -> None:
        self._add("unroll", (loop,))

    def parallel(self, *loops: str) -> None:
        self._add("parallel", loops)

    def vectorize(self, loop: str) -> None:
        self._add("vectorize", (loop,))

    def _add(self, action: str, loops: tuple[Any, ...], size: int = 0) -> None:
        if not loops or not all(isinstance(loop, str) for loop in loops):
            raise LoopweaveError(f"{action} takes the names of loops, or what block returned, not {loops!r}")
        if len(set(loops)) != len(loops):
            raise LoopweaveError(f"{action} lists a loop twice: {loops!r}")
        self.steps.append(Step(action, loops, size))


def record_schedule(write: Callable[[Schedule], object]) -> tuple[Step, ...]:
    write(schedule := Schedule())
    return tuple(schedule.steps)
