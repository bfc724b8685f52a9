"""One run: faults follow each other under load, and then the store is read back and checked."""

import asyncio
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from benchmarks.chaos.checker import Violation, check
from benchmarks.chaos.clients import Clients
from benchmarks.chaos.cluster import Cluster
from benchmarks.chaos.faults import Faults
from benchmarks.chaos.record import Record
from benchmarks.report import progress

_CALM_SECONDS = 0.5
_LAST_WRITES_SECONDS = 120


@dataclass(frozen=True)
class Plan:
    """The run goes on until it has both this many faults and this many acknowledged messages."""

    faults: int = 50
    messages: int = 100_000
    seed: int = 1
    pgbouncer: bool = False
    citus: bool = False
    # Only the faults whose name holds this.
    only: str = ""


@dataclass(frozen=True)
class Outcome:
    record: Record
    violations: list[Violation]
    # What the services logged as errors.
    logged_errors: list[str]


def run(plan: Plan) -> Outcome:
    with ExitStack() as held:
        return asyncio.run(_run(plan, Cluster(held, plan.pgbouncer, plan.citus)))


async def _run(plan: Plan, cluster: Cluster) -> Outcome:
    record = Record()
    urls = [gateway.http_url for gateway in cluster.gateways]
    with closing(Clients(urls, record, plan.seed)) as clients:
        load = asyncio.create_task(clients.run())
        recovered = await _inflict(plan, Faults(cluster, plan.seed), record, load)
        clients.stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(load, _LAST_WRITES_SECONDS if recovered else 0)
        if not recovered:
            # That is on record. What was stored can still be checked.
            for service in cluster.services:
                await asyncio.to_thread(service.restart)
        users = {write.user for write in record.writes}
        store = {user: await clients.read_thread(user) for user in users}
    lines = [line for service in cluster.services for line in service.logs().splitlines()]
    return Outcome(record, check(record, store), [line for line in lines if '"error"' in line[:80]])


async def _inflict(plan: Plan, faults: Faults, record: Record, load: asyncio.Task[None]) -> bool:
    """Returns whether the cluster recovered from every fault."""
    schedule = faults.schedule(plan.only)
    while len(record.recoveries) < plan.faults or record.acknowledged_messages < plan.messages:
        await asyncio.wait([load], timeout=_CALM_SECONDS)
        if load.done():
            load.result()
        recovery = await asyncio.to_thread(faults.inflict, next(schedule))
        record.recoveries.append(recovery)
        if recovery.seconds is None:
            return False
        progress(
            f"{len(record.recoveries)}. {recovery.fault}: well after {recovery.seconds:.1f} s; "
            f"{record.acknowledged_messages:,} messages"
        )
    return True
