"""`backstory import`."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

from backstory.cli import remote
from backstory.cli.progress import Progress
from backstory.client import Client
from backstory.errors import BackstoryError, InvalidArgument
from backstory.importers.dates import DateReader
from backstory.importers.files import Source, open_sources
from backstory.importers.importer import Importer, Report
from backstory.importers.people import People

_SHOWN_PROBLEMS = 20


def register(subparsers: remote.Subparsers) -> None:
    parser = remote.add_command(
        subparsers, "import", "import exported chats, coding sessions or plain messages", run
    )
    parser.add_argument(
        "files", metavar="FILE", nargs="+", type=Path, help="a zip, a folder, JSON or JSON Lines"
    )
    parser.add_argument(
        "--agent",
        type=remote.text,
        default="",
        help="whose threads they become (default for a coding session: its project)",
    )
    parser.add_argument(
        "--thread", type=remote.text, default="", help="for messages that name none"
    )
    parser.add_argument(
        "--source-user",
        metavar="ID",
        action="append",
        default=[],
        help="whose chats to take from an export of several people's; repeatable",
    )
    parser.add_argument("--extract-facts", action="store_true", help="also read them for facts")
    parser.add_argument(
        "--restore-deleted", action="store_true", help="bring back the messages that were deleted"
    )
    parser.add_argument("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2024")
    parser.add_argument(
        "--time-zone",
        type=remote.zone,
        default="",
        help="the user's, as in Europe/Paris; also for dates without one (default: UTC)",
    )
    parser.add_argument("--encoding", type=encoding, help="if not UTF-8, -16 or -32, as in cp1252")


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(name) from None
    return name


def run(arguments: argparse.Namespace) -> int:
    for path in arguments.files:
        if not path.exists():
            raise InvalidArgument("FILE_NOT_FOUND", f"there is no file {path}")
    progress = Progress()
    with remote.connect(arguments, Client) as client:
        importer = Importer(
            client,
            arguments.user,
            agent=arguments.agent,
            thread_id=arguments.thread,
            extract_facts=arguments.extract_facts,
            dates=DateReader(
                arguments.date_order, ZoneInfo(arguments.time_zone) if arguments.time_zone else None
            ),
            time_zone=arguments.time_zone,
            people=People(arguments.source_user),
            restore_deleted=arguments.restore_deleted,
            on_progress=lambda *state: progress.show(_progress_line(*state)),
        )
        report, files = importer.report, arguments.files
        rereadable = [path for path in files if path.is_file() or path.is_dir()]

        def ahead() -> Iterator[Source]:
            return (one for path in rereadable for one in open_sources(path, arguments.encoding))

        importer.people.survey(ahead(), importer.dates)
        if arguments.extract_facts and (tokens := importer.tokens_to_read(ahead())):
            print(f"If the server has a model, it reads about {tokens:,} tokens.", file=sys.stderr)
        try:
            for path in files:
                for source in open_sources(path, arguments.encoding):
                    importer.run(source)
        except (KeyboardInterrupt, BackstoryError):
            progress.clear()
            if report != Report():
                _print_report(report, arguments.json)
                print("Stopped early. Running it again stores only the rest.", file=sys.stderr)
            raise
    progress.clear()
    _print_report(report, arguments.json)
    if report.problems and not (report.stored or report.already_present):
        raise InvalidArgument(
            "NOTHING_TO_IMPORT",
            "no message could be read; give an export of chats, a coding session, "
            'or JSON objects such as {"role": "user", "content": "Hello"}',
        )
    if report.lost:
        print(f"Not stored: {report.lost:,} that may hold someone's words.", file=sys.stderr)
    return 1 if report.lost else 0


def _print_report(report: Report, as_json: bool) -> None:
    if as_json:
        remote.print_json(vars(report))
        return
    print(
        f"Messages: {report.stored:,} stored, {report.already_present:,} already there, "
        f"{report.skipped:,} skipped."
    )
    if report.undated and report.stored:
        print(f"  {report.undated:,} had no `created_at`, and are dated by their import")
    if report.facts or report.notes:
        print(f"Also restored: facts {report.facts:,}, notes {report.notes:,}.")
    for reason, count in report.left_out.most_common():
        print(f"  skipped {count:,}: {reason}")
    shown = report.problems[:_SHOWN_PROBLEMS]
    for problem in shown:
        print(remote.printable("  skipped {file}, {place}: {reason}".format(**problem)))
    if more := report.skipped - report.left_out.total() - len(shown):
        print(f"  and {more:,} more; --json lists the first {len(report.problems):,}")
    if report.redacted:
        print(
            "Redacted:", ", ".join(f"{kind} {n:,}" for kind, n in sorted(report.redacted.items()))
        )


def _progress_line(source: Source, report: Report) -> str:
    return (
        f"{source.share_read():4.0%} of {remote.one_line(Path(source.name).name, 24)}: "
        f"{report.stored:,} stored, {report.already_present:,} already there"
    )
