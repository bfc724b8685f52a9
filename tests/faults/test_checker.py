"""The chaos run's checker, on a sound history and on that history with one fault planted."""

from dataclasses import dataclass

import pytest

from benchmarks.chaos.checker import check
from benchmarks.chaos.record import PutBack, Read, Record, Recovery, Removal, Stored, User, Write
from benchmarks.chaos.violations import Kind

ANN, NAMESAKE = User("x", 0), User("y", 0)


@dataclass
class History:
    record: Record
    store: dict[User, list[Stored]]

    def write(self, user: User, keys: str, sent_at: float, acknowledged_at: float) -> None:
        texts = [f"{user.tag} {key}" for key in keys.split()]
        ids = [f"id of {text}" for text in texts]
        self.record.writes.append(Write(user, texts, sent_at, acknowledged_at, ids))
        self.store.setdefault(user, []).extend(map(Stored, ids, texts))

    def arrange(self, *places: int) -> None:
        self.store[ANN] = [self.store[ANN][place] for place in places]

    def kinds(self) -> set[Kind]:
        return {found.kind for found in check(self.record, self.store) if not found.excuse}


@pytest.fixture
def history() -> History:
    """The first two of Ann's batches overlap in time, and the third comes after both."""
    history = History(Record(recoveries=[Recovery("crash Postgres", 1.5)]), {})
    history.write(ANN, "a0 a1", 0, 2)
    history.write(ANN, "b2 b3", 1, 3)
    history.write(ANN, "a4", 4, 5)
    history.write(NAMESAKE, "a0", 0, 1)
    history.record.reads.append(Read(ANN, "x0 a1", ["x0 a0", "x0 a1"]))
    return history


def test_a_sound_history_passes(history):
    assert history.kinds() == set()


@pytest.mark.parametrize(
    ("places", "kinds"),
    [
        pytest.param((2, 3, 0, 1, 4), set(), id="concurrent batches in either order"),
        pytest.param((0, 1, 2, 3), {Kind.LOST}, id="a lost batch"),
        pytest.param((0, 1, 2, 4), {Kind.LOST}, id="half a batch"),
        pytest.param((0, 1, 2, 3, 4, 4), {Kind.DOUBLED}, id="a retry stored again"),
        pytest.param((1, 0, 2, 3, 4), {Kind.REORDERED}, id="a batch turned round"),
        pytest.param((0, 2, 1, 3, 4), {Kind.REORDERED}, id="batches interleaved"),
        pytest.param((0, 1, 4, 2, 3), {Kind.REORDERED}, id="a later write first"),
    ],
)
def test_what_the_store_holds(history, places, kinds):
    history.arrange(*places)
    assert history.kinds() == kinds


def test_a_message_under_another_id_than_was_acknowledged_is_lost(history):
    history.store[ANN][4] = Stored("another id", "x0 a4")
    assert history.kinds() == {Kind.LOST}


def test_a_user_who_vanished_is_lost(history):
    del history.store[NAMESAKE]
    assert history.kinds() == {Kind.LOST}


@pytest.mark.parametrize(("kept", "kinds"), [(0, set()), (1, {Kind.LOST}), (2, set())])
def test_an_unanswered_batch_is_stored_whole_or_not_at_all(history, kept, kinds):
    texts = ["x0 c5", "x0 c6"]
    history.record.writes.append(Write(ANN, texts, 6))
    history.store[ANN] += [Stored(text, text) for text in texts[:kept]]
    assert history.kinds() == kinds


