"""The two back ends, each with the small model and a small context."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from backstory_inference.weights.locate import locate
from tests.harness import MODEL, Service, tool
from tests.harness.outside import http_server

CONTEXT_TOKENS = 512
SLOTS = 8


@pytest.fixture(scope="session")
def local() -> Iterator[Service]:
    with Service("inference", model_context_tokens=CONTEXT_TOKENS, model_kv_tokens=2048) as service:
        yield service


@pytest.fixture(scope="session")
def llama_server() -> Iterator[str]:
    with http_server(
        tool("llama-server"),
        *("--model", locate(MODEL).path),
        *("--chat-template-file", Path(__file__).with_name("tools.jinja")),
        *("--parallel", SLOTS, "--ctx-size", SLOTS * CONTEXT_TOKENS),
        # A second thread spins against whatever else the machine is running.
        *("--threads", 1),
        *("--temp", 0),
        ready_route="/health",
    ) as url:
        yield url


@pytest.fixture(scope="session")
def upstream(llama_server: str) -> Iterator[Service]:
    with Service("inference", upstream_url=llama_server, model=MODEL) as service:
        yield service


@pytest.fixture(params=["local", "upstream"])
def backend(request: pytest.FixtureRequest) -> Service:
    return request.getfixturevalue(request.param)
