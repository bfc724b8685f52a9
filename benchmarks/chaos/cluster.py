"""Two gateways, two memory services, Postgres and a model, with proxies in between."""

import secrets
from contextlib import ExitStack

from benchmarks.chaos.model import Model
from benchmarks.upstream import mock_upstream
from tests.harness import MODEL, Postgres, Service, TcpProxy, eventually
from tests.harness.citus import Citus
from tests.harness.pgbouncer import PgBouncer

REPLICAS = 2
API_KEYS = {tenant: secrets.token_hex(16) for tenant in "xy"}


class Cluster:
    """It runs until `held` closes."""

    def __init__(self, held: ExitStack, with_pgbouncer: bool, with_citus: bool) -> None:
        enter = held.enter_context
        self.citus = enter(Citus()) if with_citus else None
        if self.citus and not self.citus.nodes:
            raise SystemExit("chaos kills nodes, so CITUS must name an installation and not a URL")
        # Of a Citus cluster, the coordinator.
        self.postgres = self.citus.nodes[0] if self.citus else enter(Postgres())
        self.database_url = url = (self.citus or self.postgres).new_database()
        self.pgbouncer = enter(PgBouncer(url, connections=8)) if with_pgbouncer else None
        url = self.pgbouncer.url if self.pgbouncer else url
        self.database_links = [enter(TcpProxy(url)) for _ in range(REPLICAS)]
        self.memories = [
            Service(
                "memory", database_url=link.url, database_prepared_statements=not with_pgbouncer
            )
            for link in self.database_links
        ]
        self.memory_links = [enter(TcpProxy(memory.address)) for memory in self.memories]
        self.model = Model()
        upstream_url = enter(mock_upstream(self.model.answer))
        self.inference = Service("inference", upstream_url=upstream_url, model=MODEL)
        for memory in self.memories:
            memory.settings["inference_address"] = self.inference.address
        self.gateways = [
            Service(
                "gateway",
                memory_address=f"ipv4:{','.join(link.address for link in self.memory_links)}",
                inference_address=self.inference.address,
                api_keys=",".join(f"{tenant}:{key}" for tenant, key in API_KEYS.items()),
            )
            for _ in range(REPLICAS)
        ]
        self.gateway_links = [enter(TcpProxy(gateway.http_url)) for gateway in self.gateways]
        # All at once, so that the replicas also race to create the schema.
        for service in self.services:
            held.push(service)
            service.start(wait=False)
        for service in self.services:
            wait_until_ready(service)

    @property
    def services(self) -> list[Service]:
        return [self.inference, *self.memories, *self.gateways]

    def serves(self) -> bool:
        """Whether each replica stores a message and finds it, undegraded."""
        ways = [(memory, {"tenant": "x"}) for memory in self.memories]
        ways += [(gateway, {"api_key": API_KEYS["x"]}) for gateway in self.gateways]
        for service, caller in ways:
            text, fields = f"probe {secrets.randbelow(10**6)}", {"user_id": "probe", **caller}
            messages = [{"role": "user", "content": text}]
            service.call("AppendMessages", thread_id="probe", messages=messages, **fields)
            reply = service.call("Search", query=text, **fields)
            if reply["degraded"] or text not in [hit["text"] for hit in reply["hits"]]:
                return False
        return True


def wait_until_ready(service: Service) -> None:
    eventually(lambda: not service.running or service.is_ready(), timeout=280, interval=0.1)
    if not service.running:
        raise RuntimeError(f"{service.command[-1]} did not start:\n{service.logs()[-4000:]}")
