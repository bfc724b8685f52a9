"""What the checkers can find."""

import math
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from benchmarks.chaos.record import Read


class Kind(StrEnum):
    LOST = "Messages lost"
    DOUBLED = "Messages doubled"
    REORDERED = "Batches reordered or split"
    TURN_LOST = "Questions or answers lost"
    TURN_DOUBLED = "Questions or answers doubled"
    MISPLACED = "Answers under another question, or turns in another thread"
    STALE_READ = "Reads that missed an acknowledged write, unmarked"
    RETURNED = "Deleted, replaced, forgotten or erased messages that came back"
    UNDONE = "Messages later than a snapshot, stored or read after it was put back"
    FOREIGN_TEXT = "Texts of another user, read or stored"
    NOT_RECOVERED = "Faults with no recovery"
    UNEXPECTED_ERROR = "Errors that a retry can't cure"


class Excuse(StrEnum):
    """Cases that no promise rules out. They are counted, and don't fail the run."""

    DEGRADED = "Removed or undone messages in a read that was marked degraded"
    LAST_MOMENTS = "Answers that lost their last two seconds to a killed gateway"
    BARE_REPEAT = (
        "Questions stored again, as a whole answer was lost and no header marked the retry"
    )
    OTHER_BRANCH = "Questions stored again, as the branch was switched between two tries"
    AFTER_ERASE = "Turns that arrived after an erase, unmarked as a retry, and were stored"
    HISTORY_AFTER_ERASE = "Earlier turns that such a turn brought in its history"


class Violation(NamedTuple):
    kind: Kind
    detail: str
    excuse: Excuse | None = None


def check_unread(
    kind: Kind, gone_at: Mapping[str, float], reads: Iterable[Read]
) -> Iterator[Violation]:
    """No read may show a text that was gone before the read was sent."""
    for read in reads:
        for text in set(read.texts):
            if (late := read.sent_at - gone_at.get(text, math.inf)) > 0:
                excuse = Excuse.DEGRADED if read.degraded else None
                yield Violation(kind, f"{text!r} was read {late:.1f} s later", excuse)
