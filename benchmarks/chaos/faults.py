"""The faults. Each returns once its cause is gone; a killed process is started again, as a
supervisor would, and everything else must recover by itself."""

import math
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import httpx

from benchmarks.chaos.cluster import Cluster, wait_until_ready
from benchmarks.chaos.record import Recovery
from tests.harness import Service, TcpProxy, eventually
from tests.harness.citus import Citus

_LASTS_SECONDS = (0.3, 1.5)
# The longer freezes outlast the timeouts for a connection and for a health check.
_FROZEN_SECONDS = (1, 8)
_DELAY_SECONDS = (0.02, 0.3)
_RECOVERY_SECONDS = 90
_MOVE_LARGEST = """
SELECT citus_move_shard_placement(shardid, s.nodename, s.nodeport, n.nodename, n.nodeport) FROM (
    SELECT * FROM citus_shards WHERE table_name = 'backstory.messages'::regclass
    ORDER BY shard_size DESC LIMIT 1
) s, LATERAL (
    SELECT * FROM pg_dist_node WHERE groupid <> 0 AND nodename <> s.nodename LIMIT 1
) n
"""


class Faults:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self._cluster = cluster
        self._random = random.Random(seed)
        self._kinds: dict[str, Callable[[], None]] = {
            "kill a gateway": partial(self._kill, cluster.gateways, 1),
            "kill a memory service": partial(self._kill, cluster.memories, 1),
            "kill both memory services": partial(self._kill, cluster.memories, 2),
            "crash Postgres": partial(self._stop_postgres, signal.SIGQUIT),
            "restart Postgres": partial(self._stop_postgres, signal.SIGINT),
            "freeze Postgres": self._freeze_postgres,
            "roll a restart": self._roll,
        }
        for target, links in (
            ("Postgres", cluster.database_links),
            ("the memory service", cluster.memory_links),
        ):
            self._kinds |= {
                f"cut connections to {target}": partial(self._disturb, links, TcpProxy.cut),
                f"delay connections to {target}": partial(self._disturb, links, self._delay),
                f"stall, then cut connections to {target}": partial(
                    self._disturb, links, self._stall
                ),
            }
        if cluster.pgbouncer:
            self._kinds["kill PgBouncer"] = self._kill_pgbouncer
        if citus := cluster.citus:
            self._kinds |= {
                "crash the Citus coordinator": self._kinds.pop("crash Postgres"),
                "crash a Citus worker": partial(self._crash_worker, citus),
                "freeze a Citus worker": partial(self._freeze_worker, citus),
                "move Citus shards": partial(self._move_shards, citus),
            }

    def schedule(self, only: str = "") -> Iterator[str]:
        """Without end: every kind whose name holds `only`, in a new order each round."""
        names = [name for name in self._kinds if only in name]
        if not names:
            raise ValueError(f"no fault is named {only!r}; there are: {'; '.join(self._kinds)}")
        while True:
            yield from self._random.sample(names, len(names))

    def inflict(self, name: str) -> Recovery:
        self._kinds[name]()
        ended = time.monotonic()
        try:
            eventually(self._cluster.serves, _RECOVERY_SECONDS, interval=0.2)
        except (AssertionError, httpx.TransportError):
            return Recovery(name, None)
        return Recovery(name, time.monotonic() - ended)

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
