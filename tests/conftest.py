"""Fixtures for every test. The servers are shared, so each test keeps to a user of its own."""

import uuid
from collections.abc import Iterator

import pytest

from tests.harness import Postgres, Service, Stack, shared_postgres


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
