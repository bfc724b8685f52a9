"""Archives messages in batches, off the caller's path."""

import atexit
import logging
import threading
import uuid
from collections import deque
from typing import Self

from backstory.client.blocking import Client
from backstory.errors import BackstoryError, FailedPrecondition, InvalidArgument
from backstory.messages import MessageLike, to_message
from backstory.v1.transcript_pb2 import AppendMessagesRequest

_log = logging.getLogger(__name__)

_BACKLOG_BATCHES = 10


class BufferedWriter:
    """Sends what was added once `batch_size` messages wait, every `interval` seconds, and on close.

    Each thread keeps its order. While the server is away, messages wait and are tried again.
    They are durable only when `flush` or `close` has returned.
    """

    def __init__(
        self,
        client: Client,
        *,
        batch_size: int = 50,
        interval: float = 2.0,
        extract_facts: bool = False,
    ) -> None:
        if batch_size < 1 or interval <= 0:
            raise InvalidArgument("BAD_BATCHING", "batch_size and interval must be above 0")
        self._client = client
        self._batch_size = batch_size
        self._interval = interval
        self._extract_facts = extract_facts
        # A request for each message. A batch goes as their merger, under the last one's retry
        # key, so that one whose reply was lost is stored once.
        self._added: list[AppendMessagesRequest] = []
        self._batches: deque[list[AppendMessagesRequest]] = deque()
        self._refusals: list[InvalidArgument] = []
        self._closed = False
        self._adding = threading.Lock()
        self._sending = threading.Lock()
        self._wake = threading.Event()
        self._sender = threading.Thread(target=self._run, name="backstory-writer", daemon=True)
        self._sender.start()
        atexit.register(self.close)

    def add(
        self,
        user_id: str,
        thread_id: str,
        message: MessageLike,
        *,
        agent: str = "",
        time_zone: str = "",
    ) -> None:
        """Queues a message, dated now. Far behind, it first waits for the server, or raises."""
        request = AppendMessagesRequest(
            user_id=user_id,
            agent=agent,
            thread_id=thread_id,
            messages=[to_message(message)],
            extract_facts=self._extract_facts,
            time_zone=time_zone,
            request_id=uuid.uuid4().hex,
        )
        if not request.messages[0].HasField("created_at"):
            request.messages[0].created_at.GetCurrentTime()
        if len(self._added) >= _BACKLOG_BATCHES * self._batch_size:
            self._send()
        with self._adding:
            if self._closed:
                raise FailedPrecondition("WRITER_CLOSED", "the writer is closed; make a new one")
            self._added.append(request)
            if len(self._added) >= self._batch_size:
                self._wake.set()

    def flush(self) -> None:
        """Stores all that was added, or raises and keeps it for the next attempt.

        A message that the server refuses is dropped alone, and its `InvalidArgument` raised here.
        """
        self._send()
        with self._sending:
            refusals, self._refusals = self._refusals, []
        if refusals:
            problem = f"{len(refusals)} refused and not stored; the first: {refusals[0]}"
            raise InvalidArgument(refusals[0].reason, problem)

    def close(self) -> None:
        """Flushes. If that raises, it can be called again."""
        with self._adding:
            self._closed = True
        self._wake.set()
        self._sender.join()
        atexit.unregister(self.close)
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()

    def _run(self) -> None:
        while not self._closed:
            self._wake.wait(self._interval)
            self._wake.clear()
            try:
                self._send()
            except BackstoryError as error:
                _log.warning("messages are waiting to be archived: %s", error)

    def _send(self) -> None:
        with self._sending:
            # Earlier batches first: while they fail, `_added` grows, and `add` pushes back.
            self._send_batches()
            self._make_batches()
            self._send_batches()

    def _make_batches(self) -> None:
        with self._adding:
            added, self._added = self._added, []
        filling: dict[tuple[str, str, str], list[AppendMessagesRequest]] = {}
        for request in added:
            thread = (request.user_id, request.agent, request.thread_id)
            if thread not in filling or len(filling[thread]) == self._batch_size:
                filling[thread] = []
                self._batches.append(filling[thread])
            filling[thread].append(request)

    def _send_batches(self) -> None:
        while self._batches:
            batch = self._batches[0]
            merged = AppendMessagesRequest()
            for request in batch:
                merged.MergeFrom(request)
            try:
                self._client.call("AppendMessages", merged)
                self._batches.popleft()
            except InvalidArgument as refusal:
                self._batches.popleft()
                if len(batch) > 1:
                    self._batches.extendleft([request] for request in reversed(batch))
                else:
                    _log.error("a message was refused: %s", refusal)
                    self._refusals.append(refusal)
