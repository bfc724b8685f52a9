"""Summaries that the model writes ahead of the chat turn that will need them.

They are a cache, so they cost a turn no write. One is used only for the very text that it read.
"""

import asyncio
from dataclasses import dataclass

from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.storage.owners import Owner
from backstory_memory.summaries.author import Author
from backstory_memory.summaries.fold import Fold

_MAX_DRAFTS, _MAX_WRITING = 1000, 4


@dataclass(frozen=True, slots=True)
class _Draft:
    covered: int
    digest: int
    text: asyncio.Task[str]


class Drafts:
    def __init__(self, author: Author) -> None:
        self._author = author
        self._drafts: dict[tuple[Owner, int], _Draft] = {}
        self._writing: set[asyncio.Task[str]] = set()

    def wants(self, owner: Owner, thread_no: int) -> bool:
        has_room = len(self._writing) < _MAX_WRITING
        return has_room and self._author.is_usable and (owner, thread_no) not in self._drafts

    def start(self, fold: Fold, max_tokens: int, tokenizer: Tokenizer) -> None:
        if not fold.is_last or not self.wants(fold.owner, fold.thread_no):
            return
        if len(self._drafts) >= _MAX_DRAFTS:
            self._drafts.pop(next(iter(self._drafts))).text.cancel()
        text = asyncio.create_task(self._author.write(fold, max_tokens, tokenizer))
        self._writing.add(text)
        text.add_done_callback(self._writing.discard)
        covered = len(fold.sources)
        self._drafts[fold.owner, fold.thread_no] = _Draft(covered, _digest(fold, covered), text)

    async def take(
        self, fold: Fold, max_tokens: int, tokenizer: Tokenizer, wait_seconds: float
    ) -> tuple[str, int]:
        """The model's summary and how many of the sources it covers, or nothing and 0."""
        key = fold.owner, fold.thread_no
        if (stale := self._drafts.get(key)) and stale.digest != _digest(fold, stale.covered):
            self._drafts.pop(key).text.cancel()
        self.start(fold, max_tokens, tokenizer)
        if (draft := self._drafts.pop(key, None)) is None:
            return "", 0
        try:
            text = await asyncio.wait_for(draft.text, wait_seconds)
        except TimeoutError:
            self._author.record("late")
            return "", 0
        return text, draft.covered if text else 0


def _digest(fold: Fold, covered: int) -> int:
    return hash((fold.earlier.through_depth, fold.earlier.content, fold.sources[:covered]))
