"""`backstory chat`: a terminal chat that streams, and shows what was recalled."""

import argparse
import os
import shlex
import shutil
import sys
import uuid
from contextlib import closing, suppress
from importlib import import_module

from backstory.cli import remote
from backstory.client import Client
from backstory.errors import BackstoryError, NotFound
from backstory.v1.chat_pb2 import ChatResponse, ListAgentsRequest
from backstory.zones import day_in

_HELP = "/new starts another thread. Ctrl-C stops an answer. Ctrl-D or /quit leaves."
_SHOWN_MEMORIES = 5


def register(subparsers: remote.Subparsers) -> None:
    parser = remote.add_command(
        subparsers,
        "chat",
        "chat in the terminal, and see what is recalled",
        run,
        needs_user=False,
        json_output=False,
    )
    parser.add_argument("--agent", type=remote.text, default="default", help="a preset's name")
    parser.add_argument("--thread", type=remote.text, help="one to continue (default: a new one)")
    remote.add_time_zone(parser)


def run(arguments: argparse.Namespace) -> int:
    interactive = sys.stdin.isatty()
    if interactive:
        with suppress(ImportError):
            import_module("readline")  # gives input() editing and history
    with remote.connect(arguments, Client) as client:
        client.call("ListAgents", ListAgentsRequest())  # fail now, not after the first message
        thread_id = _open_thread(arguments, arguments.thread)
        if interactive:
            _remark(_HELP)
        while (text := _ask(interactive)) not in ("/quit", "/exit"):
            if text == "/new":
                thread_id = _open_thread(arguments, None)
            elif text == "/help":
                _remark(_HELP)
            elif text:
                try:
                    _answer(client, arguments, thread_id, text)
                except (KeyboardInterrupt, BackstoryError) as stop:
                    if not interactive or isinstance(stop, NotFound):
                        raise
                    _remark(f"\n[{str(stop) or 'stopped'}]")
    return 0


def _open_thread(arguments: argparse.Namespace, thread_id: str | None) -> str:
    thread_id = thread_id or f"chat-{uuid.uuid4().hex[:8]}"
    flags = ["--user", arguments.user, "--agent", arguments.agent, "--thread", thread_id]
    _remark(f"To come back here: backstory chat {shlex.join(flags)}")
    return thread_id


def _ask(interactive: bool) -> str:
    try:
        return input("\nyou> " if interactive else "").encode(errors="replace").decode().strip()
    except (EOFError, KeyboardInterrupt):
        if interactive:
            print()
        return "/quit"


def _answer(client: Client, arguments: argparse.Namespace, thread_id: str, text: str) -> None:
    turn = client.chat(
        arguments.user, thread_id, text, agent=arguments.agent, time_zone=arguments.time_zone
    )
    with closing(turn) as events:
        for event in events:
            match event.WhichOneof("event"):
                case "start":
                    _show_memory(event.start)
                case "reasoning":
                    _remark(event.reasoning, end="")
                case "text":
                    print(remote.printable(event.text), end="", flush=True)
                case "finish":
                    print(flush=True)
                    if event.finish.reason == "length":
                        _remark("[the answer reached its length limit]")


def _show_memory(start: ChatResponse.Start) -> None:
    report = start.report
    lines = [f"fact      {fact.key} = {fact.value}" for fact in report.facts]
    for hit in report.recalled[:_SHOWN_MEMORIES]:
        day = day_in(report.time_zone, hit.created_at)
        if hit.HasField("document"):
            lines.append(f"document  [{remote.source_of(hit)}] {hit.text}")
        else:
            lines.append(f"recalled  {day} {hit.name or hit.role}: {hit.text}")
    if len(report.recalled) > _SHOWN_MEMORIES:
        lines.append(f"recalled  {len(report.recalled) - _SHOWN_MEMORIES} more")
    if start.compressed_this_turn:
        lines.append(f"summary   {start.summary_excerpt}")
    if start.redacted:
        lines.append(f"redacted  from the stored copy: {', '.join(sorted(start.redacted))}")
    if start.degraded:
        lines.append(f"degraded  {start.degraded_reason}")
    width = max(shutil.get_terminal_size().columns - 12, 20)
    for line in lines:
        _remark(f"  {line[:10]}{remote.one_line(line[10:], width)}")


def _remark(text: str, end: str = "\n") -> None:
    """All but the answer goes to standard error, dimmed."""
    text = remote.printable(text)
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        text = f"\x1b[2m{text}\x1b[0m"
    print(text, end=end, file=sys.stderr, flush=True)
