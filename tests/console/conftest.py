"""Chromium, and gateways in front of the shared memory service."""

import json
import shutil
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import pytest_asyncio
from playwright.async_api import Browser, BrowserContext, Page, async_playwright, expect

from tests.harness import Service

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_TIMEOUT_MS = 120_000


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser() -> AsyncIterator[Browser]:
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    assert path, f"the console's tests need one of {', '.join(_BROWSERS)} on PATH"
    expect.set_options(timeout=_TIMEOUT_MS)
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield chromium
        await chromium.close()


@pytest_asyncio.fixture(loop_scope="module")
async def profile(browser: Browser) -> AsyncIterator[BrowserContext]:
    """A new browser profile. A script error or a breach of the security policy fails the test."""
    context = await browser.new_context(locale="en-GB", timezone_id="UTC")
    context.set_default_timeout(_TIMEOUT_MS)
    faults = []

    def on_error(event) -> None:
        # The page shows these to the user, and tests cause them on purpose.
        if event.error.name != "ApiError":
            faults.append(event.error.stack)

    def on_log(entry) -> None:
        if "Content Security Policy" in entry.text:
            faults.append(entry.text)

    context.on("weberror", on_error)
    context.on("console", on_log)
    yield context
    await context.close()
    assert not faults


@pytest_asyncio.fixture(loop_scope="module")
async def page(profile: BrowserContext) -> Page:
    return await profile.new_page()


@pytest.fixture(scope="session")
def modelless(memory: Service, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    agents = tmp_path_factory.mktemp("agents")
    unredacted = {"memory_policy": "thread_window", "memory": {"redaction": {"ssns": False}}}
    (agents / "clerk.prompt.md").write_text("You fill in forms.")
    (agents / "clerk.agent.json").write_text(json.dumps(unredacted))
    with Service("gateway", memory_address=memory.address, agents=agents) as gateway:
        yield gateway


class _EndlessModel(BaseHTTPRequestHandler):
    """Starts an answer and never ends it, which the real model can't be relied on to do."""

    def do_GET(self) -> None:
        models = [{"id": "endless", "max_model_len": 4096}]
        self._begin("application/json", json.dumps({"data": models}))

    def do_POST(self) -> None:
        chunk = {"choices": [{"index": 0, "delta": {"content": "**<script>once()</script>** up"}}]}
        self._begin("text/event-stream", f"data: {json.dumps(chunk)}\n\n")
        with suppress(ConnectionError):
            self.rfile.read()  # until the caller hangs up

    def _begin(self, media_type: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def endless(memory: Service) -> Iterator[Service]:
    """A gateway whose answers go on until they are stopped."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _EndlessModel) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{model.server_port}/v1"
        with (
            Service("inference", upstream_url=url, model="endless") as inference,
            Service(
                "gateway", memory_address=memory.address, inference_address=inference.address
            ) as gateway,
        ):
            yield gateway
        model.shutdown()
