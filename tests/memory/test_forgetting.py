"""Forgetting hides a statement, its repeats and its echoes, and nothing else."""

import json

import pytest

from backstory.errors import InvalidArgument, NotFound
from tests.memory.person import Person, said, text_of

HOME = "I live in Leeds. My son is Kit."
QUESTIONS = "Where do I live?", "Leeds", "Who is my son?", "What did we talk about last time?", ""


def answer(text, day=None):
    return said(text, day, role="assistant")


def everything_shown(person, threads=("march", "june", "new")):
    """Contexts on both paths, in each thread and outside them; search; the profile; facts."""
    person.warm()
    shown = [person.call("GetProfile"), person.facts()]
    for cached in (True, False):
        retrieval = {"index_cache": cached}
        for question in QUESTIONS:
            shown.append(person.search(question or "son", retrieval=retrieval))
            for thread_id in threads:
                context = person.context(
                    question, thread_id=thread_id, recall={"retrieval": retrieval}
                )
                shown += [context["messages"][:-1], context["report"]]
    return json.dumps(shown)


def hidden(reply):
    return [one["text"] for one in reply["hidden"]]


@pytest.mark.parametrize("extract_facts", [True, False])
@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("DeleteFact", {"type": "fact", "key": "home"}),
        ("EditProfile", {"key": "home", "remove": True}),
        ("Forget", {"text": "I live in Leeds"}),
    ],
)
def test_the_home_is_forgotten_and_the_son_is_not(person, method, fields, extract_facts):
    for thread_id, day in (("march", "2024-03-01"), ("june", "2024-06-01")):
        turns = said(HOME, day), answer("Leeds is lovely! How old is Kit?", day)
        person.append(*turns, thread_id=thread_id, extract_facts=extract_facts)
    person.await_jobs()
    person.warm()

    reply = person.call(method, **fields)
    assert hidden(reply.get("forgotten", reply)) == ["I live in Leeds.", "Leeds is lovely!"] * 2
    person.call("BackfillFacts")
    person.await_jobs()
    assert "Leeds" not in everything_shown(person)
    assert person.search("Who is my son?")[0] == "My son is Kit."
    assert "Kit" in str(person.call("GetProfile"))
    assert person.said("march")[0] == HOME

    person.tell("I live in Leeds.", thread_id="later")
    assert person.facts()["home"] == "Leeds"
    assert "user: I live in Leeds." in text_of(person.context("Where do I live?", thread_id="june"))


def test_a_statement_that_no_fact_covers(person, replica):
    person.append(
        "I've been struggling with debt. Can you plan three dinners?",
        "I'm sorry that you are struggling. Try lentil soup for the first of the dinners.",
        "What is technical debt?",
        "Technical debt is the cost of the shortcuts that you took.",
    )
    person.append(
        "My debt is a real struggle, and I like cycling.",
        "Cycling is cheap.",
        "Should I buy a boat?",
        "Given your debt, no. Boats need a mooring.",
        thread_id="later",
    )
    elsewhere = Person(replica, person.user_id)
    elsewhere.warm()
    expected = ["I've been struggling with debt.", "I'm sorry that you are struggling."]
    text = "I've been struggling with debt"
    assert hidden(person.call("Forget", text=text, dry_run=True)) == expected
    reply = person.call("Forget", text=text)
    assert hidden(reply) == expected
    assert hidden(person.call("Forget", text=text)) == []
    meant = ["My debt is a real struggle, and", "Given your debt, no."]
    chosen = [one for one in reply["candidates"] if one["text"] in meant]
    assert hidden(person.call("Forget", chosen=chosen)) == meant
    found = elsewhere.search("struggling with debt", limit=20)
    assert "struggl" not in str(found)
    stays = {"Can you plan three dinners?", "I like cycling.", "What is technical debt?"}
    assert stays <= set(found)


