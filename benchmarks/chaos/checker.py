"""Compares the clients' record with what the store holds afterwards."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import StrEnum
from typing import NamedTuple

from benchmarks.chaos.record import Read, Record, Removal, Stored, User, Write


class Kind(StrEnum):
    LOST = "Messages lost"
    DOUBLED = "Messages doubled"
    REORDERED = "Batches reordered or split"
    STALE_READ = "Reads that missed an acknowledged write, unmarked"
    RETURNED = "Deleted or replaced messages, stored or read unmarked"
    FOREIGN_TEXT = "Texts of another user, read or stored"
    NOT_RECOVERED = "Faults with no recovery"
    UNEXPECTED_ERROR = "Errors that a retry can't cure"


class Violation(NamedTuple):
    kind: Kind
    detail: str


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
        found += _check_presence(writes[user], thread, {removal.text for removal in removals})
        found += _check_removals(removals, reads[user], places)
        found += _check_order(writes[user], places)
        found += [
            Violation(Kind.STALE_READ, f"{read.wanted!r} is not in {read.texts}")
            for read in reads[user]
            if not (read.degraded or _is_current(read, places))
        ]
    return found


def _check_presence(
    writes: Sequence[Write], thread: Sequence[Stored], removed: Set[str]
) -> Iterator[Violation]:
    copies, held = Counter(message.text for message in thread), set(thread)
    yield from (Violation(Kind.DOUBLED, text) for text, count in copies.items() if count > 1)
    for write in writes:
        if write.acknowledged_at is not None:
            promised = zip(write.ids, write.texts, strict=True)
            lost = [text for id, text in promised if Stored(id, text) not in held]
        else:
            # An unanswered batch may be there or not, but never in part.
            lost = [text for text in write.texts if not copies[text]]
            lost = lost if len(lost) < len(write.texts) else []
        yield from (Violation(Kind.LOST, text) for text in lost if text not in removed)


def _check_removals(
    removals: Sequence[Removal], reads: Sequence[Read], places: Mapping[str, int]
) -> Iterator[Violation]:
    gone_at = {r.text: r.acknowledged_at for r in removals if r.acknowledged_at is not None}
    yield from (
        Violation(Kind.RETURNED, f"{text!r} is stored") for text in gone_at if text in places
    )
    for read in reads:
        for text in () if read.degraded else read.texts:
            if read.sent_at > gone_at.get(text, math.inf):
                yield Violation(Kind.RETURNED, f"{text!r} was read")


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


def _is_current(read: Read, places: Mapping[str, int]) -> bool:
    if read.wanted in read.texts:
        return True
    place = places.get(read.wanted, math.inf)
    return read.is_window and any(places.get(text, -1) > place for text in read.texts)
