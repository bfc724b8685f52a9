"""`backstory key`, `audit` and `usage`: what the operator of a tenant needs."""

import argparse
import json
import os
import secrets
import sys
from datetime import datetime
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from backstory.cli import remote
from backstory.client import Client
from backstory.errors import InvalidArgument
from backstory.keys import SCOPES, parse_entry
from backstory.serving.call import DEFAULT_TENANT
from backstory.v1.audit_pb2 import AuditEvent, ListAuditEventsRequest
from backstory.v1.usage_pb2 import GetUsageRequest


def register(subparsers: remote.Subparsers) -> None:
    key = subparsers.add_parser(
        "key",
        help="make an API key",
        description="Makes an API key, and prints its entry for BACKSTORY_API_KEYS. "
        "With --file it adds the entry there, and prints the key alone.",
    )
    key.set_defaults(run=run_key)
    key.add_argument("name", metavar="NAME", help="what the audit log calls it")
    key.add_argument("--scope", required=True, choices=SCOPES, help="what it may do")
    key.add_argument("--tenant", default=DEFAULT_TENANT, help=f"default: {DEFAULT_TENANT}")
    key.add_argument("--expires", metavar="DATE", help="when it stops working, by UTC")
    key.add_argument("--file", type=Path, help="the file that BACKSTORY_API_KEYS_FILE names")

    audit = remote.add_command(
        subparsers, "audit", "read the audit log, newest first", run_audit, has_user=False
    )
    audit.add_argument("--user", type=remote.text, default="", help="only events about this user")
    audit.add_argument("--action", type=remote.text, default="", help="such as EraseUser")
    audit.add_argument("--since", type=date, metavar="DATE", help="as in 2027-06-30, by UTC")

    usage = remote.add_command(
        subparsers, "usage", "count what a tenant holds and spends", run_usage, has_user=False
    )
    usage.add_argument("--days", type=remote.count, default=30, help="of tokens (default: 30)")


def date(text: str) -> datetime:
    return datetime.fromisoformat(text)


def run_key(arguments: argparse.Namespace) -> int:
    key = secrets.token_hex(32)
    entry = f"{arguments.tenant}:{key} name={arguments.name} scope={arguments.scope}"
    if arguments.expires:
        entry += f" expires={arguments.expires}"
    try:
        if any(mark in arguments.tenant for mark in ":,#"):
            raise ValueError("the tenant may not hold a colon, a comma or #")
        if parse_entry(entry)[1].has_expired:
            raise ValueError("--expires is in the past; give a later date")
    except ValueError as fault:
        raise InvalidArgument("BAD_KEY", str(fault)) from None
    if arguments.file is None:
        print(entry)
        return 0
    with open(
        arguments.file, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)
    ) as file:
        file.seek(0)
        ends_a_line = file.read()[-1:] in (b"", b"\n")
        file.write(("" if ends_a_line else "\n").encode() + f"{entry}\n".encode())
    print(f"Added {arguments.name} to {arguments.file}. Its key is:", file=sys.stderr)
    print(key)
    return 0


def run_audit(arguments: argparse.Namespace) -> int:
    request = ListAuditEventsRequest(
        user_id=arguments.user, action=arguments.action, since=arguments.since, page_size=1000
    )
    with remote.connect(arguments, Client) as client:
        while True:
            page = client.call("ListAuditEvents", request)
            for event in page.events:
                # A line each, so that a log can be appended to and shipped elsewhere.
                fields = MessageToDict(event, preserving_proto_field_name=True)
                print(json.dumps(fields) if arguments.json else _line(event))
            if not page.next_page_token:
                return 0
            request.page_token = page.next_page_token


def _line(event: AuditEvent) -> str:
    named = {"user": event.user_id, **dict(sorted(event.target.items()))}
    words = [f"{event.time.ToDatetime():%Y-%m-%dT%H:%M:%SZ}", event.actor, event.action]
    words += [f"{name}={value!r}" for name, value in named.items() if value]
    words.append(event.outcome or "(no end recorded)")
    if event.count > 1:
        words.append(f"({event.count:,} times)")
    return remote.one_line(" ".join(words), 1000)


def run_usage(arguments: argparse.Namespace) -> int:
    with remote.connect(arguments, Client) as client:
        usage = client.call("GetUsage", GetUsageRequest(days=arguments.days))
    if arguments.json:
        remote.print_json(usage)
        return 0
    print(f"Stored: users {usage.users:,}, messages {usage.messages:,}, bytes {usage.bytes:,}.")
    print(
        f"Tokens of the last {arguments.days:,} days: chats {usage.chat_tokens_in:,} in and "
        f"{usage.chat_tokens_out:,} out, jobs {usage.job_tokens:,}."
    )
    return 0
