"""Remembers answers about immutable objects that are slow to hash, as xDSL's types and maps are."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

_Subject = TypeVar("_Subject")
_Answer = TypeVar("_Answer")
_MOST_ANSWERS = 4096


def by_identity(function: Callable[[_Subject], _Answer]) -> Callable[[_Subject], _Answer]:
    # Each subject is kept, so that no other object can get its address.
    answers: dict[int, tuple[_Answer, Any]] = {}

    @functools.wraps(function)
    def remembering(subject: _Subject) -> _Answer:
        if (known := answers.get(id(subject))) is None:
            if len(answers) >= _MOST_ANSWERS:
                answers.clear()
            known = answers[id(subject)] = function(subject), subject
        return known[0]

    return remembering
