from concurrent.futures import ThreadPoolExecutor

import pytest

from backstory.errors import InvalidArgument
from tests.harness import eventually
from tests.memory.person import Person, said, text_of

LEEDS, PORTO = said("I live in Leeds", "2023-01-05"), said("I moved to Porto", "2024-06-01")


def history(person, key, kind="fact"):
    return person.call("GetFactHistory", type=kind, key=key)["facts"]


@pytest.mark.parametrize("order", [(LEEDS, PORTO), (PORTO, LEEDS)], ids=["in order", "reversed"])
def test_the_latest_value_is_current_and_the_old_one_is_dated_history(person, order):
    ids = {message["content"]: person.tell(message)[0] for message in order}
    assert person.facts() == {"home": "Porto"}
    assert person.facts(as_of="2024-01-01T00:00:00Z") == {"home": "Leeds"}
    old, new = history(person, "home")
    assert (old["valid_from"], old["valid_until"]) == (LEEDS["created_at"], PORTO["created_at"])
    assert [source["message_id"] for source in old["sources"]] == [ids["I live in Leeds"]]
    assert "valid_until" not in new
    context = text_of(person.context("Where do I live?"))
    assert "user (outdated): I live in Leeds" in context and "home: Porto" in context
    assert person.search("Where do I live?")[0] == "I moved to Porto"


def test_a_passage_is_outdated_only_as_far_as_the_question_is_about_that(person):
    mixed = said("I live in Leeds. The code word for my locker is heron.", "2023-01-05")
    others = "A word on the train: late", "The code review went well", "My locker is blue"
    for number, message in enumerate((mixed, PORTO, *others)):
        person.tell(message, thread_id=str(number))
    question = "What is the code word for my locker?"
    assert person.search(question)[0] == mixed["content"]
    assert "user (partly outdated): I live in Leeds." in text_of(person.context(question))
    assert person.search("Where do I live?")[0] == PORTO["content"]
    assert person.search("Where did I live in 2023?")[0] == mixed["content"]


def test_a_warm_index_gets_new_passages_together_with_their_marks(person, replica):
    person.append("Good morning", thread_id="earlier")
    elsewhere = Person(replica, person.user_id)
    elsewhere.warm()
    person.tell(LEEDS, PORTO, "I like jazz")
    person.call("DeleteFact", type="preference", key="likes:jazz")
    hits = elsewhere.hits("jazz in Leeds", retrieval={"slow_path": False})
    assert {hit["text"]: hit["outdated"] for hit in hits} == {
        "Good morning": False,
        LEEDS["content"]: True,
        PORTO["content"]: False,
    }


def test_likes_add_up_and_a_denial_ends_one(person):
    person.tell("I like tea", "I like jazz")
    assert person.facts() == {"likes:tea": "tea", "likes:jazz": "jazz"}
    person.tell("I hate jazz")
    assert person.facts() == {"likes:tea": "tea", "dislikes:jazz": "jazz"}


def test_quitting_ends_the_employer(person):
    person.tell("I work at Siemens", "I quit Siemens")
    assert person.facts() == {}
    assert [fact["value"] for fact in history(person, "employer")] == ["Siemens"]


def test_one_speaker_never_replaces_what_another_said(person):
    person.tell(said("I live in Graz", name="Ana"))
    assert person.facts() == {"home": "Graz"}
    person.tell(said("I live in Cork", name="Ben"))
    assert person.facts() == {"home": "Graz"}
    assert [hit["outdated"] for hit in person.hits("live in")] == [False, False]


@pytest.mark.parametrize(
    "opening", ["Let's role-play a job interview.", "Can you translate something for me?"]
)
def test_what_an_earlier_message_frames_is_not_the_users_own(person, opening):
    person.tell(LEEDS, said(opening, "2024-01-01"))
    person.tell(said("I live in Bern.", "2024-01-01"))
    assert person.facts() == {"home": "Leeds"}
    person.tell(PORTO)
    assert person.facts() == {"home": "Porto"}


