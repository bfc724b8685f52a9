"""How many memory processes suit this machine, or this container."""

import os
from contextlib import suppress
from pathlib import Path

# A process takes about 1.6 GB with a full cache, and the model and Postgres need room too.
_BYTES_PER_WORKER = 4 * 10**9
# Past this, the one gateway is the limit.
_MOST_WORKERS = 4
_LIMITS = Path("/sys/fs/cgroup")


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    bounds = [_MOST_WORKERS, cores or 1, memory // _BYTES_PER_WORKER]
    # A container sees the whole machine. Where it has no limit, these files say "max".
    with suppress(OSError, ValueError):
        bounds.append(int((_LIMITS / "memory.max").read_text()) // _BYTES_PER_WORKER)
    with suppress(OSError, ValueError):
        quota, period = map(int, (_LIMITS / "cpu.max").read_text().split())
        bounds.append(quota // period)
    return max(min(bounds), 1)
