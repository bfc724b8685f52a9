"""Where Backstory keeps what it can download or build again."""

import os
from pathlib import Path


def cache_dir() -> Path:
    if chosen := os.environ.get("BACKSTORY_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "backstory"
