"""Parses the command line, runs a subcommand, and turns its failure into one line."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from backstory.cli import (
    admin,
    backup,
    chat,
    documents,
    fit,
    forget,
    hook,
    import_history,
    leave,
    mcp,
    migrate,
    recall,
    remote,
    up,
)
from backstory.errors import BackstoryError

_COMMANDS = (
    up,
    chat,
    import_history,
    recall,
    documents,
    forget,
    leave,
    mcp,
    hook,
    admin,
    backup,
    migrate,
    fit,
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="backstory",
        description="A self-hosted memory server for LLM agents. Start with `backstory up`.",
    )
    parser.add_argument("--version", action="version", version=f"backstory {version('backstory')}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command")
    for command in _COMMANDS:
        command.register(subparsers)
    return parser


def run(argv: Sequence[str]) -> int:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks a character
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (BackstoryError, OSError) as error:
        print(f"backstory {arguments.command}: {remote.printable(str(error))}", file=sys.stderr)
        return 1
    return status
