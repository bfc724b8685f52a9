"""Keeps an export that holds several people's chats from becoming one person's memory."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from backstory.errors import InvalidArgument
from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped
from backstory.importers.files import Source
from backstory.importers.formats import read_entries

_LISTED = 20


@dataclass
class People:
    chosen: list[str] = field(default_factory=list)
    """Their ids in the other product. With none, the files must be one person's."""
    _messages: Counter[str] = field(default_factory=Counter)

    def survey(self, sources: Iterable[Source], dates: DateReader) -> None:
        """Reads ahead, so that the refusal comes before anything is stored."""
        with suppress(InvalidArgument):  # the import itself reports what is wrong with a file
            for source in sources:
                for item in read_entries(source.records(), dates):
                    if item.source_user:
                        self._messages[item.source_user] += isinstance(item, Entry)
                    elif item.source_user is None and isinstance(item, Entry):
                        break
        if unknown := [name for name in self.chosen if name not in self._messages]:
            if self._messages:
                raise self._refusal(f"there is no user {unknown[0]!r}")
        else:
            self._check()

    def admits(self, item: Entry | Skipped) -> bool:
        if self.chosen:
            return item.source_user is None or item.source_user in self.chosen
        if item.source_user:  # a pipe can't be read ahead
            self._messages.setdefault(item.source_user, 1)
            self._check()
        return True

    def _check(self) -> None:
        if len(self._messages) > 1 and not self.chosen:
            raise self._refusal(f"these are the chats of {len(self._messages):,} people")

    def _refusal(self, problem: str) -> InvalidArgument:
        listed = self._messages.most_common(_LISTED)
        return InvalidArgument(
            "SOURCE_USER_NEEDED",
            f"{problem}; import one person at a time, with --source-user ID --user NAME. "
            "The ids, with how many messages each has: "
            + ", ".join(f"{name[:80]!r} {count:,}" for name, count in listed),
        )
