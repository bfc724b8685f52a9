"""What is merely alike is offered and stays, and whatever is forgotten can be brought back."""

from pathlib import Path

import pytest

from backstory.errors import InvalidArgument, NotFound
from tests.memory.person import Person, said, text_of

PAIRS = [
    line.split(" | ")
    for line in Path(__file__).with_name("look_alikes.txt").read_text("utf-8").splitlines()
]


def texts(listed):
    return [one["text"] for one in listed]


def known(person):
    return person.call("GetProfile"), person.facts(), person.search("Leeds Kit", limit=20)


def test_forgetting_one_of_two_look_alikes_never_hides_the_other(person):
    assert len(PAIRS) == 100
    for number, pair in enumerate(PAIRS):
        one = Person(person.server, f"{person.user_id}-{number}")
        ids = one.append(*map(said, pair), extract_facts=True)
        for text, message_id in zip(pair, ids, strict=True):
            reply = one.call("Forget", text=text, dry_run=True)
            assert {hidden["message_id"] for hidden in reply["hidden"]} == {message_id}, pair


@pytest.mark.parametrize(
    ("stated", "key", "value", "stays"),
    [
        ("I live in Porto", "home", "Porto, Portugal", "My dentist in Porto is Dr Silva"),
        ("My dog is called Rex", "dog:rex", "Rexy", "Rex takes his tablets at six"),
        ("My name is Jon", "name", "John", "Jon, the appointment is on 4 April"),
    ],
)
def test_a_correction_hides_only_the_old_values_own_statement(person, stated, key, value, stays):
    person.append(said(stated), said(stays, role="assistant"), said(stays))
    reply = person.call("EditProfile", key=key, value=value, forget_replaced=True)
    assert texts(reply["forgotten"]["hidden"]) == [stated]
    person.call("Unforget", forget_id=reply["forgotten"]["forget_id"])
    assert stated in person.search(stated)
    assert value in [line["value"] for line in person.call("GetProfile")["lines"]]


def test_correcting_a_number_hides_no_other_use_of_it(person):
    person.append("My train leaves from platform 2")
    for value in ("2", "3"):
        person.call("PutFact", type="fact", key="cars owned", value=value, forget_replaced=True)
    assert person.search("platform") == ["My train leaves from platform 2"]


@pytest.mark.parametrize("description", ["my debts", "Priya"])
def test_a_description_or_a_person_gives_candidates_to_choose_from(person, description):
    debt, echo = "i owe Priya 12k on the car loan", "To clear $12,000 of debt, pay $500 a month."
    person.append(debt, echo, "My lemon tree has aphids.")
    reply = person.call("Forget", text=description)
    assert (reply["hidden"], reply["forget_id"]) == ([], "")
    assert texts(reply["candidates"]) == [debt, echo]
    assert texts(person.call("Forget", chosen=reply["candidates"])["hidden"]) == [debt, echo]
    assert "12" not in str(person.search("what do I owe on the loan"))


def test_forgetting_a_corrected_name_takes_its_whole_history(person):
    person.append("My dog is called Rex")
    person.call("EditProfile", key="dog:rex", value="Rexy")
    person.call("EditProfile", key="dog:rexy", value="Rexi")
    history = person.call("GetFactHistory", type="fact", key="dog:rexi")["facts"]
    assert [fact["value"] for fact in history] == ["Rex", "Rexy", "Rexi"]
    person.call("EditProfile", key="dog:rexi", remove=True)
    assert "Rex" not in text_of(person.context("What is my dog called?")) + str(person.facts())


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("Forget", {"text": "I live in Leeds"}),
        ("DeleteFact", {"type": "fact", "key": "home"}),
        ("EditProfile", {"key": "home", "remove": True}),
    ],
)
def test_each_way_to_forget_is_listed_and_undone_on_every_replica(person, replica, method, fields):
    person.tell("I live in Leeds. My son is Kit.", said("Leeds is lovely!", role="assistant"))
    person.call("PutFact", type="fact", key="home", value="Leeds", pinned=True)
    elsewhere = Person(replica, person.user_id)
    elsewhere.warm()
    before = known(elsewhere)
    person.call(method, **fields, dry_run=True)
    assert known(elsewhere) == before
    reply = person.call(method, **fields)
    forget_id = reply.get("forgotten", reply)["forget_id"]
    assert "Leeds" not in str(known(elsewhere))
    other = person.call("Forget", text="My son is Kit")["forget_id"]

    listed = person.call("ListForgettings", page_size=1)
    listed = person.call("ListForgettings", page_token=listed["next_page_token"])["forgettings"]
    assert [one["forgotten"]["forget_id"] for one in listed] == [forget_id]
    restored = person.call("Unforget", forget_id=forget_id)["restored"]
    assert texts(restored["hidden"]) == ["I live in Leeds.", "Leeds is lovely!"]
    assert elsewhere.facts() == {"home": "Leeds"} and "Kit" not in str(known(elsewhere))
    person.call("Unforget", forget_id=other)
    assert known(elsewhere) == before
    with pytest.raises(NotFound, match="ListForgettings"):
        person.call("Unforget", forget_id=forget_id)
    with pytest.raises(InvalidArgument, match="forget_id"):
        person.call("Unforget", forget_id="yesterday")


def test_a_forgetting_holds_in_a_fork_and_a_second_import(person):
    history = "My locker code is heron.", "Heron it is.", "Thanks"
    person.resend(*history, answer="Welcome", thread_id="first")
    forget_id = person.call("Forget", text=history[0])["forget_id"]
    person.resend(*history, answer="Welcome", thread_id="fork")
    person.append(said(history[0], "2020-01-01"), thread_id="imported")
    assert "heron" not in str(person.search("locker code heron")).lower()
    assert person.call("Unforget", forget_id=forget_id)["restored"]["hidden_count"] == 5


def test_a_phone_number_is_forgotten_by_its_digits(person):
    person.append(text := "My number is (415) 555-0134")
    assert texts(person.call("Forget", text=text)["hidden"]) == [text]


@pytest.mark.parametrize("edit", [{"remove": True}, {"value": "York"}])
def test_the_context_says_that_what_the_notes_repeat_was_withdrawn(person, edit):
    person.append("I live in Leeds. My locker code is heron.")
    person.note("Lives in Leeds\nLocker code: heron\nLikes tea")
    person.call("EditProfile", key="home", **edit)
    person.call("Forget", text="My locker code is heron")
    noted = person.context("hi")["messages"][0]["content"].splitlines()[-3:]
    assert ["withdrawn" in line for line in noted] == [True, True, False]
