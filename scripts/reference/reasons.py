"""The reasons of the services' and the client's errors, read from the source."""

import ast
from collections.abc import Iterator
from pathlib import Path

from backstory import errors

_SOURCES = (
    "backstory/client/*.py",
    "backstory/serving/limits.py",
    "backstory/serving/server_key.py",
    "backstory/serving/worker.py",
    "gateway/**/*.py",
    "*_service/**/*.py",
)
# These fail only a start or a command, with a message for people.
_NEVER_SENT = {"fitting", "weights", "migrate.py", "encoders", "__main__.py", "trial.py"}


def reasons(root: Path) -> Iterator[tuple[str, str]]:
    """Each one that is written out, with the name of its error."""
    for source in _SOURCES:
        for path in root.glob(source):
            if _NEVER_SENT.isdisjoint(path.relative_to(root).parts):
                for node in ast.walk(ast.parse(path.read_text())):
                    match node:
                        case ast.Call(ast.Name(kind), [ast.Constant(str(reason)), _]):
                            if isinstance(getattr(errors, kind, None), type):
                                yield kind, reason
