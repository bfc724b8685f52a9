"""The small files in which the hook keeps its place between events."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from backstory.coding.transcripts import Json

_KEPT_SECONDS = 90 * 86400


def state_folder(name: str) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return home / "backstory/hook" / name


def load(path: Path) -> Json:
    """Empty if it is missing or damaged: the worst that follows is that work is done again."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def save(path: Path, value: Json) -> None:
    """Whole or not at all, since the hook may be ended at any moment."""
    make_private(path.parent)
    partial = path.with_name(f".{os.getpid()}")
    partial.write_text(json.dumps(value))
    partial.replace(path)


def make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def drop_old_sessions() -> None:
    for name in ("sessions", "cursors", "locks", "told"):
        for path in state_folder(name).glob("*"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()
