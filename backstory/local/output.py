"""The services' logs: plain lines on a terminal, and their own JSON anywhere else."""

import json
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any


def say(text: str) -> None:
    """A message from `backstory up` itself. It keeps running when nobody reads them any more."""
    with suppress(OSError):
        print(text, flush=True)


def parse(line: str) -> dict[str, Any] | None:
    """The fields of a service's log line, or None for other output, such as a progress bar."""
    with suppress(ValueError):
        fields = json.loads(line)
        if isinstance(fields, dict) and {"time", "level", "service", "event"} <= fields.keys():
            return fields
    return None


def show(line: str) -> None:
    if sys.stderr.isatty() and (fields := parse(line)):
        line = readable(fields)
    with suppress(OSError):
        sys.stderr.write(line)
        sys.stderr.flush()


def readable(fields: dict[str, Any]) -> str:
    rest = dict(fields)
    time = datetime.fromisoformat(rest.pop("time")).astimezone()
    level, service, event = rest.pop("level"), rest.pop("service"), rest.pop("event")
    traceback = rest.pop("traceback", "")
    words = [f"{time:%H:%M:%S}", f"{service:<9}"]
    if level not in ("debug", "info"):
        words.append(f"{level.upper()}:")
    words.append(f"{event}: {rest.pop('detail')}" if "detail" in rest else event)
    # As JSON, so that a line break or an escape code in an id stays text.
    words += [f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in rest.items()]
    return f"{' '.join(words)}\n{traceback}"
