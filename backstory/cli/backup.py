"""`backstory backup`, `restore` and `erase-again`, which work on the database itself."""

import argparse
import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from backstory.cli import remote
from backstory.cli.progress import Progress
from backstory.errors import InvalidArgument
from backstory.local.extras import require_extras

if TYPE_CHECKING:
    from backstory.backup.archive import Backup, Show
    from backstory.backup.erasures import Erased
    from backstory.backup.target import Target


def register(subparsers: remote.Subparsers) -> None:
    backup = _add(subparsers, "backup", "write the whole database to a file", run_backup)
    backup.add_argument("file", type=Path, metavar="FILE")
    backup.add_argument(
        "--without-key", action="store_true", help="leave out the data folder's server key"
    )
    restore = _add(subparsers, "restore", "put a backup into a database", run_restore)
    restore.add_argument("file", type=Path, metavar="FILE")
    restore.add_argument("--replace", action="store_true", help="delete what the database holds")
    restore.add_argument(
        "--revive", action="store_true", help="bring back users who were erased after the backup"
    )
    again = _add(
        subparsers, "erase-again", "erase the users whom a restore brought back", run_again
    )
    again.add_argument(
        "log", type=Path, metavar="LOG", help="what `backstory audit --json` printed"
    )
    again.add_argument(
        "--since",
        type=time,
        metavar="TIME",
        help="when the backup was taken, by UTC (default: what `backstory restore` recorded)",
    )


def _add(
    subparsers: remote.Subparsers, name: str, summary: str, run: remote.Run
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
    parser.set_defaults(run=run)
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="as for `backstory up`")
    parser.add_argument("--database-url", metavar="URL", help="default: BACKSTORY_DATABASE_URL")
    return parser


def time(text: str) -> datetime:
    given = datetime.fromisoformat(text)
    return given if given.tzinfo else given.replace(tzinfo=UTC)


def run_backup(arguments: argparse.Namespace) -> int:
    target, file = _target(arguments), arguments.file.resolve()
    from backstory.backup.take import take_backup

    if not file.parent.is_dir() or (file.exists() and not file.is_file()):
        raise InvalidArgument(
            "BAD_FILE", f"can't write {file}; name a file in a folder that exists"
        )
    # Whoever gives the key as a variable has a copy of it. The folder's may be the only one.
    key = None if arguments.without_key or target.given_key else target.folder.read_key()
    with target.shared() as url, _progress() as show:
        backup = asyncio.run(take_backup(url, file, key, show))
    print(f"Wrote {arguments.file}, {file.stat().st_size:,} bytes: {_contents(backup)}.")
    if backup.key:
        print("It holds the server's key, so whoever has the file can read sealed phone numbers.")
    elif backup.manifest and backup.manifest.wrapped:
        print("It does not hold the server's key, and can't be used without it. Keep that too.")
    else:
        print("It holds no server key, and needs none.")
    return 0


def run_restore(arguments: argparse.Namespace) -> int:
    target = _target(arguments)
    from backstory.backup.archive import read_backup
    from backstory.backup.restore import check_restore, restore_backup

    with _progress() as show:
        backup = asyncio.run(read_backup(arguments.file, show))
        # Before a running server is stopped for nothing.
        check_restore(target, backup, replace=arguments.replace)
        if backup.key and target.uses_folder and not target.given_key:
            target.folder.ensure_key(backup.key)
        options = {"replace": arguments.replace, "revive": arguments.revive}
        with target.alone() as url:
            erased = asyncio.run(restore_backup(url, backup, target.key, show, **options))
    print(f"Restored {_contents(backup)}.")
    if backup.key and not target.key:
        print(
            "Start the server with the backup's key in BACKSTORY_SERVER_KEY. "
            f"This prints it: unzip -p {arguments.file} server.key"
        )
    elif not target.key and backup.manifest and backup.manifest.wrapped:
        print(
            "Start the server with the key that the backup was taken under. It is not in the file."
        )
    if erased:
        _report(erased)
    elif not arguments.revive:
        print("If users were erased after the backup, they are back: see `backstory erase-again`.")
    return 0


def run_again(arguments: argparse.Namespace) -> int:
    target = _target(arguments)
    from backstory.backup.erasures import erase_from_log

    with target.shared() as url:
        _report(asyncio.run(erase_from_log(url, arguments.log, arguments.since)))
    return 0


def _target(arguments: argparse.Namespace) -> "Target":
    require_extras(["memory"])
    from backstory.backup.target import Target

    return Target(arguments.data_dir, arguments.database_url)


@contextmanager
def _progress() -> Iterator["Show"]:
    progress = Progress()
    try:
        yield progress.show
    finally:
        progress.clear()


def _contents(backup: "Backup") -> str:
    rows = backup.rows
    return (
        f"users and collections {rows['owners']:,}, messages {rows['messages']:,}, "
        f"rows in all {sum(rows.values()):,}"
    )


def _report(erased: "Erased") -> None:
    print(f"Users erased again: {erased.users:,}.")
    for event in erased.unsure:
        warning = f"The erasure of {event.user_id!r} in {event.tenant!r} has no end on record."
        print(f"{warning} If it was meant, run `backstory erase`.", file=sys.stderr)
    if erased.undone:
        print(
            f"Later deletions of less than a user are undone: {erased.undone:,}. "
            "`backstory audit` lists them.",
            file=sys.stderr,
        )
