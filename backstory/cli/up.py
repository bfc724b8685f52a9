"""`backstory up`: every part of Backstory on this machine, in the foreground."""

import argparse
import os
from typing import Any

from backstory.errors import InvalidArgument
from backstory.local.extras import require_extras

# Each flag is another way to give the BACKSTORY_* variable of the same name.
_SETTINGS = (
    "data_dir",
    "model",
    "upstream_url",
    "host",
    "http_port",
    "grpc_port",
    "database_url",
    "agents",
    "workers",
    "allow_anonymous",
)


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "up",
        help="run the server on this machine",
        description="Runs the gateway, the memory service, a model and Postgres until Ctrl-C. "
        "The services also read their BACKSTORY_* variables; a flag wins over its variable.",
    )
    add = parser.add_argument
    add("--data-dir", metavar="DIR", help="where data is kept (default: ~/.local/share/backstory)")
    model = parser.add_mutually_exclusive_group()
    model.add_argument(
        "--model",
        metavar="REPO_OR_PATH",
        help="a GGUF file or a Hugging Face repository; with --upstream, that server's model name",
    )
    model.add_argument("--no-model", action="store_true", help="serve memory alone")
    add(
        "--upstream",
        dest="upstream_url",
        metavar="URL",
        help="use the model of an OpenAI-compatible server, such as http://localhost:11434/v1",
    )
    add("--host", help="the address to listen on (default: 127.0.0.1)")
    add("--http-port", type=int, metavar="PORT", help="default: 8080")
    add("--grpc-port", type=int, metavar="PORT", help="default: 50051")
    add("--database-url", metavar="URL", help="use this Postgres in place of the embedded one")
    add("--agents", metavar="DIR", help="a folder of NAME.agent.json presets")
    add(
        "--workers",
        type=int,
        metavar="N",
        help="memory processes (default: one for each core and 4 GB of memory, up to 4)",
    )
    add(
        "--allow-anonymous",
        action="store_const",
        const="true",
        help="listen beyond this machine without credentials, for anyone who can reach it",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if arguments.no_model and arguments.upstream_url:
        raise InvalidArgument("BAD_SETTING", "give either --no-model or --upstream, not both")
    for name in _SETTINGS:
        if (value := getattr(arguments, name)) is not None:
            os.environ[f"BACKSTORY_{name.upper()}"] = str(value)

    extras = ["memory", "gateway"]
    if not arguments.no_model:
        extras += (
            ["inference"] if os.environ.get("BACKSTORY_UPSTREAM_URL") else ["inference", "llama"]
        )
    require_extras(extras)

    from backstory.local.stack import LocalSettings, run_stack

    run_stack(LocalSettings.load(), with_model=not arguments.no_model)
    return 0
