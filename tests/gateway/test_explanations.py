"""What the model was given for an answer can be seen later, less what has gone since."""

import pytest

import backstory
from backstory.errors import NotFound
from tests.gateway.talk import chat, stored
from tests.memory.person import Person

QUESTION = "What is my locker word, and which port does the shop use?"
PADDING = "The harbour walk passes the old market, which sells fresh figs on most days. " * 6


@pytest.fixture
def person(memory, user):
    return Person(memory, user)


def explain(gateway, user, turn) -> dict:
    return gateway.call("ExplainAnswer", user_id=user, message_id=turn["finish"]["message_id"])


def test_an_answer_is_explained_as_its_turn_was_and_no_text_is_kept(gateway, user, person):
    person.append(f"{PADDING}Ünïcode 🌞 aside, my locker word is heron.")
    person.append("I'm allergic to eggs", thread_id="lunch")
    person.call("PutFact", type="project", key="port", value="8081", pinned=True)
    turn = chat(gateway, user, QUESTION, explain=True)
    explained = person.call("ExplainAnswer", message_id=turn["finish"]["message_id"])
    then, now = turn["report"], explained["report"]

    assert "heron" in str(then["recalled"]) and then["facts"] and then["profile"]
    for report in (then, now):
        report["omissions"] = sorted(omission["reason"] for omission in report["omissions"])
        for fact in report["facts"]:
            del fact["access_count"]
    assert now == then
    assert (explained["path"], explained["gone"]) == (turn["path"], 0)
    kept = bytes.fromhex(
        person.sql("SELECT encode(record, 'hex') FROM answer_contexts WHERE {mine}")
    )
    assert kept and not any(word in kept for word in (b"heron", b"eggs", b"port", b"8081"))


def test_what_was_deleted_or_forgotten_stays_gone(gateway, user, person):
    (deleted,) = person.append("My gym locker word is otter", thread_id="gym")
    person.append("My pool locker word is heron. The locker is by the stairs.", thread_id="pool")
    person.append("I'm allergic to eggs", thread_id="lunch")
    person.call("PutFact", type="project", key="port", value="8081", pinned=True)
    turn = chat(gateway, user, QUESTION)
    secrets = ("otter", "heron", "eggs", "8081")
    assert all(word in str(explain(gateway, user, turn)) for word in secrets)

    person.call("DeleteMessage", message_id=deleted)
    person.call("Forget", text="My pool locker word is heron")
    person.call("EditProfile", key="allergy:eggs", remove=True)
    person.call("DeleteFact", type="project", key="port")
    explained = explain(gateway, user, turn)
    assert not any(word in str(explained) for word in secrets)
    assert [hit["text"] for hit in explained["report"]["recalled"]] == [
        "[forgotten] The locker is by the stairs."
    ]
    assert explained["gone"] >= 3 and explained["report"]["usage"] == turn["report"]["usage"]


def test_what_has_changed_since_is_shown_as_the_model_saw_it(gateway, user, person):
    person.append("I live in Leeds")
    person.call("PutFact", type="project", key="port", value="8081", pinned=True)
    turn = chat(gateway, user, QUESTION)
    person.append("I moved to Porto")
    person.call("PutFact", type="project", key="port", value="9090", pinned=True)
    report = explain(gateway, user, turn)["report"]
    assert [line["value"] for line in report["profile"]] == ["Leeds"]
    (fact,) = report["facts"]
    assert fact["value"] == "8081" and fact["valid_until"]


def test_the_summary_is_shown_until_it_is_folded_again(gateway, user):
    def talk_until_folded():
        turns = (chat(gateway, user, f"{n}: {PADDING}", agent="folding") for n in range(12))
        return next(turn for turn in turns if turn["compressed_this_turn"])

    turn = talk_until_folded()
    assert explain(gateway, user, turn)["report"]["summary"] == turn["report"]["summary"] != ""
    talk_until_folded()
    assert explain(gateway, user, turn)["report"]["summary"] == ""


@pytest.mark.parametrize(
    "removal", ["DeleteMessage", "DeleteThread", "ApplyRetention", "EraseUser"]
)
def test_the_record_goes_with_its_answer(gateway, user, person, removal):
    turn = chat(gateway, user, "Hello")
    records = "SELECT count(*) FROM answer_contexts WHERE {mine}"
    assert person.sql(records) == "1"
    person.sql("UPDATE messages SET created_at = '2001-01-01' WHERE {mine}")
    fields = {
        "DeleteMessage": {"message_id": turn["finish"]["message_id"]},
        "DeleteThread": {"thread_id": "t"},
        "ApplyRetention": {"max_age_days": 30},
    }
    person.call(removal, **fields.get(removal, {}))
    assert person.sql(records) == "0"
    with pytest.raises(NotFound, match="no message"):
        explain(gateway, user, turn)


def test_only_its_own_user_can_ask_and_only_an_answer_has_a_report(gateway, user):
    chat(gateway, user, "Hello")
    question, answer = (message["id"] for message in stored(gateway, user))
    with backstory.Client(gateway.http_url) as client:
        assert client.explain_answer(user, answer).report.usage.total > 0
        assert not client.explain_answer(user, question).HasField("report")
        for who, message_id in ((user + "-other", answer), (user, "no id")):
            with pytest.raises(NotFound):
                client.explain_answer(who, message_id)
