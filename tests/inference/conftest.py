"""The two back ends, each with the small model and a small context."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from backstory.local.process import Child, reserve_port
from backstory_inference.weights.locate import locate
from tests.harness import MODEL, Service, eventually, tool

CONTEXT_TOKENS = 512
SLOTS = 8


@pytest.fixture(scope="session")
def local() -> Iterator[Service]:
    with Service("inference", context_tokens=CONTEXT_TOKENS, kv_tokens=2048) as service:
        yield service


@pytest.fixture(scope="session")
def llama_server() -> Iterator[str]:
    with ExitStack() as held:
        port = reserve_port(held)
        options = {
            "--model": locate(MODEL).path,
            "--chat-template-file": Path(__file__).with_name("tools.jinja"),
            "--host": "127.0.0.1",
            "--port": port,
            "--parallel": SLOTS,
            "--ctx-size": SLOTS * CONTEXT_TOKENS,
            # A second thread spins against whatever else the machine is running.
            "--threads": 1,
        }
        command = [tool("llama-server"), *(str(word) for pair in options.items() for word in pair)]
        server = Child(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        held.callback(server.stop)
        url = f"http://127.0.0.1:{port}"

        def is_ready() -> bool:
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/health", trust_env=False).is_success
            return False

        eventually(is_ready, interval=0.2)
        yield url


@pytest.fixture(scope="session")
def upstream(llama_server: str) -> Iterator[Service]:
    with Service("inference", upstream_url=llama_server, model=MODEL) as service:
        yield service


@pytest.fixture(params=["local", "upstream"])
def backend(request: pytest.FixtureRequest) -> Service:
    return request.getfixturevalue(request.param)
