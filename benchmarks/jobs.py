"""Waits until a server has done its background work."""

import asyncio
import time

import httpx
from prometheus_client.parser import text_string_to_metric_families

# The gauge of pending jobs is refreshed every 5 seconds.
_GAUGE_AGE_SECONDS, _JOBS_SECONDS = 5.5, 3600


async def wait_for_jobs(url: str) -> None:
    await asyncio.sleep(_GAUGE_AGE_SECONDS)
    deadline = time.monotonic() + _JOBS_SECONDS
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http:
        while _pending_jobs((await http.get("/metrics")).raise_for_status().text):
            if time.monotonic() > deadline:
                raise TimeoutError(f"jobs are still pending after {_JOBS_SECONDS} s")
            await asyncio.sleep(1)


def _pending_jobs(metrics: str) -> float:
    families = text_string_to_metric_families(metrics)
    pending = (f.samples for f in families if f.name == "backstory_memory_jobs_pending")
    return sum(sample.value for samples in pending for sample in samples)
