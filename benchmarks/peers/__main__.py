"""Runs mem0 and Hindsight beside Backstory, on the same conversations and the same embedder."""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import fmean

import psutil
import uvloop
from huggingface_hub import hf_hub_download

from backstory.local import conda
from backstory.paths import cache_dir
from backstory_memory.fitting.labelled import Conversation
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.text.passages import split_passages
from benchmarks.client import BUDGET, Gateway, Json
from benchmarks.datasets import read_sets
from benchmarks.recall import History, Tally
from benchmarks.report import percentile_ms, print_table, progress
from benchmarks.scoring import count_tokens, in_context, recall_at_10
from tests.harness import Postgres, Stack

# The conda-forge packages, then the PyPI ones.
_PEERS = {
    "mem0": (["spacy-model-en_core_web_sm"], ["mem0ai==2.2.1", "psycopg[binary,pool]"]),
    # Its search by date fails on later versions of dateparser.
    "hindsight": ([], ["hindsight-api-slim==1.2.0", "dateparser==1.4.2"]),
}
_CALLERS = 4
Row = tuple[object, ...]


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-peers DATA=...", description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="see docs/benchmarks.md")
    parser.add_argument("--conversations", type=int, help="only the first of each set")
    systems = ["Backstory", *_PEERS]
    parser.add_argument("--only", nargs="+", choices=systems, default=systems)
    arguments = parser.parse_args()
    pythons = {name: _install(name) for name in _PEERS if name in arguments.only}
    for name, conversations in read_sets(arguments.data).items():
        first = conversations[: arguments.conversations]
        rows = [uvloop.run(_backstory(first))] if "Backstory" in arguments.only else []
        rows += [_peer(peer, python, first) for peer, python in pythons.items()]
        header = "System", "R@10", "In context", "p50, ms", "p95, ms", "Contexts a second"
        print_table(f"Peers on {name}", (*header, "Stored a second", "MiB"), rows)


def _install(name: str) -> Path:
    from_conda, from_pypi = _PEERS[name]
    python = conda.install(cache_dir() / "peers" / name, ["python 3.11.*", *from_conda]) / "python"
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python]
    subprocess.run([*install, *from_pypi, "onnxruntime", "tokenizers<1"], check=True)
    return python


async def _backstory(conversations: list[Conversation]) -> Row:
    progress("Backstory")
    tally, seconds = Tally(), 0.0
    with Stack(summary_wait_seconds=0) as stack, closing(Gateway(stack.http_url)) as gateway:
        for number, conversation in enumerate(conversations):
            history = History(gateway, str(number), conversation)
            async for question in history.questions():
                await history.search(question, tally)
                await history.ask(question, tally)
            seconds += history.store_seconds
        rate = await _rate(history, conversations[-1])
        pids = (pid for name in ("memory", "gateway") for pid in stack.service_pids(name))
        mib = sum(psutil.Process(pid).memory_info().rss for pid in pids) / 2**20
    return _row("Backstory", tally, conversations, seconds, mib, rate)


async def _rate(history: History, conversation: Conversation) -> float:
    """Its questions again, from several callers at once."""
    questions, started = iter(conversation.questions), time.perf_counter()

    async def caller() -> None:
        for question in questions:
            await history.context(question)

    await asyncio.gather(*(caller() for _ in range(_CALLERS)))
    return len(conversation.questions) / (time.perf_counter() - started)


def _peer(name: str, python: Path, conversations: list[Conversation]) -> Row:
    progress(name)
    steps = [_steps(conversation) for conversation in conversations]
    settings = RetrievalSettings.load()
    model = settings.embedding_model
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        job = {
            "folder": folder,
            "database_url": postgres.new_database(),
            "weights": hf_hub_download(model, "onnx/model_quantized.onnx"),
            "tokenizer": hf_hub_download(model, "tokenizer.json"),
            "threads": settings.embedding_threads,
            "conversations": steps,
            "callers": _CALLERS,
        }
        asked, answered = Path(folder, "job.json"), Path(folder, "results.json")
        asked.write_text(json.dumps(job))
        adapter = Path(__file__).with_name("adapters") / f"run_{name}.py"
        subprocess.run([python, adapter, asked, answered], check=True, stdout=sys.stderr)
        results = json.loads(answered.read_text())

    tally = Tally()
    for conversation, of_one, result in zip(
        conversations, steps, results["conversations"], strict=True
    ):
        items = [item for step in of_one for item in step["items"]]
        for (_, question), (found, seconds) in zip(
            conversation.in_order(), result["answers"], strict=True
        ):
            hits = [items[number] for number in found]
            tally.ranked.append(recall_at_10(question, [hit["id"] for hit in hits]))
            tally.shown.append(in_context(question, conversation, _packed(hits)))
            tally.seconds.append(seconds)
    seconds = sum(result["store_seconds"] for result in results["conversations"])
    return _row(name, tally, conversations, seconds, results["peak_mib"], results["rate"])


def _steps(conversation: Conversation) -> list[Json]:
    """Each question, and the items to store before it.

    Long messages are cut as Backstory cuts them, or none would fit the budget.
    """
    numbers = count()
    return [
        {
            "question": question.question,
            "asked_at": question.asked_at and question.asked_at.isoformat(),
            "items": [
                {
                    "number": next(numbers),
                    "id": message.id,
                    "role": message.role,
                    "created_at": message.created_at.isoformat(),
                    "text": f"{message.name or message.role}: {message.content[start:finish]}",
                }
                for message in conversation.messages[said]
                for start, finish in split_passages(message.content)
            ],
        }
        for said, question in conversation.in_order()
    ]


def _packed(hits: list[Json]) -> str:
    """The whole budget goes to the hits: a peer pays for no date, question or template."""
    room, kept = BUDGET, []
    for hit in hits:
        if (tokens := count_tokens(hit["text"])) <= room:
            kept.append(hit["text"])
            room -= tokens
    return "\n".join(kept)


def _row(
    name: str, tally: Tally, stored: list[Conversation], seconds: float, mib: float, rate: float
) -> Row:
    storing = sum(len(conversation.messages) for conversation in stored) / seconds
    times = (percentile_ms(tally.seconds, percent) for percent in (50, 95))
    return (
        name,
        fmean(tally.ranked),
        fmean(tally.shown),
        *times,
        round(rate),
        round(storing),
        round(mib),
    )


if __name__ == "__main__":
    main()
