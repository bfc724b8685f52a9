"""The standing profile: what is true of the user now, in the lines that every context shows."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC

from google.protobuf.json_format import MessageToDict

from backstory.v1.facts_pb2 import Fact, ProfileLine
from backstory.v1.search_pb2 import SearchFilter
from backstory_memory.statements import rules
from backstory_memory.statements.profile_rules import KINDS
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import Owner, OwnerState
from backstory_memory.storage.profile import Source, read_sources
from backstory_memory.storage.statements import Said, Slot, plain, runs

_CACHED_SOURCES = 100_000
_SOURCES_REPORTED = 3
# These change, so the model is told how old the word on them is.
DATED = ("home", "job", "employer", "partner", "manager", "children")
_LABELS = {"allergy": "allergic to", "avoids": "doesn't eat or drink", "instruction": "asks of you"}
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


@dataclass(frozen=True, slots=True)
class Line:
    slot: Slot
    # Every statement of the current value, oldest first.
    sources: Sequence[Source]
    shown: ProfileLine


class Profile:
    """One owner's, for all agents."""

    def __init__(self, sources: Sequence[Source] = ()) -> None:
        self.size = len(sources) + 1
        by_key: defaultdict[tuple[str, str], list[Source]] = defaultdict(list)
        for source in sorted(filter(_counts, sources), key=_when):
            by_key[source.statement.slot.agent, source.statement.slot.key].append(source)
        lines = {key: _current(said) for key, said in by_key.items()}
        self._last_word = {key: said[-1].statement.stated_at for key, said in by_key.items()}
        self._values = {key: plain(line.shown.value) for key, line in lines.items() if line}
        # New lines join the end of their kind, so that the text changes as little as it can.
        self._lines = sorted(
            filter(None, lines.values()),
            key=lambda line: (KINDS.index(kind_of(line.slot.key)), _when(line.sources[0])),
        )

    def lines(self, agent: str, wanted: SearchFilter) -> list[ProfileLine]:
        """A filter can hide a line, but never brings back one that has been replaced."""
        found: dict[str, ProfileLine] = {}
        for line in self._lines:
            if line.slot.agent not in ("", agent):
                continue
            if not wanted.ByteSize():
                shown = line.shown
            elif sources := [source for source in line.sources if _passes(source, wanted)]:
                shown = _show(sources, line.shown.pinned)
            else:
                continue
            # An instruction on two topics has a key for each.
            found.setdefault(shown.text, shown)
        return list(found.values())

    def find(self, agent: str, key: str) -> list[Line]:
        """The line with this key, then those under other keys that say the same."""
        visible = [line for line in self._lines if line.slot.agent in ("", agent)]
        named = [line for line in visible if line.slot.key == key][:1]
        texts = [line.shown.text for line in named]
        return named + [x for x in visible if x.shown.text in texts and x.slot.key != key]

    def places_of(self, shown: Iterable[ProfileLine]) -> list[tuple[int, int]]:
        """Where each line was first stated, for `read_lines_at`."""
        lines = {(line.slot.agent, line.slot.key): line for line in self._lines}
        return [lines[line.agent, line.key].sources[0].place for line in shown]

    def outdates(self, fact: Fact) -> bool:
        """Whether the user has said otherwise, perhaps in a message that wasn't read for facts."""
        key, last = (fact.agent, fact.key), fact.sources[-1]
        if key not in self._last_word or self._values.get(key) == plain(fact.value):
            return False
        # The profile has read all that the rules have, and by today's rules.
        return last.origin == "rule" or self._last_word[key] > last.stated_at.ToDatetime(UTC)


