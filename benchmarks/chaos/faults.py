"""The faults. Each returns once its cause is gone; a killed process is started again, as a
supervisor would, and everything else must recover by itself."""

import math
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx

from benchmarks.chaos.cluster import Cluster, wait_until_ready
from benchmarks.chaos.record import KILL_A_GATEWAY, PutBack, Record, Recovery
from tests.harness import Service, TcpProxy, eventually
from tests.harness.citus import Citus

_LASTS_SECONDS = (0.3, 1.5)
# The longer freezes outlast the timeouts for a connection and for a health check.
_FROZEN_SECONDS = (1, 8)
_DELAY_SECONDS = (0.02, 0.3)
_RECOVERY_SECONDS = 90
# From a snapshot until it is put back: long enough for whole turns, and for caches to take them in.
_UNDONE_SECONDS = (3, 6)
_KILL_BACK_ENDS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""
_MOVE_LARGEST = """
SELECT citus_move_shard_placement(shardid, s.nodename, s.nodeport, n.nodename, n.nodeport) FROM (
    SELECT * FROM citus_shards WHERE table_name = 'backstory.messages'::regclass
    ORDER BY shard_size DESC LIMIT 1
) s, LATERAL (
    SELECT * FROM pg_dist_node WHERE groupid <> 0 AND nodename <> s.nodename LIMIT 1
) n
"""


class _Kind(NamedTuple):
    inflict: Callable[[], None]
    # How often it comes in one round. A restart takes the longest, so it comes the least.
    times: int = 1


