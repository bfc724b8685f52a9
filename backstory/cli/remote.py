"""What the commands that talk to a server share: their flags, and how they print."""

import argparse
import json
import os
import re
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from backstory.client import AsyncClient, Client
from backstory.errors import InvalidArgument
from backstory.v1.search_pb2 import Hit
from backstory.zones import check_zone

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Run: TypeAlias = Callable[[argparse.Namespace], int]
_AnyClient = TypeVar("_AnyClient", Client, AsyncClient)

_DEFAULT_URL = "http://127.0.0.1:8080"
# Stored text must not be able to drive the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def add_command(
    subparsers: Subparsers,
    name: str,
    summary: str,
    run: Run,
    *,
    has_user: bool = True,
    needs_user: bool = True,
    json_output: bool = True,
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(run=run)
    whose = "whose memory" if needs_user else "whose memory (default: me)"
    if has_user:
        parser.add_argument("--user", type=text, required=needs_user, default="me", help=whose)
    if json_output:
        parser.add_argument("--json", action="store_true", help="print JSON")
    server = parser.add_argument_group(
        "server", "BACKSTORY_API_KEY holds the key, if it needs one."
    )
    server.add_argument(
        "--url",
        default=os.environ.get("BACKSTORY_URL") or _DEFAULT_URL,
        help=f"its HTTP address, or HOST:PORT for gRPC (default: BACKSTORY_URL, or {_DEFAULT_URL})",
    )
    server.add_argument("--ca-file", metavar="PEM", help="the authority behind its certificate")
    return parser


def connect(arguments: argparse.Namespace, kind: type[_AnyClient]) -> _AnyClient:
    return kind(arguments.url, ca_file=arguments.ca_file)


def text(value: str) -> str:
    """An argument type that refuses bytes which are not text."""
    value.encode()
    return value


def count(value: str) -> int:
    if not 0 < int(value) < 2**31:
        raise ValueError(value)
    return int(value)


def printable(stored: str) -> str:
    return _CONTROLS.sub("\ufffd", stored.replace("\r\n", "\n"))


def one_line(stored: str, width: int) -> str:
    line = printable(" ".join(stored.split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def print_json(value: object) -> None:
    """Prints protobuf messages as the JSON routes do."""

    def fields(message: Message) -> dict[str, Any]:
        return MessageToDict(
            message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )

    print(json.dumps(value, default=fields, indent=2))


def add_collections(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--collection",
        type=text,
        action="append",
        default=[],
        metavar="NAME",
        help="recall from this collection of documents too; repeatable",
    )


def source_of(hit: Hit) -> str:
    """Of a document's passage."""
    return ": ".join(filter(None, (hit.document.name, hit.document.heading)))


def add_time_zone(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--time-zone",
        type=zone,
        default="",
        metavar="ZONE",
        help="the user's, as in Europe/Paris (default: the last one given, or UTC)",
    )


def zone(name: str) -> str:
    try:
        return check_zone(name)
    except InvalidArgument as error:
        raise argparse.ArgumentTypeError(str(error).removeprefix("time_zone ")) from None
