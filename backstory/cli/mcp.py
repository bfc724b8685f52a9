"""`backstory mcp`."""

import argparse
import asyncio

from backstory.cli import remote
from backstory.client import AsyncClient
from backstory.local.extras import require_extras
from backstory.tools import Scope
from backstory.v1.search_pb2 import SearchFilter


def register(subparsers: remote.Subparsers) -> None:
    parser = remote.add_command(
        subparsers, "mcp", "serve memory tools on standard input and output", run, json_output=False
    )
    parser.add_argument(
        "--agent", type=remote.text, default="", metavar="PROJECT", help="whose notes to keep"
    )
    parser.add_argument(
        "--only-agent", action="store_true", help="recall nothing from other projects"
    )
    remote.add_time_zone(parser)
    remote.add_collections(parser)


def run(arguments: argparse.Namespace) -> int:
    require_extras(["mcp"])
    from backstory.mcp_server import serve_stdio

    only = SearchFilter(agents=[arguments.agent or "default"])

    async def serve() -> None:
        async with remote.connect(arguments, AsyncClient) as client:
            await serve_stdio(
                Scope(
                    client.call,
                    arguments.user,
                    arguments.agent,
                    search_filter=only if arguments.only_agent else None,
                    time_zone=arguments.time_zone,
                    collections=arguments.collection,
                )
            )

    asyncio.run(serve())
    return 0
