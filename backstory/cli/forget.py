"""`backstory forget` and `unforget`."""

import argparse
import shlex
import sys

from backstory.cli import remote
from backstory.client import Client
from backstory.v1.facts_pb2 import ForgetResponse


def register(subparsers: remote.Subparsers) -> None:
    forget = remote.add_command(
        subparsers, "forget", "hide a statement, with its repeats and echoes", run_forget
    )
    forget.add_argument(
        "text", metavar="STATEMENT", nargs="*", type=remote.text, help="or a description of it"
    )
    forget.add_argument(
        "--message", type=remote.text, default="", metavar="ID", help="the message that says it"
    )
    forget.add_argument("--dry-run", action="store_true", help="only list what would be hidden")
    unforget = remote.add_command(
        subparsers, "unforget", "undo a forgetting, or list them all", run_unforget
    )
    unforget.add_argument("forget_id", metavar="ID", nargs="?", type=remote.text)


def run_forget(arguments: argparse.Namespace) -> int:
    text, dry_run = " ".join(arguments.text), arguments.dry_run
    with remote.connect(arguments, Client) as client:
        reply = client.forget(arguments.user, text, message_id=arguments.message, dry_run=dry_run)
    if arguments.json:
        remote.print_json(reply)
        return 0
    _print(reply, "Would be forgotten" if dry_run else "Forgotten")
    if reply.forget_id:
        print(
            f"To undo it: backstory unforget --user {shlex.quote(arguments.user)} {reply.forget_id}"
        )
    if reply.candidates:
        print("Still remembered. To forget one, give its words with its --message:")
    for one in reply.candidates:
        named = f"--message {one.message_id}  " if one.message_id else ""
        print(remote.one_line(f"{named}{one.role}: {one.text}", 200))
    for agent in reply.still_in_notes:
        print(f"The notes of the agent {agent!r} still mention it.", file=sys.stderr)
    return 0


def run_unforget(arguments: argparse.Namespace) -> int:
    with remote.connect(arguments, Client) as client:
        if arguments.forget_id:
            restored = client.unforget(arguments.user, arguments.forget_id)
            if arguments.json:
                remote.print_json(restored)
            else:
                _print(restored, "Remembered again")
            return 0
        forgettings = list(client.forgettings(arguments.user))
    if arguments.json:
        remote.print_json({"forgettings": forgettings})
        return 0
    for one in forgettings:
        _print(one.forgotten, f"Forgotten as {one.forgotten.forget_id}")
    if not forgettings:
        print(f"Nothing of the user {arguments.user!r} is forgotten.", file=sys.stderr)
    return 0


def _print(reply: ForgetResponse, done: str) -> None:
    for hidden in reply.hidden:
        print(remote.one_line(f"{hidden.role}: {hidden.text}", 200))
    for fact in reply.facts:
        print(remote.one_line(f"fact: {fact.key} = {fact.value}", 200))
    print(f"{done}: sentences {reply.hidden_count:,}, facts {len(reply.facts):,}.")
