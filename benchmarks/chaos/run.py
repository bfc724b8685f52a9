"""One run: faults follow each other under load, and then the store is read back and checked."""

import asyncio
import json
import signal
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Any

from benchmarks.chaos.caller import Caller
from benchmarks.chaos.checker import check
from benchmarks.chaos.cluster import API_KEYS, Cluster
from benchmarks.chaos.faults import Faults
from benchmarks.chaos.record import Record, User
from benchmarks.chaos.talkers import Talkers
from benchmarks.chaos.turn_checker import Node, check_turns
from benchmarks.chaos.violations import Violation
from benchmarks.chaos.writers import Writers
from benchmarks.report import progress
from tests.harness import eventually, run_sql

_CALM_SECONDS = 0.5
_LAST_WRITES_SECONDS = 120


@dataclass(frozen=True)
class Plan:
    """The run goes on until it has both this many faults and this many acknowledged messages."""

    # Three rounds.
    faults: int = 312
    messages: int = 10_000
    # The mean of a client's rest between two steps, in seconds.
    pause: float = 6
    seed: int = 1
    pgbouncer: bool = False
    citus: bool = False
    # Only the faults whose name holds this.
    only: str = ""


@dataclass(frozen=True)
class Outcome:
    record: Record
    violations: list[Violation]
    # What looks like one, and no promise rules out.
    excused: list[Violation]
    # What the services logged as errors.
    logged_errors: list[str]


def run(plan: Plan) -> Outcome:
    with ExitStack() as held:
        return asyncio.run(_run(plan, Cluster(held, plan.pgbouncer, plan.citus)))


async def _run(plan: Plan, cluster: Cluster) -> Outcome:
    record = Record()
    urls = [link.url for link in cluster.gateway_links]
    with closing(Caller(urls, record, plan.seed, plan.pause)) as caller:
        writers, talkers = Writers(caller, record), Talkers(caller, record, cluster.model)
        load = asyncio.gather(writers.run(), talkers.run())
        faults = Faults(cluster, record, plan.seed)
        recovered = await _inflict(plan, faults, record, load, (writers, talkers))
        caller.stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(load, _LAST_WRITES_SECONDS if recovered else 0)
        if not recovered:
            # That is on record. What was stored can still be checked.
            for service in cluster.services:
                await asyncio.to_thread(service.restart)
        store = {user: await writers.read_thread(user) for user in {w.user for w in record.writes}}
    # The answer of a killed gateway is stored once its lease has lapsed.
    unstored = "SELECT 1 FROM backstory.leases WHERE so_far IS NOT NULL"
    eventually(lambda: not run_sql(unstored, cluster.database_url), interval=1)
    trees = {user: _export(cluster, user) for user in {turn.user for turn in record.turns}}
    found = check(record, store) + check_turns(record, trees)
    lines = [line for service in cluster.services for line in service.logs().splitlines()]
    return Outcome(
        record,
        [one for one in found if not one.excuse],
        [one for one in found if one.excuse],
        [line for line in lines if '"error"' in line[:80]],
    )


def _export(cluster: Cluster, user: User) -> list[Node]:
    """Unlike a thread's listing, an export has every branch."""
    replies = cluster.gateways[0].call("ExportUser", api_key=API_KEYS[user.tenant], user_id=user.id)
    records = (json.loads(line) for reply in replies for line in reply["lines"])
    return [Node.of(record["message"]) for record in records if "message" in record]


async def _inflict(
    plan: Plan,
    faults: Faults,
    record: Record,
    load: asyncio.Future[Any],
    clients: Sequence[Writers | Talkers],
) -> bool:
    """Returns whether the cluster recovered from every fault. After a SIGTERM no more follow."""
    enough = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, enough.set)
    schedule = faults.schedule(plan.only)
    while len(record.recoveries) < plan.faults or record.acknowledged_messages < plan.messages:
        await asyncio.wait([load], timeout=_CALM_SECONDS)
        if load.done():
            load.result()
        if enough.is_set():
            break
        recovery = await asyncio.to_thread(faults.inflict, next(schedule))
        record.recoveries.append(recovery)
        if recovery.seconds is None:
            return False
        if record.put_backs and record.put_backs[-1].taken_from >= recovery.began_at:
            for client in clients:
                await client.ask_for_undone(recovery.began_at)
        progress(
            f"{len(record.recoveries)}. {recovery.fault}: well after {recovery.seconds:.1f} s; "
            f"{record.acknowledged_messages:,} messages, {len(record.turns):,} turns"
        )
    return True
