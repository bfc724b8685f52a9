"""The checker of chat turns, on a sound history and on that history with one fault planted."""

from dataclasses import dataclass

import pytest

from benchmarks.chaos.record import (
    KILL_A_GATEWAY,
    Act,
    Action,
    Client,
    PutBack,
    Read,
    Record,
    Recovery,
    Stored,
    Try,
    Turn,
    User,
)
from benchmarks.chaos.turn_checker import Node, check_turns
from benchmarks.chaos.violations import Excuse, Kind

ANN = User("x", 0)


@dataclass
class History:
    record: Record
    nodes: dict[str, Node]

    @property
    def last(self) -> Turn:
        return self.record.turns[-1]

    def change(self, node_id: str, **fields) -> None:
        self.nodes[node_id] = self.nodes[node_id]._replace(**fields)

    def copy(self, node_id: str, parent_id: str) -> None:
        self.nodes["copy"] = self.nodes[node_id]._replace(id="copy", parent_id=parent_id)

    def drop(self, *ids: str) -> None:
        self.nodes = {key: node for key, node in self.nodes.items() if key not in ids}

    def act(self, act: Act, at: float, *marks: str) -> None:
        self.record.actions.append(Action(ANN, act, list(marks), at, at + 0.1))

    def read(self, at: float, *marks: str, wanted: str = "", degraded: bool = False) -> None:
        self.record.turn_reads.append(Read(ANN, wanted, list(marks), degraded, False, at, at))

    def found(self) -> set[Kind | Excuse]:
        found = check_turns(self.record, {ANN: list(self.nodes.values())})
        return {one.excuse or one.kind for one in found}


@pytest.fixture
def history() -> History:
    """Two turns of two tries each: one from 0 to 4, and one from 10 to 14."""
    history, parent = History(Record(), {}), ""
    for number, at in enumerate((0, 10)):
        question = Node(f"q{number}", parent, "t", f"x0 q{number} well?")
        answer = Node(parent := f"a{number}", question.id, "t", f"x0 a{number} is the answer")
        history.nodes |= {question.id: question, answer.id: answer}
        tries, given = [Try(at, 503), Try(at + 2, 200)], Stored(answer.id, answer.text)
        turn = Turn(ANN, "t", Client.SDK, number, question.text, tries, [at + 3], at + 4, given)
        history.record.turns.append(turn)
    history.read(15, "x0 q1", "x0 a0", wanted="x0 q1")
    return history


def test_a_sound_history_passes(history):
    assert history.found() == set()


@pytest.mark.parametrize(
    ("node_id", "change", "kinds"),
    [
        ("a0", {"parent_id": "q1"}, {Kind.MISPLACED}),
        ("a1", {"parent_id": "a0"}, {Kind.MISPLACED}),
        ("q1", {"thread": "another"}, {Kind.MISPLACED}),
        ("a1", {"text": "x0 a1 is"}, {Kind.TURN_LOST}),
        ("a1", {"interrupted": True}, {Kind.TURN_LOST}),
        ("a1", {"recalled": False}, {Kind.TURN_LOST}),
        ("q1", {"text": ""}, {Kind.TURN_LOST, Kind.MISPLACED}),
        ("a1", {"text": "y0 a1 is the answer"}, {Kind.TURN_LOST, Kind.FOREIGN_TEXT}),
    ],
)
def test_a_message_that_is_not_as_it_was_given(history, node_id, change, kinds):
    history.change(node_id, **change)
    assert history.found() == kinds


@pytest.mark.parametrize("ids", [("a1",), ("q1", "a1")])
def test_a_lost_turn(history, ids):
    history.drop(*ids)
    assert history.found() == {Kind.TURN_LOST}


@pytest.mark.parametrize(
    ("client", "copied", "switched_at", "found"),
    [
        (Client.SDK, ("q1", "a1"), None, Kind.TURN_DOUBLED),
        (Client.SDK, ("a1", "q1"), None, Kind.TURN_DOUBLED),
        (Client.KEYED, ("q1", "a1"), None, Kind.TURN_DOUBLED),
        (Client.BARE, ("q1", "a1"), None, Excuse.BARE_REPEAT),
        (Client.SDK, ("q1", "a0"), 11, Excuse.OTHER_BRANCH),
        (Client.SDK, ("q1", "a0"), 5, Kind.TURN_DOUBLED),
        (Client.SDK, ("q1", "a1"), 11, Kind.TURN_DOUBLED),
    ],
)
def test_a_doubled_turn(history, client, copied, switched_at, found):
    history.last.client = client
    history.copy(*copied)
    if switched_at:
        history.act(Act.SWITCH, switched_at)
    assert history.found() == {found}


