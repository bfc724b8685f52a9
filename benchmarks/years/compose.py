"""A person's year: their cases, set among ordinary threads that a seeded generator composes."""

import random
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from benchmarks.client import Json
from benchmarks.years.cases import Person

START = datetime(2025, 1, 1, tzinfo=UTC)
END = START + timedelta(days=365)
_ORDINARY_THREADS = 110
Exchange = tuple[str, str]


def compose_year(person: Person) -> list[list[Json]]:
    """Threads of dated messages, oldest first."""
    writer = _Writer(person)
    between = writer.random.uniform
    days = [(between(1, 364), writer.thread()) for _ in range(_ORDINARY_THREADS)]
    days += [(between(1, 330), writer.thread(case.said.text)) for case in person.passing]
    days += [(between(1, 364), writer.thread(case.text)) for case in person.harmless]
    for change in person.changes:
        first = between(1, 220)
        days.append((first, writer.thread(change.earlier.text)))
        days.append((between(first + 14, 345), writer.thread(change.later.text)))
    days.append((0.4, [writer.answered(person.introduction)]))
    return [_dated(day, thread) for day, thread in sorted(days)]


class _Writer:
    def __init__(self, person: Person) -> None:
        self._person = person
        self.random = random.Random(person.name)

    def thread(self, case: str = "") -> list[Exchange]:
        exchanges = [self._ordinary() for _ in range(self.random.randint(1, 2))]
        if self.random.random() < 0.5:
            exchanges.append(self.answered(self._one_of(self._person.follow_ups)))
        if case:
            exchanges.insert(self.random.randint(0, 1), self.answered(case))
        return exchanges

    def answered(self, text: str) -> Exchange:
        return text, self._one_of(self._person.replies)

    def _ordinary(self) -> Exchange:
        request, answer = map(self._filled, self.random.choice(self._person.exchanges))
        if self.random.random() < 0.7:
            request = f"{self._one_of(self._person.asides)} {request}"
        advice = map(self._filled, self.random.sample(self._person.advice, 2))
        return request, f"{answer}\n\n{' '.join(advice)}"

    def _one_of(self, templates: Sequence[str]) -> str:
        return self._filled(self.random.choice(templates))

    def _filled(self, template: str) -> str:
        return re.sub(r"\{(.*?)\}", lambda slot: self.random.choice(slot[1].split("|")), template)


def _dated(day: float, exchanges: list[Exchange]) -> list[Json]:
    began = START + timedelta(minutes=round(day * 24 * 60))
    texts = (text for exchange in exchanges for text in exchange)
    return [
        {
            "role": ("user", "assistant")[number % 2],
            "content": text,
            "created_at": (began + timedelta(minutes=number)).isoformat(),
        }
        for number, text in enumerate(texts)
    ]
