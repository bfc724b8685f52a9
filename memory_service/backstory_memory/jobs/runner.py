"""Runs the queue's jobs. Every replica has a runner, and they share the work."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from pydantic import Field

from backstory.errors import BackstoryError, Unavailable
from backstory.serving import tracing
from backstory.serving.call import current_run_id, new_run_id
from backstory.serving.logs import describe_error
from backstory.serving.settings import Settings
from backstory_memory.jobs import metrics
from backstory_memory.jobs.job import Handler, Job, JobGone
from backstory_memory.storage import jobs
from backstory_memory.storage.database import Connection, Database, WorkerUnavailable

log = logging.getLogger(__name__)

_PLACES_FOR_A_KIND = 2
_POLL_SECONDS = 1
_MEASURE_SECONDS = 5
_LONGEST_RUN_SECONDS = 900
_LONGEST_BACKOFF_SECONDS = 3600
_CRASHED = "the service stopped during the last attempt"

Sweep = Callable[[], Awaitable[object]]
_Record = Callable[[Connection, jobs.JobClaim], Awaitable[None]]


class JobSettings(Settings):
    job_model: str = Field(
        "", description="The upstream model for summaries and reading; the default one if empty."
    )
    job_tokens_per_day: int = Field(
        1_000_000,
        ge=0,
        description="What jobs may spend on the model for one tenant in a day, by UTC. Past it, "
        "reading waits and summaries are extracted. At 0 no user's text goes to it.",
    )
    job_attempts: int = Field(5, ge=1, le=100, description="How often a job is tried.")
    job_retry_seconds: float = Field(
        2, ge=0, description="The wait after a job's first failure. Each next is four times longer."
    )
    job_lease_seconds: float = Field(
        10, ge=1, description="How soon the jobs of a replica that has died are taken over."
    )


class JobRunner:
    def __init__(self, database: Database, settings: JobSettings) -> None:
        self._database = database
        self._settings = settings
        self._handlers: dict[str, Handler] = {}
        # Each kind has places of its own, so that slow model calls hold up nothing else.
        self._running: dict[str, set[UUID]] = {}
        self._sweeps: list[tuple[float, Sweep]] = [(_MEASURE_SECONDS, self._measure)]
        self._look = asyncio.Event()
        # The kinds that this replica leaves to others for now.
        self.declined: set[str] = set()

    def register(self, kind: str, handler: Handler) -> None:
        """Jobs of a kind with no handler stay in the queue, for a replica that has one."""
        self._handlers[kind] = handler
        self._running[kind] = set()
        metrics.SECONDS.labels(kind)
        for outcome in metrics.OUTCOMES:
            metrics.RUNS.labels(kind, outcome)

    def every(self, seconds: float, sweep: Sweep) -> None:
        """Has `run` call `sweep` at its start and then periodically, on every replica."""
        self._sweeps.append((seconds, sweep))

    def wake(self) -> None:
        """Call it after a commit. Only one that may have queued a job costs a query."""
        if jobs.enqueued_within(_POLL_SECONDS / 4):
            self._look.set()

    async def run(self) -> None:
        """Runs until cancelled, and then hands its unfinished jobs back."""
        async with asyncio.TaskGroup() as tasks:
            for seconds, sweep in self._sweeps:
                tasks.create_task(_repeat(seconds, sweep))
            while True:
                self._look.clear()
                async for job in self._claim():
                    self._running[job.kind].add(job.claim.job_id)
                    tasks.create_task(self._run_job(job))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._look.wait(), _POLL_SECONDS)

    async def _claim(self) -> AsyncIterator[Job]:
        room = {kind: _PLACES_FOR_A_KIND - len(ids) for kind, ids in self._running.items()}
        room |= dict.fromkeys(self.declined, 0)
        running = [job_id for ids in self._running.values() for job_id in ids]
        try:
            lease = self._settings.job_lease_seconds
            claims = jobs.claim_jobs(self._database, room, running, lease)
            async for claim, kind, payload, attempt in claims:
                is_last = attempt >= self._settings.job_attempts
                yield Job(kind, payload, attempt, is_last, claim, self._database)
        except Exception as error:
            metrics.CLAIM_FAILURES.inc()
            _log_failure("claiming jobs failed", error)

    async def _run_job(self, job: Job) -> None:
        current_run_id.set(new_run_id())
        started = time.monotonic()
        try:
            outcome, record = await self._attempt(job)
            await self._record(job, record)
            metrics.RUNS.labels(job.kind, outcome).inc()
            metrics.SECONDS.labels(job.kind).observe(time.monotonic() - started)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                release = partial(jobs.release_job, delay_seconds=0)
                await asyncio.wait_for(self._record(job, release), _POLL_SECONDS)
            raise
        finally:
            self._running[job.kind].discard(job.claim.job_id)
            self._look.set()

    async def _attempt(self, job: Job) -> tuple[str, _Record]:
        """Runs the handler. Gives the outcome, and the change that it makes to the queue."""
        attempts = self._settings.job_attempts
        if job.attempt > attempts:
            return "failed", partial(jobs.fail_job, error=_CRASHED, attempts=attempts)
        try:
            with tracing.request(f"job {job.kind}"):
                await self._run_under_lease(job)
        except JobGone:
            return "gone", jobs.finish_job
        except Exception as error:
            if _is_database_outage(error):
                return "interrupted", partial(jobs.release_job, delay_seconds=_POLL_SECONDS)
            log.warning(
                "job failed", extra={"kind": job.kind, "attempt": job.attempt}, exc_info=True
            )
            cause = describe_error(error)
            if job.is_last_attempt:
                return "failed", partial(jobs.fail_job, error=cause, attempts=job.attempt)
            backoff = self._settings.job_retry_seconds * 4 ** (job.attempt - 1)
            seconds = min(backoff, _LONGEST_BACKOFF_SECONDS)
            return "retried", partial(jobs.postpone_job, error=cause, seconds=seconds)
        return "done", jobs.finish_job

    async def _run_under_lease(self, job: Job) -> None:
        work: asyncio.Future[Any] = asyncio.ensure_future(self._handlers[job.kind](job))
        lease = asyncio.create_task(self._hold_lease(job))
        try:
            done, _ = await asyncio.wait(
                (work, lease), timeout=_LONGEST_RUN_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            work.cancel()
            lease.cancel()
            await asyncio.gather(work, lease, return_exceptions=True)
        if not done or (work in done and work.cancelled()):
            raise TimeoutError
        (work if work in done else lease).result()

    async def _hold_lease(self, job: Job) -> None:
        seconds = self._settings.job_lease_seconds
        while True:
            await asyncio.sleep(seconds / 4)
            with suppress(Unavailable):
                async with self._database.transaction(job.owner) as connection:
                    if not await jobs.renew_lease(connection, job.claim, seconds):
                        raise JobGone

    async def _record(self, job: Job, record: _Record) -> None:
        """Outlasts an outage, after which an unrecorded run would count as a crash."""
        while True:
            try:
                async with self._database.transaction(job.owner) as connection:
                    return await record(connection, job.claim)
            except WorkerUnavailable:
                # Waiting would keep the place from other workers' users.
                return None
            except Unavailable:
                await asyncio.sleep(_POLL_SECONDS)
            except Exception as error:
                return _log_failure("recording a job failed", error)

    async def _measure(self) -> None:
        async with self._database.all_owners_transaction() as connection:
            rows = {row["kind"]: row for row in await jobs.measure_queue(connection)}
        gauges = {"pending": metrics.PENDING, "failed": metrics.FAILED, "lag_seconds": metrics.LAG}
        for kind in self._handlers:
            for column, gauge in gauges.items():
                gauge.labels(kind).set(rows[kind][column] if kind in rows else 0)


async def _repeat(seconds: float, sweep: Sweep) -> None:
    while True:
        try:
            await sweep()
        except Exception as error:
            _log_failure("sweep failed", error)
        await asyncio.sleep(seconds)


def _is_database_outage(error: Exception) -> bool:
    return isinstance(error, BackstoryError) and error.reason == "DATABASE_UNAVAILABLE"


def _log_failure(event: str, error: Exception) -> None:
    # An outage shows in the readiness probe, and would otherwise log a line every second.
    log.log(logging.DEBUG if _is_database_outage(error) else logging.ERROR, event, exc_info=error)
