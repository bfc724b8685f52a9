"""The Python client. `AsyncClient` holds the logic, and `Client` runs it without an event loop."""

from backstory.client.asynchronous import AsyncClient, Context
from backstory.client.blocking import Client
from backstory.client.writer import BufferedWriter

__all__ = ["AsyncClient", "BufferedWriter", "Client", "Context"]
