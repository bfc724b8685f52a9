"""Compares the record of chat turns with every branch that the store holds afterwards."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

from benchmarks.chaos.record import KILL_A_GATEWAY, MESSAGE, Act, Client, Fate, Record, Turn, User
from benchmarks.chaos.violations import Excuse, Kind, Violation, check_unread
from benchmarks.client import Json


class Node(NamedTuple):
    """A stored message. A deleted one has no text."""

    id: str
    parent_id: str
    thread: str
    text: str
    interrupted: bool = False
    # It is on the active branch, or was kept in recall beside it.
    recalled: bool = True

    @classmethod
    def of(cls, exported: Json) -> Self:
        message = exported["message"]
        return cls(
            message["id"],
            message.get("parent_id", ""),
            exported["thread_id"],
            message.get("content", ""),
            message.get("interrupted", False),
            exported.get("kept", False) or not exported.get("abandoned"),
        )


def check_turns(record: Record, store: Mapping[User, Sequence[Node]]) -> list[Violation]:
    users = sorted({turn.user for turn in record.turns} | store.keys())
    return [found for user in users for found in _Checker(record, user, store.get(user, ())).run()]


class _Checker:
    """For one user."""

    def __init__(self, record: Record, user: User, nodes: Sequence[Node]) -> None:
        self._record, self._user = record, user
        self._turns = [turn for turn in record.turns if turn.user == user]
        self._reads = [read for read in record.turn_reads if read.user == user]
        self._actions = [action for action in record.actions if action.user == user]
        erases = (a for a in self._actions if a.act is Act.ERASE)
        self._erase = next(
            (a for a in erases if record.fate(a.sent_at, a.acknowledged_at) is Fate.STANDS), None
        )
        self._by_id = {node.id: node for node in nodes}
        self._by_mark: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            if node.text:
                self._by_mark[mark[0] if (mark := MESSAGE.match(node.text)) else ""].append(node)

    def run(self) -> Iterator[Violation]:
        own = {mark for turn in self._turns for mark in (turn.mark, turn.answer_mark)}
        for mark in {*self._by_mark, *(text for read in self._reads for text in read.texts)} - own:
            yield Violation(Kind.FOREIGN_TEXT, f"{self._user.tag} was given {mark!r}")
        for turn in self._turns:
            yield from self._check_places(turn)
            yield from self._check_copies(turn)
            yield from self._check_presence(turn)
            yield from self._check_withdrawn(turn)
            yield from self._check_erased(turn)
            yield from self._check_undone(turn)
            yield from self._check_reads(turn)

    def _check_places(self, turn: Turn) -> Iterator[Violation]:
        answers = self._by_mark[turn.answer_mark]
        for node in (*self._by_mark[turn.mark], *answers):
            if node.thread != turn.thread:
                yield Violation(Kind.MISPLACED, f"{node.text!r} is in {node.thread!r}")
        for answer in answers:
            above = parent.text if (parent := self._by_id.get(answer.parent_id)) else None
            if above != turn.question and not (above == "" and self._may_be_deleted(turn.mark)):
                yield Violation(Kind.MISPLACED, f"{answer.text!r} follows {above!r}")

    def _check_copies(self, turn: Turn) -> Iterator[Violation]:
        # What was saved of an answer may lie beside the whole of it, but no text is stored twice.
        for text, count in Counter(node.text for node in self._by_mark[turn.answer_mark]).items():
            if count > 1:
                yield self._violation(Kind.TURN_DOUBLED, turn, f"{text!r} is stored {count} times")
        copies = self._by_mark[turn.mark]
        for number, (earlier, later) in enumerate(pairwise(copies), 2):
            excuse = self._why_again(turn, earlier, later) if number <= len(turn.tries) else None
            yield self._violation(Kind.TURN_DOUBLED, turn, "it is stored again", excuse)

    def _why_again(self, turn: Turn, earlier: Node, later: Node) -> Excuse | None:
        is_answered = any(
            answer.parent_id == earlier.id and not answer.interrupted
            for answer in self._by_mark[turn.answer_mark]
        )
        if turn.client is Client.BARE and is_answered:
            return Excuse.BARE_REPEAT
        is_switched = any(
            action.act is Act.SWITCH
            and action.sent_at < turn.ended_at
            and (action.acknowledged_at or math.inf) > turn.sent_at
            for action in self._actions
        )
        if is_switched and earlier not in self._ancestors(later):
            return Excuse.OTHER_BRANCH
        return None

    def _check_presence(self, turn: Turn) -> Iterator[Violation]:
        """What the client was given is stored: a whole answer, or as much as came of one."""
        if self._fate(turn) is not Fate.STANDS or self._may_be_deleted(turn.answer_mark):
            return
        questions, answers = self._by_mark[turn.mark], self._by_mark[turn.answer_mark]
        if turn.heard_at and not (questions or self._may_be_deleted(turn.mark)):
            yield self._violation(Kind.TURN_LOST, turn, "the question is not stored")
        if turn.answer:
            stored = self._by_id.get(turn.answer.id)
            if not stored or stored.text != turn.answer.text or stored.interrupted:
                yield self._violation(Kind.TURN_LOST, turn, f"its answer is stored as {stored}")
            elif not (stored.recalled or any(a.act is Act.SWITCH for a in self._actions)):
                yield self._violation(Kind.TURN_LOST, turn, "its answer has left recall")
        is_killed = any(
            fault.fault == KILL_A_GATEWAY and turn.sent_at < fault.began_at < turn.ended_at
            for fault in self._record.recoveries
        )

        def is_stored(seen: str) -> bool:
            return not seen or any(answer.text.startswith(seen) for answer in answers)

        for one in turn.tries:
            if not is_stored(one.seen):
                excuse = Excuse.LAST_MOMENTS if is_killed and is_stored(one.seen_earlier) else None
                yield self._violation(Kind.TURN_LOST, turn, f"{one.seen!r} is not stored", excuse)

    def _check_withdrawn(self, turn: Turn) -> Iterator[Violation]:
        # An erase takes the hashes of what was withdrawn. `_check_erased` counts such a turn.
        if self._by_mark[turn.mark] and self._why_after_erase(turn):
            return
        for action in self._actions:
            if self._record.fate(action.sent_at, action.acknowledged_at) is not Fate.STANDS:
                continue
            for mark in {turn.mark, turn.answer_mark}.intersection(action.marks):
                gone_at = {mark: action.acknowledged_at or math.inf}
                yield from check_unread(Kind.RETURNED, gone_at, self._reads)
                # What is forgotten stays in the transcript.
                if action.act is not Act.FORGET and self._by_mark[mark]:
                    yield self._violation(Kind.RETURNED, turn, f"{mark!r} outlived {action.act}")

    def _check_erased(self, turn: Turn) -> Iterator[Violation]:
        if not (erase := self._erase):
            return
        marks, excuse = (turn.mark, turn.answer_mark), self._why_after_erase(turn)
        if any(self._by_mark[mark] for mark in marks):
            yield self._violation(Kind.RETURNED, turn, "it outlived an erase", excuse)
        elif not excuse:
            gone_at = dict.fromkeys(marks, erase.acknowledged_at or math.inf)
            yield from check_unread(Kind.RETURNED, gone_at, self._reads)

    def _why_after_erase(self, turn: Turn) -> Excuse | None:
        if self._may_arrive_after_erase(turn):
            return Excuse.AFTER_ERASE
        is_resent = any(map(self._may_arrive_after_erase, self._resending(turn)))
        return Excuse.HISTORY_AFTER_ERASE if is_resent else None

    def _may_arrive_after_erase(self, turn: Turn) -> bool:
        """As a new turn, for all that the server can tell. An SDK marks its retries."""
        if not self._erase:
            return False
        erased_at, is_sdk = self._erase.sent_at, turn.client in (Client.SDK, Client.RESENDER)
        unmarked = turn.tries[0] if is_sdk else turn.tries[-1]
        later = (one.sent_at for one in turn.tries if one.sent_at > unmarked.sent_at)
        arrivals = [turn.ended_at, *later, *(at for at in turn.heard_at if at > unmarked.sent_at)]
        return min(arrivals) > erased_at

    def _resending(self, turn: Turn) -> Iterator[Turn]:
        """The later turns that carry this one in their history."""
        if turn.client is Client.RESENDER:
            yield from (
                t for t in self._turns if t.thread == turn.thread and t.number > turn.number
            )

    def _check_undone(self, turn: Turn) -> Iterator[Violation]:
        if self._fate(turn) is not Fate.UNDONE:
            return
        undone_at = self._record.undone_at(turn.sent_at, turn.ended_at)
        if all(self._fate(later) is Fate.UNDONE for later in self._resending(turn)):
            marks = (turn.mark, turn.answer_mark)
            yield from check_unread(Kind.UNDONE, dict.fromkeys(marks, undone_at), self._reads)
            if any(self._by_mark[mark] for mark in marks):
                yield self._violation(Kind.UNDONE, turn, "it is stored")

    def _check_reads(self, turn: Turn) -> Iterator[Violation]:
        for read in self._reads:
            if read.wanted != turn.mark or read.degraded or read.wanted in read.texts:
                continue
            is_erased = any(
                a.act is Act.ERASE and a.sent_at < read.answered_at for a in self._actions
            )
            fate = self._record.fate(turn.sent_at, turn.ended_at, read.answered_at)
            if fate is Fate.STANDS and not is_erased:
                yield Violation(Kind.STALE_READ, f"{read.wanted!r} is not in {read.texts}")

    def _fate(self, turn: Turn) -> Fate:
        return self._record.fate(turn.sent_at, turn.ended_at)

    def _may_be_deleted(self, mark: str) -> bool:
        return any(
            (action.act is Act.ERASE or (mark in action.marks and action.act is not Act.FORGET))
            and self._record.fate(action.sent_at, action.acknowledged_at) is not Fate.UNDONE
            for action in self._actions
        )

    def _ancestors(self, node: Node) -> Iterator[Node]:
        while parent := self._by_id.get(node.parent_id):
            yield (node := parent)

    def _violation(
        self, kind: Kind, turn: Turn, problem: str, excuse: Excuse | None = None
    ) -> Violation:
        """With all that is needed to see what happened."""
        statuses = [one.status for one in turn.tries]
        faults = [
            fault.fault
            for fault in self._record.recoveries
            if fault.began_at < turn.ended_at and turn.sent_at < fault.ended_at
        ]
        detail = f"{turn.mark}, from {turn.client}: {problem}; tries {statuses}, during {faults}"
        return Violation(kind, detail, excuse)
