"""How many CPU threads the model should use.

Its threads wait for each other after every operation. So one that shares a core with another
program holds up all the rest, and fewer threads are then several times faster.
"""

import math
import os
import time
from pathlib import Path

_WINDOW_SECONDS = 0.2


def usable_cores(root: Path = Path("/")) -> int:
    """The physical cores that this process may run on, within its container's quota."""
    topology = root / "sys/devices/system/cpu"
    cores = {_read(topology / f"cpu{n}/topology/thread_siblings_list") or n for n in _cpus()}
    return max(math.floor(min(len(cores), *_quotas(root))), 1)


class FreeCores:
    """Follows the cores that other programs leave free. Without `/proc`, that is all of them."""

    def __init__(self, most: int, proc_stat: Path = Path("/proc/stat")) -> None:
        self._most = most
        self._proc_stat = proc_stat
        self._labels = {f"cpu{n}" for n in _cpus()}
        self._count = most
        self._measured_at, self._free_seconds = time.monotonic(), self._measure()

    def count(self) -> int:
        now = time.monotonic()
        if now - self._measured_at >= _WINDOW_SECONDS and (free_seconds := self._measure()):
            free = (free_seconds - self._free_seconds) / (now - self._measured_at)
            # However busy the machine, the model keeps a share of it.
            self._count = min(max(round(free), self._most // 4, 1), self._most)
            self._measured_at, self._free_seconds = now, free_seconds
        return self._count

    def _measure(self) -> float:
        """CPU time so far that was ours or no other program's: idle, awaiting I/O, or stolen."""
        rows = (line.split() for line in _read(self._proc_stat).splitlines())
        ticks = sum(int(row[n]) for row in rows if row[0] in self._labels for n in (4, 5, 8))
        return ticks and ticks / os.sysconf("SC_CLK_TCK") + time.process_time()


def _cpus() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def _quotas(root: Path) -> list[float]:
    """In cores: those of our cgroup and its parents under version 2, or the one of version 1."""
    cgroups = root / "sys/fs/cgroup"
    own = Path(_read(root / "proc/self/cgroup").rpartition("0::/")[2])
    limits = [_read(cgroups / group / "cpu.max").split() for group in (own, *own.parents)]
    limits.append([_read(cgroups / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")])
    quotas = [int(limit[0]) / int(limit[1]) for limit in limits if limit and limit[0].isdigit()]
    return quotas or [math.inf]


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
