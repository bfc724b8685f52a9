"""A model whose answer names its question, so that a misplaced answer can be told."""

import itertools
import re
import time
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.chaos.record import MESSAGE
from benchmarks.client import Json

# The question ends the prompt. Recalled ones come before it.
_QUESTION = re.compile(r"([xy]\d+) q(\d+)[a-z ]+\?$")
# An answer takes a second or so, so that faults fall inside it. A few outlast a lease's renewals.
_PIECE_SECONDS, _PIECES = 0.3, (2, 3, 2, 4, 2, 3, 2, 12)


class Model:
    def __init__(self) -> None:
        self.is_broken = False
        # By a question's mark: when it was asked, each time.
        self.heard_at: dict[str, list[float]] = defaultdict(list)
        # By an answer's opening: the marks in its prompt.
        self.prompts: dict[str, list[str]] = {}
        self._numbers = itertools.count()

    def answer(self, request: Json) -> Iterator[str]:
        texts = [message["content"] for message in request["messages"]]
        if not (asked := _QUESTION.search(texts[-1])):
            yield "A summary."
            return
        # Like a real model's, no two answers are the same.
        tag, key, number = asked[1], asked[2], next(self._numbers)
        opening = f"{tag} a{key} is answer {number}:"
        self.heard_at[f"{tag} q{key}"].append(time.monotonic())
        self.prompts[opening] = MESSAGE.findall("\n".join(texts))
        for piece in [opening, *[" and so on"] * _PIECES[number % len(_PIECES)]]:
            if self.is_broken:
                raise ConnectionAbortedError
            yield piece
            time.sleep(_PIECE_SECONDS)

    def prompt_of(self, answer: str) -> list[str]:
        return self.prompts["".join(answer.partition(":")[:2])]
