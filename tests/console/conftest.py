"""Chromium, and gateways in front of the shared memory service."""

import json
import shutil
import zlib
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import pytest
import pytest_asyncio
from playwright.async_api import Browser, BrowserContext, Page, async_playwright, expect

from tests.console.steps import ACME, READER, SECRET, ZENITH
from tests.harness import Service
from tests.harness.scripted_model import ScriptedModel

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_TIMEOUT_MS = 120_000
_SCREENS = {
    "desktop": {"width": 1280, "height": 720},
    "tablet": {"width": 834, "height": 1112},
    "phone": {"width": 375, "height": 667},
}


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Each test runs on one screen, picked by its name, and on the others as `long` tests."""
    if "screen" in metafunc.fixturenames:
        name = metafunc.function.__name__
        usual = "phone" if "phone" in name else list(_SCREENS)[zlib.crc32(name.encode()) % 3]
        screens = [pytest.param(s, marks=() if s == usual else pytest.mark.long) for s in _SCREENS]
        metafunc.parametrize("screen", screens)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser() -> AsyncIterator[Browser]:
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    assert path, f"the console's tests need one of {', '.join(_BROWSERS)} on PATH"
    expect.set_options(timeout=_TIMEOUT_MS)
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(
            executable_path=path,
            args=["--disable-gpu"],
            # People's browsers keep a page alive for the Back button.
            ignore_default_args=["--disable-back-forward-cache"],
        )
        yield chromium
        await chromium.close()


@pytest_asyncio.fixture(loop_scope="session")
async def profile(browser: Browser, screen: str) -> AsyncIterator[BrowserContext]:
    """A new browser profile. A script error or a breach of the security policy fails the test."""
    context = await browser.new_context(
        locale="en-GB", timezone_id="Europe/Lisbon", viewport=_SCREENS[screen]
    )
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


@pytest_asyncio.fixture(loop_scope="session")
async def page(profile: BrowserContext) -> Page:
    return await profile.new_page()


@pytest.fixture(scope="session")
def agents(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("agents")
    memories = {
        "clerk": {"redaction": {"ssns": False}},
        "desk": {"recall": {"collections": ["desk-help"]}},
        "lost": {"recall": {"collections": ["never-made"]}},
    }
    for name, options in memories.items():
        preset = {"memory_policy": "thread_window", "memory": options}
        (folder / f"{name}.prompt.md").write_text("You fill in forms. " * 20)
        (folder / f"{name}.agent.json").write_text(json.dumps(preset))
    return folder


@pytest.fixture(scope="session")
def modelless(memory: Service, agents: Path) -> Iterator[Service]:
    with Service("gateway", memory_address=memory.address, agents=agents) as gateway:
        yield gateway


@pytest.fixture(scope="session")
def model() -> Iterator[ScriptedModel]:
    """For answers that stall on cue, or repeat what they were told."""
    scripted = ScriptedModel()
    yield scripted
    scripted.stop()


@pytest.fixture(scope="session")
def scripted(memory: Service, model: ScriptedModel, agents: Path) -> Iterator[Service]:
    peers = {"memory_address": memory.address, "inference_address": model.address}
    with Service("gateway", **peers, agents=agents) as gateway:
        yield gateway


@pytest.fixture(scope="session")
def guarded(memory: Service, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    keys = tmp_path_factory.mktemp("keys") / "keys"
    keys.touch()
    with Service(
        "gateway",
        memory_address=memory.address,
        api_keys=f"acme:{ACME},zenith:{ZENITH},acme:{READER} scope=read",
        api_keys_file=keys,
        jwt_secret=SECRET,
        jwt_issuer="tests",
        jwt_audience="backstory",
        jwt_tenant_claim="org",
    ) as gateway:
        yield gateway
