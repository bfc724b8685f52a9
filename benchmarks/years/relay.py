"""Lets any model be the reader: its requests are written to a folder, and answered there."""

import hashlib
import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.client import Json
from benchmarks.scoring import count_tokens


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
