"""The number of CPU cores that this process may use."""

import math
import os
from contextlib import suppress
from pathlib import Path

# Each tuple lists the files that hold a CPU quota and its period, for cgroup v2 and cgroup v1.
QUOTA_FILES = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)


def count_cores() -> int:
    """Return the size for a thread pool: the cores in the affinity mask, capped by the container's CPU quota."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for paths in QUOTA_FILES:
        with suppress(OSError, ValueError):  # an unlimited quota reads "max" in v2 and -1 in v1
            quota, period = (int(value) for path in paths for value in Path(path).read_text().split())
            if quota > 0:
                return min(core_count, math.ceil(quota / period))
    return core_count