def test_a_projects_facts_hold_for_its_own_agent(person):
    person.tell("We use SQLite", agent="blog")
    person.tell("We use Postgres", agent="shop")
    for agent, database in (("blog", "SQLite"), ("shop", "Postgres")):
        assert list(person.facts(agent=agent).values()) == [database]
        shown = person.context("Which database do we use?", agent=agent)["report"]["facts"]
        assert [fact["value"] for fact in shown] == [database]


def test_one_fact_by_chat_import_and_api_at_once_has_three_sources(person):
    def chat():
        begun = person.begin("I live in Leeds.", thread_id="chat")
        person.call("FinishTurn", turn_id=begun["turn_id"], extract_facts=True)

    ways = (
        chat,
        lambda: person.tell("I live in leeds"),
        lambda: person.call("PutFact", type="fact", key="home", value="Leeds"),
    )
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda way: way(), ways))
    person.await_jobs()
    (fact,) = history(person, "home")
    assert len(fact["sources"]) == 3


def test_a_fact_that_is_recalled_and_repeated_stays_one_fact(person):
    person.tell("I live in Leeds")
    for _ in range(50):
        begun = person.begin("Where do I live?", thread_id="chat")
        answer = [{"role": "assistant", "content": "I live in Leeds, you said. I live in Leeds."}]
        person.call("FinishTurn", turn_id=begun["turn_id"], messages=answer, extract_facts=True)
    person.await_jobs()
    (fact,) = history(person, "home")
    assert len(fact["sources"]) == 1
    eventually(lambda: history(person, "home")[0]["access_count"] == 50)


def test_a_context_takes_the_five_most_relevant_facts_and_the_pinned(person):
    for food in ("figs", "rice", "soup", "pasta", "curry", "bread", "cheese"):
        person.call("PutFact", type="preference", key=f"likes:{food}", value=food)
    person.call("PutFact", type="fact", key="shoe_size", value="41")
    person.call("PutFact", type="fact", key="pronouns", value="they", pinned=True)

    def shown(question):
        return [fact["key"] for fact in person.context(question)["report"]["facts"]]

    assert shown("Explain the TCP handshake") == ["pronouns"]
    pinned, *relevant = shown("What food do I like?")
    assert pinned == "pronouns" and [key[:6] for key in relevant] == ["likes:"] * 5


def test_a_deleted_fact_is_not_recalled_or_extracted_again(person, replica):
    person.tell("I live in Leeds", "I like tea")
    person.append(said("Again, I live in Leeds"), thread_id="unread")
    elsewhere = Person(replica, person.user_id)
    elsewhere.warm()
    assert person.call("DeleteFact", type="fact", key="home")["deleted"] == 1
    assert person.call("BackfillFacts")["pending_messages"] == 1
    person.await_jobs()
    for reader in (person, elsewhere):
        assert reader.facts() == {"likes:tea": "tea"} and history(reader, "home") == []
        assert "Leeds" not in str(reader.search("Leeds")) + str(reader.context("Where do I live?"))
    person.tell("I live in Leeds")
    assert person.facts()["home"] == "Leeds"


def test_deleting_its_message_brings_back_the_value_before(person):
    person.tell(LEEDS)
    person.call("DeleteMessage", message_id=person.tell(PORTO)[0])
    assert person.facts() == {"home": "Leeds"}
    assert not person.hits("Leeds")[0]["outdated"]


def test_a_backfill_reads_history_that_was_only_stored(person):
    person.append(*[said(f"Entry {number} of the log") for number in range(210)], LEEDS)
    assert person.facts() == {}
    assert person.call("BackfillFacts")["pending_messages"] == 211
    person.await_jobs()
    assert person.facts() == {"home": "Leeds"}
    assert person.call("BackfillFacts")["pending_messages"] == 0


def test_an_unknown_type_is_refused_with_the_known_ones(person):
    with pytest.raises(InvalidArgument, match="preference, fact, project, context"):
        person.call("PutFact", type="opinion", key="tea", value="good")
