"""`backstory fit`: ranking weights from labelled conversations."""

import argparse
import os
import sys
from typing import Any, NoReturn

from backstory.local.extras import require_extras


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "fit",
        help="fit the ranking weights on labelled conversations of your own",
        description="Needs no server. It follows BACKSTORY_EMBEDDING_MODEL and BACKSTORY_LANGUAGE.",
    )
    parser.add_argument("file", metavar="FILE", help="JSON Lines, as docs/recall.md describes")
    parser.add_argument(
        "-o", "--output", default="weights.json", metavar="FILE", help="default: weights.json"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> NoReturn:
    require_extras(["memory"])
    command = [sys.executable, "-P", "-m", "backstory_memory.fitting"]
    os.execv(sys.executable, [*command, arguments.file, arguments.output])
