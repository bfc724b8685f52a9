"""The whole process of `backstory hook`, against an empty start of the same Python.

python -m benchmarks.hook
"""

import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from backstory import Client
from tests.client.sessions import ClaudeCode
from tests.harness import BACKSTORY, Stack, environment, eventually

_ROUNDS = 20
_PARTS = ("orders", "invoices", "sessions", "images", "logs", "carts", "reviews", "coupons")
_STORES = ("Postgres", "Redis", "S3", "SQLite", "Kafka")


def main() -> None:
    with Stack() as stack, tempfile.TemporaryDirectory() as name, socket.socket() as silent:
        folder = Path(name)
        variables = environment() | {"XDG_STATE_HOME": name}

        def seconds(command: list[str], typed: str = "", expected: str = "") -> float:
            start = time.perf_counter()
            ended = subprocess.run(
                command, env=variables, input=typed, capture_output=True, text=True, check=True
            )
            assert expected in ended.stdout, ended.stderr
            return time.perf_counter() - start

        def hook(url: str = stack.http_url) -> list[str]:
            return [str(BACKSTORY), "hook", "--user", "ada", "--url", url]

        said = [
            f"In sprint {n} we moved the {_PARTS[n % 8]} to {_STORES[n % 5]}." for n in range(200)
        ]
        with Client(stack.address) as client:
            client.append(
                "ada", "past", [{"role": "user", "content": s} for s in said], agent="shop"
            )
            client.search("ada", "orders")
        times: dict[str, list[float]] = {"An empty Python start": [], "A prompt": []}
        for n in range(_ROUNDS):
            prompt = f"Where do we keep the {_PARTS[n % 8]} since sprint {n}?"
            event = ClaudeCode(folder, folder / "shop").event("UserPromptSubmit", prompt=prompt)
            times["An empty Python start"].append(seconds([sys.executable, "-c", "pass"]))
            times["A prompt"].append(seconds(hook(), event, "we moved"))

        session = ClaudeCode(folder, folder / "shop")
        for label, megabytes in (("A stop, small transcript", 0), ("A stop, 50 MB before", 50)):
            for _ in range(megabytes):
                session.write(type="progress", data="x" * 10**6)
            seconds(hook(), session.event("Stop"))
            eventually(lambda: not any(folder.glob("backstory/hook/outbox/*/*")))
            for n in range(5):
                session.say("assistant", f"Step {n} is done.")
                times.setdefault(label, []).append(seconds(hook(), session.event("Stop")))

        silent.bind(("127.0.0.1", 0))
        down = hook(f"http://127.0.0.1:{silent.getsockname()[1]}")
        events = session.event("Stop"), session.event("UserPromptSubmit", prompt="Go on")
        times["Server down, the slower event"] = [max(seconds(down, one) for one in events)]
        silent.listen()
        times["Server silent, the slower event"] = [max(seconds(down, one) for one in events)]

    empty = statistics.median(times["An empty Python start"])
    for label, median in zip(times, map(statistics.median, times.values()), strict=True):
        print(f"| {label} | {median * 1000:,.0f} ms | {median / empty:.1f} |")


if __name__ == "__main__":
    main()