@pytest.mark.parametrize(
    ("read", "kinds"),
    [
        (Read(ANN, "x0 b3", ["x0 a4"]), {Kind.STALE_READ}),
        (Read(ANN, "x0 b3", []), {Kind.STALE_READ}),
        (Read(ANN, "x0 b3", [], degraded=True), set()),
        (Read(ANN, "x0 b3", ["x0 a4"], is_window=True), set()),
        (Read(ANN, "x0 b3", ["x0 a1", "x0 b2"], is_window=True), {Kind.STALE_READ}),
        (Read(ANN, "x0 a0", ["x0 a0", "y0 a0"]), {Kind.FOREIGN_TEXT}),
        (Read(ANN, "x0 a0", ["y0 a0"], degraded=True), {Kind.FOREIGN_TEXT}),
    ],
)
def test_what_a_read_returns(history, read, kinds):
    history.record.reads.append(read)
    assert history.kinds() == kinds


@pytest.mark.parametrize(
    ("acknowledged_at", "is_stored", "read", "kinds"),
    [
        (7, False, {"sent_at": 6}, set()),
        (7, False, {"sent_at": 8}, {Kind.RETURNED}),
        (7, False, {"sent_at": 8, "degraded": True}, set()),
        (7, True, {"sent_at": 6}, {Kind.RETURNED}),
        (None, True, {"sent_at": 8}, set()),
        (None, False, {"sent_at": 8}, set()),
    ],
)
def test_a_removed_message_stays_away(history, acknowledged_at, is_stored, read, kinds):
    history.record.removals.append(Removal(ANN, "x0 a4", False, acknowledged_at))
    history.record.reads.append(Read(ANN, "x0 b3", ["x0 b3", "x0 a4"], **read))
    history.arrange(*range(5 if is_stored else 4))
    assert history.kinds() == kinds


# Ann's last batch is sent at 4 and acknowledged at 5.
@pytest.mark.parametrize(
    ("put_back", "is_stored", "read_at", "kinds"),
    [
        pytest.param(PutBack(3.2, 3.5, 6, 7), False, 5.5, set(), id="undone"),
        pytest.param(PutBack(3.2, 3.5, 6, 7), True, 5.5, {Kind.UNDONE}, id="it stayed"),
        pytest.param(PutBack(3.2, 3.5, 6, 7), False, 8, {Kind.UNDONE}, id="a cache served it"),
        pytest.param(PutBack(5.2, 5.5, 6, 7), False, 5.5, {Kind.LOST}, id="the snapshot had it"),
        pytest.param(PutBack(3.2, 3.5, 3.6, 3.9), False, 5.5, {Kind.LOST}, id="it came after"),
        pytest.param(PutBack(4.2, 4.5, 6, 7), False, 5.5, set(), id="under way, and not in it"),
        pytest.param(PutBack(4.2, 4.5, 6, 7), True, 8, set(), id="under way, and in it"),
    ],
)
def test_a_put_back_leaves_the_snapshots_state(history, put_back, is_stored, read_at, kinds):
    history.record.put_backs.append(put_back)
    history.record.reads.append(Read(ANN, "x0 b3", ["x0 b3", "x0 a4"], sent_at=read_at))
    history.arrange(*range(5 if is_stored else 4))
    assert history.kinds() == kinds


@pytest.mark.parametrize(("kept", "kinds"), [(5, set()), (4, {Kind.LOST})])
def test_a_put_back_undoes_a_later_delete(history, kept, kinds):
    history.record.put_backs.append(PutBack(6, 7, 10, 11))
    history.record.removals.append(Removal(ANN, "x0 a4", False, acknowledged_at=9, sent_at=8))
    history.arrange(*range(kept))
    assert history.kinds() == kinds


def test_text_stored_under_the_wrong_user(history):
    history.store[ANN] += history.store[NAMESAKE]
    assert history.kinds() == {Kind.FOREIGN_TEXT}


def test_a_fault_with_no_recovery(history):
    history.record.recoveries.append(Recovery("cut connections to Postgres", None))
    assert history.kinds() == {Kind.NOT_RECOVERED}


def test_an_internal_error(history):
    history.record.unexpected_errors.append("Search: INTERNAL")
    assert history.kinds() == {Kind.UNEXPECTED_ERROR}
