"""Who a call is for and how long it may take, as it passes from service to service."""

import asyncio
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from backstory.serving.tracing import stage

DEFAULT_TENANT = "default"
TENANT_KEY = "backstory-tenant-bin"
RUN_ID_KEY = "backstory-run-id"
PEER_TOKEN_KEY = "backstory-peer-token-bin"
# The name in gRPC's health service that says whether the memory service can write.
WRITES = "writes"
# The same, for whether the jobs' model has not failed its trial.
READING = "reading"
MAX_GRPC_BYTES = 256 * 2**20

# Stamped on every log line.
current_run_id: ContextVar[str] = ContextVar("run_id", default="")


def new_run_id() -> str:
    return os.urandom(8).hex()


@dataclass(frozen=True, slots=True)
class Call:
    tenant: str = DEFAULT_TENANT
    run_id: str = field(default_factory=new_run_id)
    # On the clock of `time.monotonic`.
    deadline: float | None = None
    # The only user that the credential may name, if it is bound to one.
    bound_user: str | None = None
    # The collections that such a credential may read.
    collections: frozenset[str] = frozenset()

    def time_remaining(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)


@contextmanager
def waiting_for(what: str) -> Iterator[None]:
    """Names `what` in a trace, and in the caller's error if the call's deadline passes in here."""
    try:
        with stage(what):
            yield
    except asyncio.CancelledError as cancelled:
        cancelled.add_note(what)
        raise
