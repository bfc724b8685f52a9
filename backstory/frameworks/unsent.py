"""Turns that wait on disk until the server has them, so that they outlast it and this process."""

import atexit
import os
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from google.protobuf import json_format

from backstory.client import Client
from backstory.errors import BackstoryError, DeadlineExceeded, InvalidArgument, Unavailable
from backstory.v1.transcript_pb2 import AppendMessagesRequest

_MOST_TURNS = 10_000
_RETRY_SECONDS = 5


class UnsentTurns:
    """A file for each turn. Any number of processes may send from one folder, without a lock.

    Each goes through the files in order, and a message's `source_id` has it stored once.
    """

    def __init__(self, client: Client, folder: Path, warn: Callable[[str], None]) -> None:
        self._client, self._folder, self._warn = client, folder, warn
        self._told: set[str] = set()
        self._last_number = 0
        self._closed = False
        self._wake = threading.Event()
        self._sender = threading.Thread(target=self._run, name="backstory-unsent", daemon=True)
        self._sender.start()
        atexit.register(self.close)

    def add(self, turn: AppendMessagesRequest) -> None:
        """Dates the turn's messages now, and has them sent in the background."""
        for message in turn.messages:
            message.source_id = uuid.uuid4().hex
            message.created_at.GetCurrentTime()
        try:
            self._write(turn)
        except OSError as problem:
            try:
                self.send()
                self._store(turn)
            except BackstoryError as error:
                self._warn(f"a turn was not stored, and can't wait ({problem}). {error}")
        self._wake.set()

    def send(self) -> None:
        """Raises if the server is away. Any other failure holds up only that user's turns."""
        held_up: set[str] = set()
        for file in self._files():
            try:
                turn = json_format.Parse(file.read_bytes(), AppendMessagesRequest())
                if turn.user_id not in held_up:
                    self._store(turn)
                    file.unlink()
            except FileNotFoundError:  # another session has sent it
                continue
            except (Unavailable, DeadlineExceeded):
                raise
            except BackstoryError as error:
                held_up.add(turn.user_id)
                self._tell_of(error)
            except (OSError, ValueError, json_format.ParseError) as problem:
                self._tell(file.name, f"{file} can't be sent; mend or delete it ({problem})")
        if not self._files():
            self._told.clear()

    def close(self) -> None:
        """Tries once more. What is left goes with the next session."""
        self._closed = True
        self._wake.set()
        self._sender.join()
        atexit.unregister(self.close)

    def _run(self) -> None:
        while True:
            self._wake.clear()
            is_last = self._closed
            try:
                self.send()
            except BackstoryError as error:
                self._tell_of(error)
                is_last = self._closed
            if is_last:
                return
            self._wake.wait(_RETRY_SECONDS)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"))

    def _write(self, turn: AppendMessagesRequest) -> None:
        if len(self._files()) >= _MOST_TURNS:
            raise OSError(f"{_MOST_TURNS} turns wait in {self._folder} already")
        # The turns are not redacted yet.
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A clock may be coarse, or be set back.
        self._last_number = max(time.time_ns(), self._last_number + 1)
        partial = self._folder / f"{self._last_number}-{os.urandom(4).hex()}"
        partial.write_bytes(json_format.MessageToJson(turn).encode())
        partial.replace(partial.with_suffix(".json"))

    def _store(self, turn: AppendMessagesRequest) -> None:
        """A message that is refused is left out alone, or it would hold up all later ones."""
        try:
            self._client.call("AppendMessages", turn)
        except InvalidArgument as refusal:
            if len(turn.messages) <= 1:
                self._warn(f"a message was left out. {refusal}")
                return
            for message in turn.messages:
                alone = AppendMessagesRequest()
                alone.CopyFrom(turn)
                del alone.messages[:]
                alone.messages.append(message)
                self._store(alone)

    def _tell_of(self, error: BackstoryError) -> None:
        self._tell(error.reason, f"turns are not stored yet, and wait in {self._folder}. {error}")

    def _tell(self, cause: str, problem: str) -> None:
        if cause not in self._told:
            self._told.add(cause)
            self._warn(problem)
