"""Fixtures for every test. The servers are shared, so each test keeps to a user of its own."""

import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.harness import Postgres, Service, Stack, shared, shared_postgres
from tests.harness.citus import Citus


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--citus", action="store_true", help="use the cluster that CITUS names")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("citus"):
        shared.kind = Citus
        try:
            shared_postgres()
        except SystemExit as refusal:
            raise pytest.UsageError(refusal) from None


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    is_of_citus = collection_path == Path(__file__).with_name("citus")
    return True if is_of_citus and not config.getoption("citus") else None


@pytest.fixture(scope="session")
def postgres() -> Postgres:
    return shared_postgres()


@pytest.fixture(scope="session")
def memory() -> Iterator[Service]:
    """The memory service alone, with no model."""
    with Service("memory") as service:
        yield service


@pytest.fixture(scope="session")
def stack() -> Iterator[Stack]:
    """`backstory up` with the small model."""
    with Stack() as running:
        yield running


@pytest.fixture
def user() -> str:
    return f"user-{uuid.uuid4().hex[:12]}"