def test_a_plain_clients_unanswered_question_may_not_be_doubled(history):
    history.last.client = Client.BARE
    history.copy("q1", "q1")
    history.change("a1", parent_id="copy")
    assert history.found() == {Kind.TURN_DOUBLED}


@pytest.mark.parametrize(
    ("stored", "fault", "found"),
    [
        ("x0 a1 is the answer", "crash Postgres", set()),
        ("x0 a1 is", "crash Postgres", {Kind.TURN_LOST}),
        ("x0 a1 is", KILL_A_GATEWAY, {Excuse.LAST_MOMENTS}),
        ("x0 a1", KILL_A_GATEWAY, {Kind.TURN_LOST}),
    ],
)
def test_what_was_seen_of_a_broken_stream(history, stored, fault, found):
    history.last.answer = None
    history.last.tries[-1] = Try(12, 200, seen="x0 a1 is the", seen_earlier="x0 a1 is")
    history.record.recoveries.append(Recovery(fault, 1, 13.5, 14.5))
    history.change("a1", text=stored, interrupted=True)
    assert history.found() == found


@pytest.mark.parametrize(
    ("act", "is_stored", "read", "found"),
    [
        (Act.FORGET, True, (19, False), set()),
        (Act.FORGET, True, (21, False), {Kind.RETURNED}),
        (Act.FORGET, True, (21, True), {Excuse.DEGRADED}),
        (Act.DELETE, False, (19, False), set()),
        (Act.DELETE, False, (21, False), {Kind.RETURNED}),
        (Act.DELETE, True, (19, False), {Kind.RETURNED}),
        (Act.DELETE_THREAD, True, (19, False), {Kind.RETURNED}),
    ],
)
def test_a_withdrawn_question_stays_away(history, act, is_stored, read, found):
    history.act(act, 20, "x0 q0")
    history.read(read[0], "x0 q0", degraded=read[1])
    if not is_stored:
        history.change("q0", text="")
    assert history.found() == found


@pytest.mark.parametrize(
    ("erased_at", "client", "found"),
    [
        pytest.param(20, Client.BARE, Kind.RETURNED, id="after the turn"),
        pytest.param(13.5, Client.BARE, Kind.RETURNED, id="during its answer"),
        pytest.param(12.5, Client.SDK, Kind.RETURNED, id="while an SDK's retry is under way"),
        pytest.param(11, Client.BARE, Excuse.AFTER_ERASE, id="before an unmarked retry"),
        pytest.param(10.1, Client.SDK, Excuse.AFTER_ERASE, id="while a first try is under way"),
    ],
)
def test_a_turn_that_outlives_an_erase(history, erased_at, client, found):
    history.record.turn_reads.clear()
    history.last.client = client
    history.act(Act.ERASE, erased_at)
    history.drop("q0", "a0")
    assert history.found() == {found}
    history.drop("q1", "a1")
    assert history.found() == set()
    history.read(30, "x0 q0")
    assert history.found() == {Kind.RETURNED}


@pytest.mark.parametrize(
    ("first_heard", "found"),
    [([10.5], {Kind.RETURNED}), ([], {Excuse.AFTER_ERASE, Excuse.HISTORY_AFTER_ERASE})],
)
def test_a_history_that_is_resent_after_an_erase(history, first_heard, found):
    for turn in history.record.turns:
        turn.client = Client.RESENDER
    history.last.heard_at[:0] = first_heard
    history.act(Act.ERASE, 11)
    assert history.found() == found


def test_a_put_back_leaves_the_snapshots_turns_and_no_cache_serves_later_ones(history):
    history.record.put_backs.append(PutBack(5, 6, 16, 17))
    assert history.found() == {Kind.UNDONE}
    history.drop("q1", "a1")
    assert history.found() == set()
    history.read(18, "x0 q1")
    assert history.found() == {Kind.UNDONE}
    history.drop("a0")
    assert history.found() == {Kind.UNDONE, Kind.TURN_LOST}


def test_a_read_that_misses_an_answered_question(history):
    history.read(16, "x0 q0", wanted="x0 q1")
    assert history.found() == {Kind.STALE_READ}
