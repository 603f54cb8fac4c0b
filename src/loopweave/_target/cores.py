"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopweave._support.errors import whole_number

MAX_THREADS = 1024


def thread_count(threads: int | None) -> int:
    return available_cores() if threads is None else whole_number(threads, "threads", 1, MAX_THREADS)


def threads_to_tile_for(threads: int | None) -> int:
    """Counts that are near each other get the same tiles, and so share an entry of the cache."""
    return 1 << (thread_count(threads) - 1).bit_length()


def available_cores() -> int:
    """The lesser of the affinity mask and the control group's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([cores, *map(math.ceil, cpu_quotas(Path("/")))]))


def cpu_quotas(root: Path) -> Iterator[float]:
    """The quota, in cores, of each control group that this process lies under."""
    mount = root / "sys/fs/cgroup"
    groups = {Path()}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.rpartition(":")[2].lstrip("/"))
            groups |= {group, *group.parents}
    for group in groups:
        with suppress(OSError, ValueError):
            quota, period = map(int, (mount / group / "cpu.max").read_text().split())
            yield quota / period
        with suppress(OSError, ValueError):
            quota, period = (int((mount / "cpu" / group / f"cpu.cfs_{n}_us").read_text()) for n in ("quota", "period"))
            if quota > 0:
                yield quota / period
