"""Whether different elements of an array may lie at the same address."""

from typing import Any


def may_repeat_elements(array: Any) -> bool:
    """They cannot if each stride steps over all that the shorter ones reach."""
    reach = array.itemsize
    for stride, size in sorted((abs(stride), size) for stride, size in zip(array.strides, array.shape) if size > 1):
        if stride < reach:
            return True
        reach += stride * (size - 1)
    return False
