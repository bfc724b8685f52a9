"""What waits to be stored: a file for each job, removed once the server has all of it."""

import os
import select
import time
from pathlib import Path

from backstory.coding.server import HookError, Server
from backstory.coding.state import load, make_private, save, state_folder
from backstory.coding.transcripts import Json, digest

_CAN_WAIT = "-waits"


class Outbox:
    def __init__(self, server: Server, session_id: str) -> None:
        self._server = server
        self._session_id = session_id
        self._session = digest(session_id)
        self._folder = state_folder("outbox") / digest(server.user_id)
        # Another server's or tenant's jobs must not be sent here. Those that failed for want of
        # any key may be.
        self._destinations = digest(server.url, server.api_key), digest(server.url, "")

    def add(self, project: str, source: Json, *, can_wait: bool) -> None:
        """`source` holds a `transcript`, which is a path, or `messages`.

        With a `repository`, an empty project is left for the server to settle. A job that can
        wait holds up no other session's prompt.
        """
        # One job for a transcript is enough, but a running job may be about to remove its file.
        name = f"{self._session}-{time.time_ns()}{_CAN_WAIT * can_wait}-{self._destinations[0]}"
        save(self._folder / name, {"agent": project, "thread_id": self._session_id, **source})

    def is_due(self) -> bool:
        names = [job.name for job in self.jobs()]
        return any(name.startswith(self._session) or _CAN_WAIT not in name for name in names)

    def send(self, patience: float) -> list[str]:
        """Stores the jobs in a process that may outlive this one. Returns what went wrong."""
        if not self.jobs():
            return []
        reading, writing = os.pipe()
        if os.fork() == 0:
            try:
                _detach()
                os.write(writing, "\n".join(self._send_all()).encode(errors="replace")[:2000])
            finally:
                os._exit(0)
        os.close(writing)
        with os.fdopen(reading, "rb", buffering=0) as report:
            if not select.select([report], [], [], max(patience, 0))[0]:
                return []  # there is much to store, which is no failure
            return report.read(2000).decode(errors="replace").splitlines()

    def jobs(self, session: str = "") -> list[Path]:
        return [
            job
            for job in sorted(self._folder.glob(f"{session}*-*"))
            if job.name.startswith(self._session) or job.name.endswith(self._destinations)
        ]

    def _send_all(self) -> list[str]:
        sessions = {job.name.partition("-")[0] for job in self.jobs()}
        problems: list[str] = []
        for session in sorted(sessions, key=lambda session: session != self._session):
            try:
                self._send_session(session, problems)
            except (HookError, OSError) as error:
                problems.append(f"{error}; what is not stored goes with the next event")
            except Exception as error:
                problems.append(f"storing failed ({error!r}); it is tried again at the next event")
        return list(dict.fromkeys(problems))

    def _send_session(self, session: str, problems: list[str]) -> None:
        import fcntl

        from backstory.coding.upload import Upload

        make_private(state_folder("locks"))
        # With the server in its name, a wait for a wrong address holds up no right one.
        name = digest(self._folder.name, session, self._destinations[0])
        # Whoever holds the lock looks again after letting go, so a job added meanwhile is sent.
        while self.jobs(session):
            with (state_folder("locks") / name).open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return
                for path in self.jobs(session):
                    if job := load(path):
                        Upload(self._server, job, problems).run()
                    path.unlink(missing_ok=True)


def _detach() -> None:
    """The agent waits until its pipes to the hook close, and may end the hook's process group."""
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
