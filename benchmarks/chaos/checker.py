"""Compares the record of appends and reads with what the store holds afterwards."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set

from benchmarks.chaos.record import Fate, Read, Record, Removal, Stored, User, Write
from benchmarks.chaos.violations import Kind, Violation, check_unread


def check(record: Record, store: Mapping[User, Sequence[Stored]]) -> list[Violation]:
    writes: dict[User, list[Write]] = defaultdict(list)
    reads: dict[User, list[Read]] = defaultdict(list)
    for write in record.writes:
        writes[write.user].append(write)
    for read in record.reads:
        reads[read.user].append(read)

    found = [Violation(Kind.UNEXPECTED_ERROR, error) for error in record.unexpected_errors]
    found += [
        Violation(Kind.NOT_RECOVERED, r.fault) for r in record.recoveries if r.seconds is None
    ]
    for user in sorted({*writes, *reads, *store}):
        thread = store.get(user, ())
        places = {message.text: place for place, message in enumerate(thread)}
        own = {text for write in writes[user] for text in write.texts}
        answers = [[message.text for message in thread], *(read.texts for read in reads[user])]
        found += [
            Violation(Kind.FOREIGN_TEXT, f"{user.tag} was given {text!r}")
            for texts in answers
            for text in texts
            if text not in own
        ]
        removals = [removal for removal in record.removals if removal.user == user]
        removed = {
            removal.text
            for removal in removals
            if record.fate(removal.sent_at, removal.acknowledged_at) is not Fate.UNDONE
        }
        found += _check_presence(record, writes[user], thread, removed)
        found += _check_removals(record, removals, reads[user], places)
        found += _check_undone(record, writes[user], reads[user], places)
        found += _check_order(writes[user], places)
        found += _check_reads(record, writes[user], reads[user], places)
    return found


def _check_presence(
    record: Record, writes: Sequence[Write], thread: Sequence[Stored], removed: Set[str]
) -> Iterator[Violation]:
    copies, held = Counter(message.text for message in thread), set(thread)
    yield from (Violation(Kind.DOUBLED, text) for text, count in copies.items() if count > 1)
    for write in writes:
        if record.fate(write.sent_at, write.acknowledged_at) is Fate.STANDS:
            promised = zip(write.ids, write.texts, strict=True)
            lost = [text for id, text in promised if Stored(id, text) not in held]
        else:
            # Such a batch may be there or not, but never in part.
            lost = [text for text in write.texts if not copies[text]]
            lost = lost if len(lost) < len(write.texts) else []
        yield from (Violation(Kind.LOST, text) for text in lost if text not in removed)


def _check_removals(
    record: Record, removals: Sequence[Removal], reads: Sequence[Read], places: Mapping[str, int]
) -> Iterator[Violation]:
    gone_at = {
        removal.text: removal.acknowledged_at or math.inf
        for removal in removals
        if record.fate(removal.sent_at, removal.acknowledged_at) is Fate.STANDS
    }
    yield from (
        Violation(Kind.RETURNED, f"{text!r} is stored") for text in gone_at if text in places
    )
    yield from check_unread(Kind.RETURNED, gone_at, reads)


def _check_undone(
    record: Record, writes: Sequence[Write], reads: Sequence[Read], places: Mapping[str, int]
) -> Iterator[Violation]:
    gone_at = {
        text: record.undone_at(write.sent_at, write.acknowledged_at)
        for write in writes
        if record.fate(write.sent_at, write.acknowledged_at) is Fate.UNDONE
        for text in write.texts
    }
    yield from (Violation(Kind.UNDONE, f"{text!r} is stored") for text in gone_at if text in places)
    yield from check_unread(Kind.UNDONE, gone_at, reads)


def _check_order(writes: Sequence[Write], places: Mapping[str, int]) -> Iterator[Violation]:
    """A batch stays whole and in order, after all that was acknowledged before it was sent."""
    whole = [write for write in writes if all(text in places for text in write.texts)]
    last_sent = -math.inf
    for write in sorted(whole, key=lambda write: places[write.texts[0]]):
        found = [places[text] for text in write.texts]
        if found != list(range(found[0], found[0] + len(found))):
            yield Violation(Kind.REORDERED, f"the batch of {write.texts[0]!r} lies at {found}")
        if write.acknowledged_at is not None and write.acknowledged_at < last_sent:
            yield Violation(Kind.REORDERED, f"{write.texts[0]!r} follows a later write")
        last_sent = max(last_sent, write.sent_at)


def _check_reads(
    record: Record, writes: Sequence[Write], reads: Sequence[Read], places: Mapping[str, int]
) -> Iterator[Violation]:
    written = {text: write for write in writes for text in write.texts}
    for read in reads:
        if read.degraded or read.wanted in read.texts:
            continue
        write = written[read.wanted]
        if record.fate(write.sent_at, write.acknowledged_at, read.answered_at) is not Fate.STANDS:
            continue
        shown = (written[text] for text in read.texts if text in written)
        if not (read.is_window and any(_may_follow(one, write, places) for one in shown)):
            yield Violation(Kind.STALE_READ, f"{read.wanted!r} is not in {read.texts}")


def _may_follow(one: Write, other: Write, places: Mapping[str, int]) -> bool:
    """By their places, or by their times if one of them is no longer stored."""
    if one.texts[-1] in places and other.texts[-1] in places:
        return places[one.texts[-1]] > places[other.texts[-1]]
    return one is not other and (one.acknowledged_at or math.inf) > other.sent_at
