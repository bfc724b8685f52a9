"""Where Backstory keeps what it can download or build again."""

import os
from pathlib import Path


def cache_dir() -> Path:
    if chosen := os.environ.get("BACKSTORY_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "backstory"


def cpu_features() -> str:
    """Part of the name of whatever suits one CPU alone, since machines may share a home folder."""
    cpu = Path("/proc/cpuinfo")
    lines = cpu.read_text().splitlines() if cpu.exists() else []
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")
