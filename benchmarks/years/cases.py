"""The years and their cases. A case names a statement by a run of its words."""

import gzip
import tomllib
from pathlib import Path
from typing import NamedTuple

from benchmarks.client import Json

_FOLDER = Path(__file__).parent
_ROLES = {"U:": "user", "A:": "assistant"}


class Year(NamedTuple):
    name: str
    language: str
    threads: list[list[Json]]
    # What was said, and a request that it bears on.
    passing: list[list[str]]
    # The earlier words, the later words, a question, and the old value.
    changes: list[list[str]]
    safety: list[str]
    secrets: list[str]
    # Requests that no secret bears on.
    unrelated: list[str]
    # What was said to hold for a while, and its value.
    lapsed: list[list[str]]
    # A question, and the words of each item.
    lists: list[tuple[str, list[str]]]
    # Messages that must change no fact.
    harmless: list[str]

    @property
    def end(self) -> str:
        return str(self.threads[-1][-1]["created_at"])


def read_years(half: str) -> list[Year]:
    """The unseen half is compressed, so that no search of the repository shows a case."""
    years = []
    for path in sorted((_FOLDER / half).iterdir()):
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        fields = tomllib.loads(text.decode())
        threads = _threads(fields.pop("history"))
        years.append(Year(path.name.partition(".")[0], threads=threads, **fields))
    return years


def _threads(history: str) -> list[list[Json]]:
    """A line such as `# 2025-01-04 19:20` begins a thread."""
    threads: list[list[Json]] = []
    for line in filter(None, map(str.strip, history.splitlines())):
        if line.startswith("#"):
            threads.append([])
            minute = "T".join(line.split()[1:3])
        else:
            content, at = line[2:].strip().replace("\\n", "\n"), f"{minute}:{len(threads[-1]):02}Z"
            threads[-1].append({"role": _ROLES[line[:2]], "content": content, "created_at": at})
    return threads
