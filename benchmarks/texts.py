"""Distinct messages and questions, made of the sentences of the data sets."""

import random
from itertools import count

from backstory_memory.text.passages import sentence_ranges
from benchmarks.client import Json
from benchmarks.recall import Sets

# About 40 tokens.
_CHARACTERS = 150


class Texts:
    def __init__(self, sets: Sets, seed: int = 1) -> None:
        conversations = [conversation for of_set in sets.values() for conversation in of_set]
        said = [message for conversation in conversations for message in conversation.messages]
        parts = (
            m.content[a:b].strip()
            for m in said
            if m.role == "user"
            for a, b in sentence_ranges(m.content)
        )
        self._sentences = sorted({part for part in parts if 20 <= len(part) <= 100})
        self._random = random.Random(seed)
        self._numbers = count()
        self._questions = [q.question for c in conversations for q in c.questions]
        self._longest = max(conversations, key=lambda c: sum(len(m.content) for m in c.messages))

    def question(self) -> str:
        return self._random.choice(self._questions)

    def sentence_run(self) -> str:
        text = ""
        while len(text) < _CHARACTERS - 30:
            text += self._random.choice(self._sentences) + " "
        return f"{text}({next(self._numbers)})"

    def messages(self, number: int) -> list[Json]:
        roles = ("user", "assistant")
        return [{"role": roles[n % 2], "content": self.sentence_run()} for n in range(number)]

    def page(self, characters: int) -> str:
        """Distinct lines, as a tool might return them."""
        lines = (self.sentence_run() for _ in range(characters // (_CHARACTERS - 30) + 1))
        return "\n".join(lines)[:characters]

    def long_messages(self, number: int) -> list[Json]:
        """As long as those of the wordiest conversation, turn for turn."""
        sizes = [len(message.content) for message in self._longest.messages]
        messages = self.messages(number)
        for at, message in enumerate(messages):
            while len(message["content"]) < sizes[at % len(sizes)]:
                message["content"] += " " + self.sentence_run()
        return messages
