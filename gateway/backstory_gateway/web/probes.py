"""Health, probes and metrics. They hold nothing of any user's, and need no credential."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import httpx
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backstory.serving.call import READING, WRITES
from backstory.serving.logs import describe_error
from backstory.serving.peer import Peer
from backstory_gateway.web.endpoint import json_response

log = logging.getLogger(__name__)

_UNFIT_READER = (
    "the jobs' model failed the reading trial, so only the rules read messages; "
    "name a more capable one in BACKSTORY_JOB_MODEL"
)


@dataclass
class Probes:
    memory: Peer
    inference: Peer | None
    metrics_urls: Sequence[str]
    http: httpx.AsyncClient
    # What needs mending, although the server still serves.
    faults: Callable[[], list[str]]
    # `/metrics` needs no credential, so it names no tenant where strangers can reach it.
    names_tenants: bool
    draining: bool = False

    def routes(self) -> list[Route]:
        return [
            Route("/health", self._health),
            Route("/livez", self._livez),
            Route("/readyz", self._readyz),
            Route("/metrics", self._metrics),
        ]

    async def _health(self, request: Request) -> Response:
        memory, inference = await asyncio.gather(_state(self.memory), _state(self.inference))
        if memory == "ready" and not await self.memory.is_serving(service=WRITES):
            memory = "writes fail"
        faults = self.faults()
        if memory == "ready" and not await self.memory.is_serving(service=READING):
            faults = [*faults, _UNFIT_READER]
        return self._report(faults, memory=memory, inference=inference)

    async def _readyz(self, request: Request) -> Response:
        # Memory is still served while the model is away, and reads while writes fail.
        return self._report([], memory=await _state(self.memory))

    async def _livez(self, request: Request) -> Response:
        return json_response({"status": "ok"})

    def _report(self, faults: list[str], **peers: str) -> Response:
        parts = {"gateway": "draining" if self.draining else "ready", **peers}
        ready = set(parts.values()) <= {"ready", "off"}
        report: dict[str, object] = {"status": "ok" if ready else "unavailable", "parts": parts}
        if faults:
            report["faults"] = faults
        return json_response(report, 200 if ready else 503)

    async def _metrics(self, request: Request) -> Response:
        pages = await asyncio.gather(*map(self._scrape, self.metrics_urls))
        merged = _Merged(REGISTRY.collect(), *(filter(self._is_passed_on, page) for page in pages))
        return Response(generate_latest(merged), media_type=CONTENT_TYPE_LATEST)

    def _is_passed_on(self, family: Metric) -> bool:
        if not self.names_tenants and any("tenant" in one.labels for one in family.samples):
            return False
        # Every process has its own `process_...` metrics, which would collide.
        return family.name.startswith("backstory_")

    async def _scrape(self, url: str) -> list[Metric]:
        try:
            page = (await self.http.get(url)).raise_for_status().text
            return await asyncio.to_thread(list, text_string_to_metric_families(page))
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as failure:
            log.warning("cannot scrape", extra={"url": url, "error": describe_error(failure)})
            return []


async def _state(peer: Peer | None) -> str:
    if peer is None:
        return "off"
    return "ready" if await peer.is_serving() else "unavailable"


class _Merged:
    """Prometheus refuses a series twice, so where processes share a metric, a label parts them."""

    def __init__(self, *pages: Iterable[Metric]) -> None:
        self._by_name: dict[str, list[Metric]] = {}
        for family in chain(*pages):
            self._by_name.setdefault(family.name, []).append(family)

    def collect(self) -> Iterable[Metric]:
        for first, *others in self._by_name.values():
            if others:
                first.samples = [
                    sample._replace(labels=sample.labels | {"worker": str(number)})
                    for number, family in enumerate([first, *others], 1)
                    for sample in family.samples
                ]
            yield first
