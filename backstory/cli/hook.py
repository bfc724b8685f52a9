"""`backstory hook`. An event always ends with status 0, since 2 would block the prompt."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from backstory.coding import hosts
from backstory.coding.notices import notice
from backstory.coding.server import HookError, Server
from backstory.coding.session import Session
from backstory.coding.state import save, state_folder
from backstory.coding.transcripts import Json

_SUMMARY = "give Claude Code or Codex memory; reads one hook event as JSON on standard input"
_DEFAULT_URL = "http://127.0.0.1:8080"
# In seconds: when it stops waiting for the server, and when it ends whatever it is doing.
_PATIENCE = 1.3
_LIMIT = 1.6
# With one of these, a person runs it and not an agent.
_BY_HAND = ("--check", "--settings", "--help", "-h")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HookError(f"{message}; see `backstory hook --help`")


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Only lists the command. `main` runs it, before the other commands are even imported."""
    _add_flags(subparsers.add_parser("hook", help=_SUMMARY))


def _add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", required=True, help="whose memory")
    parser.add_argument("--agent", metavar="PROJECT", help="default: the repository's name")
    parser.add_argument(
        "--only-agent", action="store_true", help="recall nothing from other projects"
    )
    parser.add_argument(
        "--settings", choices=hosts.EVENTS, help="print the settings to paste, and do nothing else"
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="try the server and the agents' settings; the status is 1 if a step fails",
    )
    parser.add_argument(
        "--url",
        default=os.environ.get("BACKSTORY_URL") or _DEFAULT_URL,
        help=f"the server's HTTP address (default: BACKSTORY_URL, or {_DEFAULT_URL}); "
        "BACKSTORY_API_KEY holds the key, if it needs one",
    )
    parser.add_argument("--ca-file", metavar="PEM", help="the authority behind its certificate")


def main(argv: Sequence[str]) -> int:
    if not any(word.startswith(_BY_HAND) for word in argv):
        _Answer().give(argv)
        return 0
    try:
        arguments = _parse(argv)
    except HookError as error:
        print(f"backstory hook: {error}", file=sys.stderr)
        return 1
    if arguments.settings:
        _print_settings(arguments)
        return 0
    from backstory.coding.check import Check

    return 0 if Check(_server(arguments), arguments.agent, _PATIENCE).run() else 1


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="backstory hook",
        description=f"{_SUMMARY[0].upper()}{_SUMMARY[1:]}.",
        # To find the terminal's width, argparse would import `shutil` for every event.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
    )
    _add_flags(parser)
    return parser.parse_args(argv)


def _server(arguments: argparse.Namespace) -> Server:
    return Server(arguments.url, arguments.ca_file, arguments.user)


class _Answer:
    """To one event: context for the model, and any new failure for the user."""

    def __init__(self) -> None:
        import threading

        self._event: Json = {}
        self._problems: list[str] = []
        # A socket's timeout bounds neither a name's look-up nor a reply that trickles in.
        self._watchdog = threading.Timer(_LIMIT, self._give_up)
        self._watchdog.daemon = True
        # Whichever thread takes it first prints the only output.
        self._printing = threading.Lock()

    def give(self, argv: Sequence[str]) -> None:
        self._watchdog.start()
        context = ""
        try:
            context = self._context(argv, time.monotonic() + _PATIENCE)
        except (HookError, OSError) as error:
            self._warn(str(error))
        except Exception as error:
            self._warn(f"an event was skipped ({error!r})")
        self._watchdog.cancel()
        self._print(context)

    def _context(self, argv: Sequence[str], deadline: float) -> str:
        # The event comes first, so that the user can be told of a wrong flag too.
        self._event = _read_event()
        arguments = _parse(argv)
        if not self._event:
            raise HookError("standard input is not a hook event: JSON with a hook_event_name")
        if self._event.get("hook_event_name") == "UserPromptSubmit" and "turn_id" in self._event:
            # Only Codex numbers its turns. This tells `--check` that it trusts the hook.
            with suppress(OSError):
                save(state_folder("codex"), {"ran": time.time()})
        return Session(
            _server(arguments),
            self._event,
            project=arguments.agent,
            only_project=arguments.only_agent,
            deadline=deadline,
            warn=self._warn,
        ).answer()

    def _warn(self, problem: str) -> None:
        line = "".join(character if character.isprintable() else " " for character in problem)
        print(f"backstory hook: {line}", file=sys.stderr, flush=True)
        self._problems.append(line)

    def _give_up(self) -> None:
        self._warn(f"gave up after {_LIMIT} s; `backstory hook --check` may say why")
        self._print("")
        os._exit(0)

    def _print(self, context: str) -> None:
        self._printing.acquire()
        output: Json = {}
        if context:
            name = self._event["hook_event_name"]
            output["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": context}
        # Standard error reaches only a debug log.
        if self._event and (message := notice(self._problems, self._event)):
            output["systemMessage"] = message
        if output:
            print(json.dumps(output), flush=True)


def _read_event() -> Json:
    """Empty if the input is no event."""
    if sys.stdin.isatty():
        raise HookError("an agent runs this; add --check, or --settings claude-code or codex")
    with suppress(ValueError):
        event = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"))
        if isinstance(event, dict) and "hook_event_name" in event:
            return event
    return {}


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
    host = arguments.settings
    print(json.dumps(hosts.settings(host, shlex.join(command)), indent=2))
    trust = " Then trust the hook in Codex's /hooks." if host == "codex" else ""
    file = hosts.SETTINGS_FILES[host][0]
    print(f"Merge this into ~/{file}.{trust} No file was changed.", file=sys.stderr)