def test_what_only_shares_a_word_stays(person):
    stays = [
        "My sister lives in Leeds.",
        "I grew up in Leeds.",
        "Any good cafés near me in Leeds?",
        "Who founded Leeds United?",
        "I spilled tea on the laptop.",
        "My locker code is egret.",
    ]
    goes = [
        "I live in Leeds.",
        "I like tea.",
        "My locker code is heron.",
    ]
    person.tell(*stays, *goes)
    replies = [
        person.call("DeleteFact", type="fact", key="home")["forgotten"],
        person.call("DeleteFact", type="preference", key="likes:tea")["forgotten"],
        person.call("Forget", text="My locker code is heron"),
    ]
    assert [text for reply in replies for text in hidden(reply)] == goes
    assert person.facts() == {"hometown": "Leeds"}


def test_the_other_clause_of_a_sentence_stays(person):
    person.tell("I live in Leeds and I'm allergic to peanuts.")
    person.call("DeleteFact", type="fact", key="home")
    copy = Person(person.server, f"{person.user_id}-copy")
    copy.restore(person.export())
    for one in (person, copy):
        assert one.search("allergies") == ["I'm allergic to peanuts."]
        assert list(one.facts()) == ["allergy:peanuts"]
        assert [line["value"] for line in one.call("GetProfile")["lines"]] == ["peanuts"]
        assert "Leeds" not in everything_shown(one, ["main"])


@pytest.mark.parametrize(
    ("sentence", "forgotten"),
    [
        ("I'm diabetic and I'm allergic to eggs.", "I'm diabetic"),
        ("I'm allergic to eggs and live in Leeds.", "I live in Leeds"),
    ],
)
def test_an_allergy_outlasts_the_rest_of_its_sentence(person, sentence, forgotten):
    person.append(sentence)
    assert len(hidden(person.call("Forget", text=forgotten))) == 1
    copy = Person(person.server, f"{person.user_id}-copy")
    copy.restore(person.export())
    for one in (person, copy):
        assert [line["value"] for line in one.call("GetProfile")["lines"]] == ["eggs"]
        assert forgotten.split()[-1] not in everything_shown(one, ["main"])


def test_forgetting_an_old_value_leaves_the_current_one(person):
    person.tell(said("I live in Leeds.", "2020-01-01"), said("I moved to Porto.", "2024-01-01"))
    assert person.call("Forget", text="I live in Leeds")["facts"] == []
    history = person.call("GetFactHistory", type="fact", key="home")["facts"]
    assert [fact["value"] for fact in history] == ["Porto"]


def test_a_fact_that_was_put_goes_and_notes_are_pointed_out(person):
    person.call("PutFact", type="fact", key="home", value="Leeds")
    person.note("Lives in Leeds")
    reply = person.call("Forget", text="I live in Leeds")
    assert ([fact["key"] for fact in reply["facts"]], reply["still_in_notes"]) == (
        ["home"],
        ["default"],
    )
    assert person.facts() == {}


def test_a_message_or_part_of_it_is_named_by_its_id(person):
    first, _, second = person.append(
        "I crashed the van. It is sunny.", "Is the van insured?", "I owe Tom 50."
    )
    reply = person.call("Forget", message_id=first, text="crashed")
    assert hidden(reply) == ["I crashed the van.", "Is the van insured?"]
    assert hidden(person.call("Forget", message_id=second)) == ["I owe Tom 50."]
    window = [message["content"] for message in person.context("Hm", thread_id="main")["messages"]]
    assert window[:3] == ["[forgotten] It is sunny.", "[forgotten]", "[forgotten]"]
    fetched = person.call("FetchContent", key=first, hide_forgotten=True)
    assert fetched["content"] == "[forgotten] It is sunny."


