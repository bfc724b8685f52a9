"""Backstory: a self-hosted memory server for LLM agents. This is its Python client."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backstory.client import AsyncClient, BufferedWriter, Client, Context

__all__ = ["AsyncClient", "BufferedWriter", "Client", "Context"]

if not TYPE_CHECKING:

    def __getattr__(name):
        # The services import this package too, and have no use for the client.
        if name in __all__:
            return getattr(import_module("backstory.client"), name)
        raise AttributeError(f"module 'backstory' has no attribute {name!r}")
