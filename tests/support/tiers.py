"""Splits the tests between `make test` and `make test-long`, and scales the random ones."""

import os
import zlib
from collections import defaultdict

import pytest


def draws(count):
    """How many random inputs a test tries."""
    return count * int(os.environ.get("LOOPWEAVE_DRAWS", "1"))


def series_of(items):
    """The cases of each test, in a fixed order that mixes their parameters."""
    series = defaultdict(list)
    for item in sorted(items, key=lambda item: zlib.crc32(item.name.encode())):
        series[item.nodeid.partition("[")[0]].append(item)
    return list(series.values())


def mark_the_rest_long(cases):
    if sampled := cases[0].get_closest_marker("sampled"):
        for case in cases[sampled.args[0] :]:
            case.add_marker(pytest.mark.long)


def left_out(cases, step):
    """All but one in `step` of a test's long cases. The first always stays."""
    long = [case for case in cases if case.get_closest_marker("long")]
    return [case for number, case in enumerate(long) if number % step]
