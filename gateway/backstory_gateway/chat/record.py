"""The log line and metrics of one turn. They hold ids and counts, and never text."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from backstory.errors import BackstoryError, DeadlineExceeded
from backstory.v1.context_pb2 import AssembleContextResponse
from backstory.v1.message_pb2 import Usage
from backstory_gateway import metrics

log = logging.getLogger(__name__)


@dataclass
class TurnRecord:
    agent: str
    thread_id: str
    outcome: str = "cancelled"
    reason: str = ""
    context: AssembleContextResponse = field(default_factory=AssembleContextResponse)
    usage: Usage = field(default_factory=Usage)
    _started: float = field(default_factory=time.monotonic)
    _has_output: bool = False

    def saw_output(self) -> None:
        if not self._has_output:
            self._has_output = True
            metrics.FIRST_TOKEN_SECONDS.labels(self.agent).observe(time.monotonic() - self._started)

    @contextmanager
    def kept(self) -> Iterator[None]:
        try:
            with metrics.TURNS_ACTIVE.track_inprogress():
                yield
        except Exception as error:
            self.outcome = "timeout" if isinstance(error, DeadlineExceeded) else "error"
            self.reason = error.reason if isinstance(error, BackstoryError) else "INTERNAL"
            raise
        finally:
            self._write()

    def _write(self) -> None:
        seconds = time.monotonic() - self._started
        metrics.TURNS.labels(self.agent, self.outcome).inc()
        metrics.TURN_SECONDS.labels(self.agent).observe(seconds)
        metrics.TOKENS.labels(self.agent, "in").inc(self.usage.prompt_tokens)
        metrics.TOKENS.labels(self.agent, "out").inc(self.usage.completion_tokens)
        fields = {
            "agent": self.agent,
            "thread_id": self.thread_id[:256],
            "outcome": self.outcome,
            "reason": self.reason,
            "tokens_in": self.usage.prompt_tokens,
            "tokens_out": self.usage.completion_tokens,
            "latency_ms": round(seconds * 1000),
            "truncated": self.context.truncated,
            "degraded": self.context.degraded,
            "recalled": [hit.message_id for hit in self.context.report.recalled if hit.message_id],
        }
        log.info("turn", extra=fields)
