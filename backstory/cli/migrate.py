"""`backstory migrate`: the schema's upgrade as a step of its own."""

import argparse
import os
import sys
from typing import Any, NoReturn

from backstory.errors import InvalidArgument
from backstory.local.extras import require_extras


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "migrate",
        help="create or upgrade the schema of a Postgres of your own",
        description="Applies the migrations that the database lacks, and exits. It is safe to "
        "repeat. The memory service also does it, unless BACKSTORY_MIGRATE_AT_START is false.",
    )
    parser.add_argument("--database-url", metavar="URL", help="default: BACKSTORY_DATABASE_URL")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> NoReturn:
    require_extras(["memory"])
    if arguments.database_url:
        os.environ["BACKSTORY_DATABASE_URL"] = arguments.database_url
    if not os.environ.get("BACKSTORY_DATABASE_URL"):
        raise InvalidArgument(
            "BAD_SETTING",
            "give --database-url or BACKSTORY_DATABASE_URL; "
            "`backstory up` migrates its embedded database by itself",
        )
    os.execv(sys.executable, [sys.executable, "-P", "-m", "backstory_memory", "migrate"])