def test_a_summary_is_made_again_without_it(person):
    filler = [
        f"Step {number} of the fence needs {number} more planks of oak." for number in range(60)
    ]
    person.append(HOME, "Leeds is lovely!", *filler, thread_id="march")

    def summary():
        context = {"max_window_tokens": 800, "tokenizer": "estimate"}
        begun = person.begin("Go on", thread_id="march", context=context)
        person.finish(begun, "Done")
        person.await_jobs()
        return begun["context"]["report"]["summary"]

    assert "Leeds" in summary()
    person.call("DeleteFact", type="fact", key="home")
    person.await_jobs()
    after = summary()
    assert "Kit" in after
    assert "Leeds" not in after


def test_an_answer_that_was_under_way_is_no_way_back(person):
    person.append(HOME)
    begun = person.begin("What shall we do on Sunday?", thread_id="june")
    person.call("Forget", text="I live in Leeds")
    person.finish(begun, "Leeds has a fine market. Take Kit along.")
    assert "Leeds" not in everything_shown(person, ["june"])
    assert "Take Kit along." in person.search("Kit")


def test_sealed_passages_and_abandoned_branches_are_searched_too(person):
    _, first = person.append(HOME, "Leeds is lovely!")
    person.append(answer("Ah, Leeds."), replaces_message_id=first)
    person.append(*[said("ok")] * 1000, thread_id="filler")
    for _ in range(2):
        person.append(*[said("ok")] * 550, thread_id="filler")
    person.await_jobs()
    assert person.sql("SELECT count(*) FROM segments WHERE {mine}") == "1"
    reply = person.call("Forget", text="I live in Leeds")
    assert hidden(reply) == ["I live in Leeds.", "Leeds is lovely!", "Ah, Leeds."]


def test_bad_requests_are_refused_and_others_memories_are_out_of_reach(person):
    (message_id,) = person.append(HOME)
    for fields, reason in (({}, "TEXT_MISSING"), ({"text": "a" * 1001}, "TEXT_TOO_LONG")):
        with pytest.raises(InvalidArgument) as refusal:
            person.call("Forget", **fields)
        assert refusal.value.reason == reason
    with pytest.raises(NotFound, match="doesn't say"):
        person.call("Forget", message_id=message_id, text="Porto")
    other = Person(person.server, f"{person.user_id}-other")
    with pytest.raises(NotFound):
        other.call("Forget", message_id=message_id)
    assert hidden(other.call("Forget", text="I live in Leeds")) == []
    assert person.search("Leeds") == [HOME]


@pytest.mark.parametrize(("method", "fields"), [("PutFact", {"type": "fact"}), ("EditProfile", {})])
def test_a_correction_can_forget_what_it_replaces(person, method, fields):
    person.tell("I live in York.", thread_id="june")
    person.tell("I moved to Leeds. My son is Kit.", thread_id="march")
    person.call(method, **fields, key="home", value="LEEDS", forget_replaced=True)
    assert "I moved to Leeds." in person.search("Leeds")[0]

    person.call(method, **fields, key="home", value="Porto", forget_replaced=True)
    assert "leeds" not in everything_shown(person).lower()
    assert person.search("Who is my son?")[0] == "My son is Kit."
    assert "I live in York." in person.search("York")
    history = person.call("GetFactHistory", type="fact", key="home")["facts"]
    assert [fact["value"] for fact in history] == ["York", "LEEDS", "Porto"]


@pytest.mark.parametrize(
    ("text", "key", "old", "kept"),
    [
        ("I'm allergic to peanuts and sesame.", "allergy:peanuts", "peanuts", "sesame"),
        ("I work as a nurse at Siemens.", "job", "nurse", "Siemens"),
    ],
)
def test_a_correction_spares_the_other_fact_of_a_clause(person, text, key, old, kept):
    person.append(text)
    person.call("EditProfile", key=key, value="other", forget_replaced=True)
    restored = Person(person.server, f"{person.user_id}-restored")
    restored.restore(person.export())
    restored.await_jobs()
    for one in (person, restored):
        assert {line["value"] for line in one.call("GetProfile")["lines"]} == {"other", kept}
        assert kept in one.search(text)[0] and old not in str(one.search(text))
