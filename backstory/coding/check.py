"""`backstory hook --check`: tries each step between an agent and the server."""

import json
import shlex
import shutil
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from backstory.coding.hosts import EVENTS, SETTINGS_FILES
from backstory.coding.outbox import Outbox
from backstory.coding.repositories import Repository
from backstory.coding.server import HookError, Server
from backstory.coding.state import load, save, state_folder

_TIMEOUT = 30


class Check:
    def __init__(self, server: Server, project: str, patience: float) -> None:
        self._server, self._project, self._patience = server, project, patience
        self._call = partial(server.call, timeout=_TIMEOUT)
        self._has_failed = False

    def run(self) -> bool:
        """Prints a line for each step, and returns whether all of them work."""
        self._step("State", self._state)
        if self._step("Server", self._reach):
            self._step("Memory", self._store_and_find)
            self._step("Speed", self._speed)
            self._step("Queue", self._queue)
        # Without a repository's own settings, the two folders can be one.
        folders = dict.fromkeys((Path.home(), Path.cwd()))
        files = [
            (host, file)
            for host, names in SETTINGS_FILES.items()
            for file in (folder / name for folder in folders for name in names)
            if file.is_file() and b"backstory" in file.read_bytes()
        ]
        installed = [(host, file) for host, file in files if b" hook " in file.read_bytes()]
        for host, file in installed:
            self._step(host, partial(self._settings, host, file))
        if not installed:
            self._report("Agents", "no settings name the hook; print some with --settings", False)
        return not self._has_failed

    def _step(self, name: str, attempt: Callable[[], str]) -> bool:
        try:
            return self._report(name, attempt(), True)
        except (HookError, OSError) as error:
            return self._report(name, str(error), False)

    def _report(self, name: str, finding: str, works: bool) -> bool:
        print(f"{'ok' if works else 'FAILED':<7}{name}: {finding}")
        self._has_failed |= not works
        return works

    def _state(self) -> str:
        file = state_folder("check")
        try:
            save(file, {})
        except OSError as error:
            raise HookError(
                f"set XDG_STATE_HOME to a folder that can be written ({error})"
            ) from None
        file.unlink()
        return f"{file.parent} can be written"

    def _reach(self) -> str:
        self._call("ListThreads", {"page_size": 1})
        self._project = self._project or Repository.around(str(Path.cwd())).project(self._call)
        project = json.dumps(self._project, ensure_ascii=False)
        return f"{self._server.url} answers, and this folder's project is {project}"

    def _store_and_find(self) -> str:
        thread = {"agent": self._project, "thread_id": f"hook-check-{uuid.uuid4()}"}
        text = "The hook was checked."
        self._call("AppendMessages", thread | {"messages": [{"role": "tool", "content": text}]})
        try:
            narrowed = {"thread_ids": [thread["thread_id"]]}
            found = self._call("Search", {"query": text, "filter": narrowed})
        finally:
            self._call("DeleteThread", thread)
        if not found.get("hits"):
            raise HookError(f"a stored message was not found ({found.get('degraded_reason')})")
        return "a message was stored, found and deleted"

    def _speed(self) -> str:
        turn = [{"role": "user", "content": "What did we decide?"}]
        start = time.monotonic()
        self._call("AssembleContext", {"agent": self._project, "messages": turn})
        seconds = time.monotonic() - start
        finding = f"a recall took {seconds:.2f} s, of the {self._patience} s that the hook waits"
        if seconds > self._patience:
            raise HookError(f"{finding}; the server is overloaded, or too far away")
        return finding

    def _queue(self) -> str:
        outbox = Outbox(self._server, "")
        if problems := outbox.send(_TIMEOUT):
            raise HookError(problems[0])
        return "sessions are still being stored" if outbox.jobs() else "nothing waits to be stored"

    def _settings(self, host: str, file: Path) -> str:
        mend = f"merge in what `backstory hook --settings {host}` prints"
        for event in EVENTS[host]:
            try:
                groups = json.loads(file.read_bytes())["hooks"].get(event, [])
                commands = [shlex.split(h.get("command", "")) for g in groups for h in g["hooks"]]
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise HookError(f"{file} is not valid ({error}); {mend}") from None
            words = next((one for one in commands if "hook" in one and "backstory" in str(one)), [])
            if not words:
                raise HookError(f"{file} lacks {event}; {mend}")
            program = next(word for word in words if "=" not in word)
            if not shutil.which(Path(program).expanduser()):
                raise HookError(f"{file} runs {program}, which is gone; {mend}")
            # Both spellings of a flag become one.
            given = f"{' '.join(words)} ".replace("--user=", "--user ").replace("--url=", "--url ")
            if f"--user {self._server.user_id} " not in given:
                raise HookError(f"{file} names another user; check with its --user")
            if "--url " in given and f"--url {self._server.url}" not in given:
                raise HookError(f"{file} names another server; check with its --url")
        if host == "codex" and load(state_folder("codex")).get("ran", 0) < file.stat().st_mtime:
            raise HookError(
                f"Codex has not run the hook since {file} changed; "
                "trust it in Codex's /hooks, send a prompt, and check again"
            )
        return f"{file} runs the hook for every event"