class Faults:
    def __init__(self, cluster: Cluster, record: Record, seed: int) -> None:
        self._cluster, self._record = cluster, record
        self._random = random.Random(seed)
        self._kinds = {
            KILL_A_GATEWAY: _Kind(partial(self._kill, cluster.gateways, 1), 6),
            "kill a memory service": _Kind(partial(self._kill, cluster.memories, 1), 4),
            "kill both memory services": _Kind(partial(self._kill, cluster.memories, 2), 2),
            "kill the inference service": _Kind(partial(self._kill, [cluster.inference], 1), 2),
            "crash Postgres": _Kind(partial(self._stop_postgres, signal.SIGQUIT), 4),
            "restart Postgres": _Kind(partial(self._stop_postgres, signal.SIGINT), 2),
            "freeze Postgres": _Kind(self._freeze_postgres, 6),
            "kill Postgres's back ends": _Kind(self._kill_back_ends, 12),
            "break the model's answers": _Kind(self._break_answers, 6),
            "roll a restart": _Kind(self._roll),
        }
        for target, links in (
            ("Postgres", cluster.database_links),
            ("the memory service", cluster.memory_links),
            ("the gateway", cluster.gateway_links),
        ):
            for how, harm, times in (
                ("cut", TcpProxy.cut, 8),
                ("delay", self._delay, 4),
                ("stall, then cut", self._stall, 6),
            ):
                disturb = partial(self._disturb, links, harm)
                self._kinds[f"{how} connections to {target}"] = _Kind(disturb, times)
        if cluster.pgbouncer:
            self._kinds["kill PgBouncer"] = _Kind(self._kill_pgbouncer, 4)
        if citus := cluster.citus:
            self._kinds |= {
                "crash the Citus coordinator": self._kinds.pop("crash Postgres"),
                "crash a Citus worker": _Kind(partial(self._crash_worker, citus)),
                "freeze a Citus worker": _Kind(partial(self._freeze_worker, citus)),
                "move Citus shards": _Kind(partial(self._move_shards, citus)),
            }
        else:
            self._kinds["put a snapshot of Postgres back"] = _Kind(self._put_back, 5)

    def schedule(self, only: str = "") -> Iterator[str]:
        """Without end: the kinds whose name holds `only`. A round has each once, then the rest."""
        names = [name for name in self._kinds if only in name]
        if not names:
            raise ValueError(f"no fault is named {only!r}; there are: {'; '.join(self._kinds)}")
        repeats = [name for name in names for _ in range(1, self._kinds[name].times)]
        while True:
            yield from self._random.sample(names, len(names))
            yield from self._random.sample(repeats, len(repeats))

    def inflict(self, name: str) -> Recovery:
        began = time.monotonic()
        self._kinds[name].inflict()
        ended = time.monotonic()
        try:
            eventually(self._cluster.serves, _RECOVERY_SECONDS, interval=0.2)
        except (AssertionError, httpx.TransportError):
            return Recovery(name, None, began, ended)
        return Recovery(name, time.monotonic() - ended, began, ended)

    def _last(self) -> None:
        time.sleep(self._random.uniform(*_LASTS_SECONDS))

    def _kill(self, replicas: Sequence[Service], count: int) -> None:
        victims = self._random.sample(replicas, count)
        for service in victims:
            service.kill()
        for service in victims:
            service.start(wait=False)
        for service in victims:
            wait_until_ready(service)

    def _stop_postgres(self, how: signal.Signals) -> None:
        self._cluster.postgres.stop(how)
        self._last()
        self._cluster.postgres.start()

    def _freeze_postgres(self) -> None:
        with self._cluster.postgres.frozen():
            time.sleep(self._random.uniform(*_FROZEN_SECONDS))

    def _kill_back_ends(self) -> None:
        self._cluster.postgres.sql(_KILL_BACK_ENDS)

    def _put_back(self) -> None:
        postgres = self._cluster.postgres
        # This only shortens the replay of the log.
        postgres.sql("CHECKPOINT")
        with TemporaryDirectory(prefix="backstory-test-") as folder:
            self._record.put_backs.append(times := PutBack(time.monotonic()))
            postgres.snapshot(snapshot := Path(folder, "snapshot"))
            times.taken_until = time.monotonic()
            time.sleep(self._random.uniform(*_UNDONE_SECONDS))
            times.back_from = time.monotonic()
            postgres.put_back(snapshot)
            times.back_until = time.monotonic()

    def _break_answers(self) -> None:
        self._cluster.model.is_broken = True
        self._last()
        self._cluster.model.is_broken = False

    def _crash_worker(self, citus: Citus) -> None:
        worker = self._random.choice(citus.nodes[1:])
        worker.kill()
        self._last()
        worker.start()

    def _freeze_worker(self, citus: Citus) -> None:
        with self._random.choice(citus.nodes[1:]).frozen():
            time.sleep(self._random.uniform(*_FROZEN_SECONDS))

    def _move_shards(self, citus: Citus) -> None:
        """The first time, to a third worker. After that, the largest shard to another worker."""
        url = self._cluster.database_url
        if len(citus.nodes) == 3:
            citus.add_worker(url)
            citus.sql("SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count')", url)
            if citus.sql("SELECT count(DISTINCT nodename) FROM citus_shards", url) != "3":
                raise RuntimeError("the third worker was given no shard")
        else:
            citus.sql(_MOVE_LARGEST, url)

    def _kill_pgbouncer(self) -> None:
        assert self._cluster.pgbouncer
        self._cluster.pgbouncer.kill()
        self._last()
        self._cluster.pgbouncer.start()

    def _roll(self) -> None:
        for service in self._cluster.services:
            service.restart()

    def _disturb(self, links: Sequence[TcpProxy], harm: Callable[[TcpProxy], None]) -> None:
        """One link or both. With one, a replica falls behind while the other takes writes."""
        chosen = self._random.sample(links, self._random.choice((1, 1, 2)))
        for link in chosen:
            harm(link)
        self._last()
        for link in chosen:
            link.restore()

    def _delay(self, link: TcpProxy) -> None:
        link.delay(self._random.uniform(*_DELAY_SECONDS))

    def _stall(self, link: TcpProxy) -> None:
        """Answers that are under way are lost, so a write may be stored and never acknowledged."""
        link.delay(math.inf)
        self._last()
        link.cut()
