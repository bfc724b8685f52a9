"""`backstory export` and `erase`: taking a user's data out."""

import argparse
import sys
import tempfile
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import IO

from backstory.cli import remote
from backstory.client import Client
from backstory.errors import FailedPrecondition, NotFound


def register(subparsers: remote.Subparsers) -> None:
    export = remote.add_command(
        subparsers, "export", "write everything about a user as JSON Lines", run_export
    )
    export.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )
    erase = remote.add_command(subparsers, "erase", "remove every record of a user", run_erase)
    erase.add_argument("-y", "--yes", action="store_true", help="don't ask first")


def run_export(arguments: argparse.Namespace) -> int:
    with remote.connect(arguments, Client) as client:
        lines = iter(client.export_user(arguments.user))
        # An export of nothing is its header and its end.
        opening = list(islice(lines, 3))
        if len(opening) < 3:
            raise NotFound(
                "USER_NOT_FOUND",
                f"nothing is stored for the user {arguments.user!r}; check the name's spelling",
            )
        return write_export(chain(opening, lines), arguments)


def write_export(lines: Iterable[str], arguments: argparse.Namespace) -> int:
    output: Path | None = arguments.output
    if output is None:
        _write(lines, sys.stdout.buffer)
        return 0
    count = _save(lines, output)
    if arguments.json:
        remote.print_json({"file": str(output), "lines": count})
    else:
        print(f"Wrote {count:,} lines to {output}.")
    return 0


def _save(lines: Iterable[str], output: Path) -> int:
    if output.exists() and not output.is_file():  # a pipe or a device can't be replaced
        with output.open("wb") as stream:
            return _write(lines, stream)
    # A failed export must not replace a good one, nor pass for one.
    with tempfile.TemporaryDirectory(dir=output.resolve().parent, prefix=".export-") as folder:
        partial = Path(folder) / "partial"
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            count = _write(lines, file)
        partial.replace(output.resolve())
    return count


def _write(lines: Iterable[str], file: IO[bytes]) -> int:
    count = 0
    for line in lines:
        file.write(line.encode() + b"\n")
        count += 1
    return count


def run_erase(arguments: argparse.Namespace) -> int:
    if not arguments.yes and sys.stdin.isatty():
        question = f"Erase everything about {arguments.user!r} at {arguments.url}, for good? [y/N] "
        print(question, end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise FailedPrecondition("NOT_CONFIRMED", "nothing was erased")
    with remote.connect(arguments, Client) as client:
        erased = client.erase_user(arguments.user)
    if arguments.json:
        remote.print_json(erased)
    else:
        print(
            f"Erased: messages {erased.messages:,}, threads {erased.threads:,}, "
            f"facts {erased.facts:,}, notes {erased.notes:,}."
        )
    return 0
