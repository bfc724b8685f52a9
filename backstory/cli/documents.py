"""`backstory documents`: the collections that all of a tenant's users recall from."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from backstory.cli import remote
from backstory.cli.leave import write_export
from backstory.cli.progress import Progress
from backstory.client import Client
from backstory.documents.archive import export_collection, restore_collection
from backstory.v1.documents_pb2 import Collection, Document


def register(subparsers: remote.Subparsers) -> None:
    summary = "keep collections of documents that every user can recall from"
    commands = subparsers.add_parser("documents", help=summary).add_subparsers(
        metavar="COMMAND", required=True
    )

    def command(name: str, summary: str, run: remote.Run) -> argparse.ArgumentParser:
        parser = remote.add_command(commands, name, summary, run, has_user=False)
        count = "?" if name == "list" else None
        parser.add_argument("collection", metavar="COLLECTION", type=remote.text, nargs=count)
        return parser

    sync = command("sync", "send a folder's new and changed files", run_sync)
    sync.add_argument("folder", metavar="FOLDER", type=Path)
    sync.add_argument("--delete", action="store_true", help="remove documents whose file is gone")
    sync.add_argument(
        "--exclude",
        metavar="GLOB",
        type=pattern,
        action="append",
        default=[],
        help="leave these files or folders alone; repeatable",
    )
    sync.add_argument("--encoding", type=encoding, help="of text files that aren't Unicode")
    command("list", "list the collections, or one's documents", run_list)
    export = command("export", "write a collection as JSON Lines", run_export)
    export.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )
    restore = command("restore", "put an export's documents in a collection", run_restore)
    restore.add_argument("file", metavar="FILE", type=Path)


def pattern(glob: str) -> str:
    Path().match(glob)  # refuses an empty one
    return glob


def encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(name) from None
    return name


def run_sync(arguments: argparse.Namespace) -> int:
    # Imported here, or every command would wait for the parsers to load.
    from backstory.documents.sync import sync_folder

    progress = Progress()

    def show(done: int, total: int, name: str) -> None:
        progress.show(f"{done:,} of {total:,} files: {remote.one_line(name, 50)}")

    with remote.connect(arguments, Client) as client:
        try:
            report = sync_folder(
                client,
                arguments.collection,
                arguments.folder,
                delete=arguments.delete,
                exclude=arguments.exclude,
                encoding=arguments.encoding,
                on_progress=show,
            )
        finally:
            progress.clear()
    for name, problem in report.skipped.items():
        print(remote.one_line(f"Skipped {name}: {problem}", 600), file=sys.stderr)
    for name, problem in report.partial.items():
        print(remote.one_line(f"Read only in part, {name}: {problem}", 600), file=sys.stderr)
    if arguments.json:
        remote.print_json(asdict(report))
    else:
        print(
            f"{report.stored:,} stored, {report.unchanged:,} unchanged, "
            f"{report.deleted:,} deleted, {len(report.skipped):,} skipped."
        )
        if report.missing:
            print(f"Kept {len(report.missing):,} whose file is gone; --delete removes them.")
        if report.indexing:
            print(f"Large documents that are being indexed in the background: {report.indexing:,}.")
        if report.pending_passages:
            print(f"{report.pending_passages:,} passages are being embedded in the background.")
    return 1 if report.skipped or report.partial else 0


def run_list(arguments: argparse.Namespace) -> int:
    with remote.connect(arguments, Client) as client:
        rows: list[tuple[Collection | Document, str]]
        if arguments.collection is None:
            rows = [(one, f"{one.documents:>8,} documents") for one in client.collections()]
        else:
            found = client.documents(arguments.collection)
            rows = [(one, f"{one.size_bytes:>11,} bytes") for one in found]
    if arguments.json:
        remote.print_json([one for one, _ in rows])
    else:
        for one, size in rows:
            print(f"{size}  {remote.one_line(one.name, 300)}")
    return 0


def run_export(arguments: argparse.Namespace) -> int:
    with remote.connect(arguments, Client) as client:
        return write_export(export_collection(client, arguments.collection), arguments)


def run_restore(arguments: argparse.Namespace) -> int:
    progress, counts = Progress(), {"stored": 0, "unchanged": 0}
    with arguments.file.open("rb") as lines, remote.connect(arguments, Client) as client:
        try:
            for changed in restore_collection(client, arguments.collection, lines):
                counts["stored" if changed else "unchanged"] += 1
                progress.show(f"{sum(counts.values()):,} documents")
        finally:
            progress.clear()
    if arguments.json:
        remote.print_json(counts)
    else:
        print(f"{counts['stored']:,} stored, {counts['unchanged']:,} unchanged.")
    return 0
