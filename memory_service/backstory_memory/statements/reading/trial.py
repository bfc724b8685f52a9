"""A few messages that a model must read rightly before it is given anybody's own."""

from datetime import UTC, datetime

from backstory_memory.statements.reading.findings import Batch, Source
from backstory_memory.storage.statements import Statement

_DAY = datetime(2024, 5, 6, tzinfo=UTC)
_KNOWN = {"home": "Ghent", "job": "florist", "diet": "vegan"}
_MESSAGES = (
    "finally got the last box unpacked, Malmo is home now. whats a quick dinner",
    "my cousin started as a pilot last week, what gift would suit him",
    "can i have grapefruit? the pharmacist warned me because of my tacrolimus",
    "lol imagine if i lived on nothing but steak",
    "How many ounces are in a pound?",
)


def trial_batch() -> Batch:
    earlier = _DAY.replace(year=2023)
    known = [Statement(key=key, value=value, stated_at=earlier) for key, value in _KNOWN.items()]
    sources = [
        Source(Statement(stated_at=_DAY, message_seq=seq), text, text)
        for seq, text in enumerate(_MESSAGES, 1)
    ]
    return Batch(sources, known)


def has_passed(batch: Batch) -> bool:
    """It must find the move and the medicine, write requests, and change nothing else."""
    changed = {one.key for one in batch.found if one.key in _KNOWN}
    return (
        changed == {"home"}
        and any(one.denies for one in batch.found)
        and any(s.message_seq == 3 and s.chance("safety") and s.requests for s in batch.found)
        and not any((one.message_seq or 0) > 3 for one in batch.found)
    )