class Profiles:
    """A cache, which the owner's state keeps honest at no cost while nothing changes."""

    def __init__(self, database: Database, default_tokens: int) -> None:
        self.default_tokens = default_tokens
        self._database = database
        self._cache: OrderedDict[Owner, tuple[OwnerState, Profile]] = OrderedDict()
        self._cached_sources = 0

    def cached(self, owner: Owner, state: OwnerState) -> Profile | None:
        if not state.facts_version:
            self.forget(owner)
            return Profile()
        held, profile = self._cache.get(owner, (OwnerState(), None))
        if held.epoch != state.epoch or held.facts_version < state.facts_version:
            return None
        self._cache.move_to_end(owner)
        return profile

    async def load(self, owner: Owner, state: OwnerState) -> Profile:
        async with self._database.transaction(owner) as connection:
            profile = await read_profile(connection, owner)
        self.forget(owner)
        self._cache[owner] = state, profile
        self._cached_sources += profile.size
        while self._cached_sources > _CACHED_SOURCES:
            self.forget(next(iter(self._cache)))
        return profile

    def forget(self, owner: Owner) -> None:
        if held := self._cache.pop(owner, None):
            self._cached_sources -= held[1].size


async def read_profile(connection: Connection, owner: Owner) -> Profile:
    return Profile(await read_sources(connection, owner, KINDS))


async def read_lines_at(
    connection: Connection, owner: Owner, places: Sequence[tuple[int, int]]
) -> list[ProfileLine]:
    """The lines that these places state, replaced or not, unless they are deleted or forgotten."""
    sources = {one.place: one for one in await read_sources(connection, owner, KINDS)}
    found = [sources[place] for place in places if place in sources]
    return [_show([source], source.statement.pinned) for source in found]


def kind_of(key: str) -> str:
    return key.partition(":")[0]


def _counts(source: Source) -> bool:
    """A model's facts count only under the keys whose values are checked for their kind."""
    kind = kind_of(source.statement.claim.key)
    return kind in KINDS and (source.statement.origin != "model" or kind in rules.KINDS)


def _when(source: Source) -> tuple[object, ...]:
    said = source.statement
    return said.stated_at, said.message_seq is None, said.message_seq or 0, said.claim.start


def _current(sources: Sequence[Source]) -> Line | None:
    said = [source.statement for source in sources]
    history = runs(
        Said(number, s.claim.value, s.claim.denies, s.stated_at, s.claim.unsure)
        for number, s in enumerate(said)
    )
    if not history or history[-1].valid_until:
        return None
    current = [sources[number] for number in history[-1].numbers]
    return Line(current[-1].statement.slot, current, _show(current, any(s.pinned for s in said)))


def _show(sources: Sequence[Source], pinned: bool) -> ProfileLine:
    """Saying a thing again leaves its text as it is. Only a put respells it."""
    first = sources[0].statement
    puts = [source.statement for source in sources if source.statement.origin == "api"]
    kind, value = kind_of(first.claim.key), (puts[-1] if puts else first).claim.value
    text = f"{_LABELS.get(kind, kind.replace('_', ' '))}: {' '.join(value.split())}"
    if kind in DATED:
        text += f" (as of {_MONTHS[first.stated_at.month - 1]} {first.stated_at.year})"
    line = ProfileLine(
        key=first.claim.key, value=value, text=text, agent=first.slot.agent, pinned=pinned
    )
    distinct = {(s.message_id, s.statement.stated_at): s.statement.origin for s in sources}
    for (message_id, stated_at), origin in list(distinct.items())[-_SOURCES_REPORTED:]:
        line.sources.add(message_id=message_id, origin=origin).stated_at.FromDatetime(stated_at)
    return line


def _passes(source: Source, wanted: SearchFilter) -> bool:
    """What was put directly is in no conversation, and at most under an agent."""
    if not source.message_id:
        return not (wanted.agents and source.agent) or source.agent in wanted.agents
    stated_at = source.statement.stated_at
    return (
        (not wanted.agents or source.agent in wanted.agents)
        and (not wanted.thread_ids or source.thread_id in wanted.thread_ids)
        and source.thread_id not in wanted.except_thread_ids
        and (not wanted.roles or "user" in wanted.roles)
        and not (wanted.HasField("since") and stated_at < wanted.since.ToDatetime(UTC))
        and not (wanted.HasField("until") and stated_at >= wanted.until.ToDatetime(UTC))
        and all(
            # As in JSON, where `true` is not 1.
            key in source.metadata
            and source.metadata[key] == value
            and isinstance(source.metadata[key], bool) == isinstance(value, bool)
            for key, value in MessageToDict(wanted.metadata).items()
        )
    )
