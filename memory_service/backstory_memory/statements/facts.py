"""Facts and quotations as the API gives them."""

from collections.abc import Iterable, Sequence

from backstory.v1.facts_pb2 import Fact, FactSource, Quote
from backstory_memory.storage.statements import Run, Slot, Statement, histories


def source_of(said: Statement) -> FactSource:
    source = FactSource(message_id=said.message_id, origin=said.origin, agent=said.said_in)
    source.thread_id = said.thread_id
    source.stated_at.FromDatetime(said.stated_at)
    return source


def sources_of(statements: Iterable[Statement]) -> list[FactSource]:
    """A message that says it twice is one source."""
    distinct = {(one.message_id, one.stated_at, one.origin): one for one in statements}
    return [source_of(one) for one in distinct.values()]


def quote_of(said: Statement) -> Quote:
    return Quote(
        text=said.shown or said.value,
        source=source_of(said),
        meaning="" if said.key else said.value,
    )


def fact_of(run: Run, *, pinned: bool) -> Fact:
    """The latest statement gives the spelling."""
    last = run.statements[-1]
    fact = Fact(
        type=last.type,
        key=last.key,
        value=last.value,
        agent=last.slot.agent,
        pinned=pinned and not run.ended_by,
        sources=sources_of(run.statements),
        access_count=min(sum(one.access_count for one in run.statements), 2**31 - 1),
    )
    fact.valid_from.FromDatetime(run.statements[0].stated_at)
    if run.ended_by:
        fact.valid_until.FromDatetime(run.ended_by.stated_at)
    return fact


def listed_facts(statements: Sequence[Statement]) -> dict[Slot, list[tuple[Run, bool]]]:
    """In the order of their slots: each value of each fact, and whether its key is pinned."""
    listed = {one.slot for one in statements if one.is_fact}
    pinned = {one.slot for one in statements if one.pinned and not one.is_hidden}
    return {
        slot: [(run, slot in pinned) for run in history]
        for slot, history in sorted(histories(statements).items())
        if slot in listed
    }


def with_corrected(slots: Iterable[Slot], statements: Sequence[Statement]) -> list[Slot]:
    """Where a key holds its value, a correction ends one key as it puts the next. Latest first."""
    edits = [one for one in statements if one.origin == "api"]
    found = list(dict.fromkeys(slots))
    for slot in found:
        puts = {(one.kind, one.stated_at) for one in edits if one.slot == slot and not one.denies}
        ended = (one.slot for one in edits if one.denies and (one.kind, one.stated_at) in puts)
        found += [one for one in dict.fromkeys(ended) if one not in found]
    return found
