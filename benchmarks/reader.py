"""Lets any model be the reader: on a server, or by answering requests that wait in a folder."""

import argparse
import hashlib
import json
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.client import Json
from benchmarks.scoring import count_tokens
from benchmarks.upstream import mock_upstream
from tests.harness import MODEL, Stack


@dataclass
class Relay:
    folder: Path
    # For each call, the tokens of its request and its answer.
    costs: list[int] = field(default_factory=list)

    def answer(self, request: Json) -> str:
        """A request is named by its hash, so a second run finds the answers of the first."""
        instructions, prompt = (message["content"] for message in request["messages"])
        name = hashlib.sha256(f"{instructions}{prompt}".encode()).hexdigest()[:12]
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "instructions.md").write_text(instructions)
        (self.folder / f"{name}.request").write_text(prompt)
        while True:
            try:
                answer = (self.folder / f"{name}.answer").read_text().strip()
                json.loads(answer)
            except (FileNotFoundError, ValueError):
                time.sleep(0.2)
            else:
                self.costs.append(sum(map(count_tokens, (instructions, prompt, answer))))
                return answer


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--embedder", help="in place of the default one")
    reader = parser.add_mutually_exclusive_group()
    reader.add_argument("--reader-url", help="an OpenAI-compatible server, whose model reads")
    reader.add_argument("--reader-folder", type=Path, help="where X.request waits for X.answer")
    reader.add_argument("--url", help="a running `backstory up`; by default one is started")
    parser.add_argument("--reader-model", default=MODEL, help="the model at --reader-url")


def start_server(held: ExitStack, arguments: argparse.Namespace) -> tuple[str, Relay | None]:
    """Returns its URL. With no reader, the upstream is there for its tokenizer."""
    if arguments.url:
        return arguments.url, None
    relay = Relay(arguments.reader_folder) if arguments.reader_folder else None
    upstream = arguments.reader_url or held.enter_context(
        mock_upstream(relay.answer) if relay else mock_upstream()
    )
    stack = Stack(
        *("--upstream", upstream, "--model", arguments.reader_model),
        fact_model_extraction=bool(relay or arguments.reader_url),
        summary_wait_seconds=0,
        **({"embedding_model": arguments.embedder} if arguments.embedder else {}),
    )
    return held.enter_context(stack).http_url, relay
