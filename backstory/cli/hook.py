"""`backstory hook`. It always ends with status 0, since an agent takes 2 for "block the prompt"."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from backstory.coding.server import HookError, Server
from backstory.coding.session import Session

_SUMMARY = "give Claude Code or Codex memory; reads one hook event as JSON on standard input"
_DEFAULT_URL = "http://127.0.0.1:8080"
# In seconds: when it stops waiting for the server, and when it ends whatever it is doing.
_PATIENCE = 1.3
_LIMIT = 1.6
_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact")
_SETTINGS = {
    "claude-code": ("~/.claude/settings.json", (*_EVENTS, "SessionEnd")),
    "codex": ("~/.codex/hooks.json", _EVENTS),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HookError(f"{message}; see `backstory hook --help`")


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Only lists the command. `main` runs it, before the other commands are even imported."""
    _add_flags(subparsers.add_parser("hook", help=_SUMMARY))


def _add_flags(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("--user", required=True, help="whose memory")
    parser.add_argument("--agent", metavar="PROJECT", help="default: the repository's name")
    parser.add_argument(
        "--only-agent", action="store_true", help="recall nothing from other projects"
    )
    parser.add_argument(
        "--settings", choices=_SETTINGS, help="print the settings to paste, and do nothing else"
    )
    parser.add_argument(
        "--url",
        default=os.environ.get("BACKSTORY_URL") or _DEFAULT_URL,
        help=f"the server's HTTP address (default: BACKSTORY_URL, or {_DEFAULT_URL}); "
        "BACKSTORY_API_KEY holds the key, if it needs one",
    )
    parser.add_argument("--ca-file", metavar="PEM", help="the authority behind its certificate")


def main(argv: Sequence[str]) -> int:
    try:
        parser = _Parser(prog="backstory hook", description=f"{_SUMMARY[0].upper()}{_SUMMARY[1:]}.")
        _add_flags(parser)
        run(parser.parse_args(argv))
    except (HookError, OSError) as error:
        _warn(str(error))
    except Exception as error:
        _warn(f"this event was skipped after {error!r}")
    return 0


def run(arguments: argparse.Namespace) -> int:
    (_print_settings if arguments.settings else _answer)(arguments)
    return 0


def _answer(arguments: argparse.Namespace) -> None:
    import threading

    if sys.stdin.isatty():
        raise HookError("an agent runs this; for its settings, add --settings claude-code or codex")
    deadline = time.monotonic() + _PATIENCE
    # A socket's timeout bounds neither a name's look-up nor a reply that trickles in.
    watchdog = threading.Timer(_LIMIT, _give_up)
    watchdog.daemon = True
    watchdog.start()
    try:
        event = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"))
        name = event["hook_event_name"]
    except (ValueError, LookupError, TypeError):
        raise HookError("standard input is not a hook event: JSON with a hook_event_name") from None
    context = Session(
        Server(arguments.url, arguments.ca_file, arguments.user),
        event,
        project=arguments.agent,
        only_project=arguments.only_agent,
        deadline=deadline,
        warn=_warn,
    ).answer()
    watchdog.cancel()
    if context:
        output = {"hookEventName": name, "additionalContext": context}
        print(json.dumps({"hookSpecificOutput": output}), flush=True)


def _give_up() -> None:
    _warn(f"gave up after {_LIMIT} s; check the server, and that the event came on standard input")
    os._exit(0)


def _warn(problem: str) -> None:
    line = "".join(character if character.isprintable() else " " for character in problem)
    print(f"backstory hook: {line}", file=sys.stderr, flush=True)


def _print_settings(arguments: argparse.Namespace) -> None:
    import shlex

    # The agent's PATH may lack the environment that Backstory is installed in.
    command = [str(Path(sys.argv[0]).absolute()), "hook"]
    command += [f"--user={arguments.user}", f"--url={arguments.url}"]
    if arguments.agent:
        command.append(f"--agent={arguments.agent}")
    if arguments.only_agent:
        command.append("--only-agent")
    if arguments.ca_file:
        command.append(f"--ca-file={Path(arguments.ca_file).absolute()}")
    file, events = _SETTINGS[arguments.settings]
    handler = {"type": "command", "command": shlex.join(command), "timeout": 10}
    print(json.dumps({"hooks": {event: [{"hooks": [handler]}] for event in events}}, indent=2))
    print(f"Merge this into {file}. No file was changed.", file=sys.stderr)
