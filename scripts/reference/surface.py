"""What programs may rely on, a line each. Buf guards the contracts."""

import argparse
import asyncio
import inspect
from collections.abc import Iterator
from importlib import import_module

from backstory.cli.commands import build_parser
from backstory.tools import ALL_TOOLS
from backstory_gateway.access.credentials import CredentialSettings
from backstory_gateway.access.limits import Limits
from backstory_gateway.gateway import Gateway
from backstory_gateway.settings import GatewaySettings
from scripts.reference.metrics import all_metrics
from scripts.reference.pages import ROOT
from scripts.reference.reasons import reasons
from scripts.reference.settings import all_settings, preset_keys

RELEASED = ROOT / "tests/release/surface.txt"
_CLASSES = {
    "backstory": ("AsyncClient", "BufferedWriter", "Client", "Context"),
    "backstory.frameworks.autogen": ("MemoryContext",),
    "backstory.frameworks.hermes": ("Memory",),
    "backstory.frameworks.langgraph": ("MemoryMiddleware",),
    "backstory.frameworks.openai_agents": ("MemorySession",),
}


def surface() -> set[str]:
    return {
        *(f"setting {name}" for name in all_settings()),
        *(f"preset {key}" for key in preset_keys()),
        *(f"metric {name}" for name in all_metrics()),
        *(f"tool {tool.name} {a.name}" for tool in ALL_TOOLS.values() for a in tool.arguments),
        *(f"error {kind} {reason}" for kind, reason in reasons(ROOT)),
        *asyncio.run(_routes()),
        *_flags(),
        *_python_names(),
    }


async def _routes() -> list[str]:
    gateway = Gateway(GatewaySettings(memory_address="127.0.0.1:1"), CredentialSettings(), Limits())
    return [
        f"route {method} {route.path_format}"
        for route in gateway.routes
        for method in getattr(route, "methods", None) or ()
        if method != "HEAD" and not route.path.startswith("/console")
    ]


def _flags(parent: argparse.ArgumentParser | None = None, path: str = "command") -> Iterator[str]:
    for commands in (parent or build_parser())._actions:
        if isinstance(commands, argparse._SubParsersAction):
            for command, parser in commands.choices.items():
                for action in parser._actions:
                    for flag in action.option_strings or [action.metavar]:
                        yield f"{path} {command} {flag}"
                yield from _flags(parser, f"{path} {command}")


def _python_names() -> Iterator[str]:
    errors = import_module("backstory.errors")
    for name, value in vars(errors).items():
        if isinstance(value, type) and issubclass(value, errors.BackstoryError):
            yield f"python backstory.errors.{name}"
    for module, names in _CLASSES.items():
        for name in names:
            kind = getattr(import_module(module), name)
            for member, value in vars(kind).items():
                if inspect.isfunction(value) and (member == "__init__" or member[0] != "_"):
                    yield f"python {module}.{name}.{member}({_parameters(value, positional=True)})"
                    for keyword in _parameters(value, positional=False).split():
                        yield f"python {module}.{name}.{member} {keyword}="


def _parameters(function: object, positional: bool) -> str:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return " ".join(p.name for p in parameters if (p.kind != p.KEYWORD_ONLY) == positional)
