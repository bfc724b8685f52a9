"""Real services for tests and benchmarks, as processes that never outlive their caller."""

from tests.harness.postgres import Postgres, run_sql
from tests.harness.proxy import TcpProxy
from tests.harness.servers import BACKSTORY, MODEL, Service, Stack, environment
from tests.harness.shared import shared_postgres
from tests.harness.tools import ROOT, tool
from tests.harness.waiting import eventually

__all__ = [
    "BACKSTORY",
    "MODEL",
    "ROOT",
    "Postgres",
    "Service",
    "Stack",
    "TcpProxy",
    "environment",
    "eventually",
    "run_sql",
    "shared_postgres",
    "tool",
]
