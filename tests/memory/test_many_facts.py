"""A change to facts costs what it touches, and a cache that follows changes stays right."""

import random

from tests.memory.person import Person, said

COPIES = """
INSERT INTO statements (
    tenant, user_id, type, agent, key, value, denies, origin, stated_at, start, finish, pinned
) SELECT tenant, user_id, 'fact', '', 'shelf_' || n, 'box ' || n, false, 'api', now(), 0, 0, false
FROM owners, generate_series(1, {count}) AS n WHERE {{mine}};
UPDATE owners SET facts_version = facts_version + 1 WHERE {{mine}}
"""


def shown(person, question):
    return {fact["key"]: fact["value"] for fact in person.context(question)["report"]["facts"]}


def test_a_change_that_touches_no_statement_leaves_the_version(person):
    ids = person.tell("I live in Leeds", {"role": "assistant", "content": "Noted"}, "Thanks")
    person.append("Hello", thread_id="other")
    before = person.sql("SELECT facts_version FROM owners WHERE {mine}")
    person.append({"role": "assistant", "content": "Good"}, replaces_message_id=ids[1])
    person.call("SwitchBranch", thread_id="main", head_message_id=ids[2])
    person.call("DeleteMessage", message_id=ids[2])
    person.call("DeleteThread", thread_id="other")
    assert person.sql("SELECT facts_version FROM owners WHERE {mine}") == before
    person.append(said("Good morning"), replaces_message_id=ids[0])
    assert person.facts() == {}


def test_among_many_facts_a_change_is_seen_without_reading_the_rest(person):
    person.call("PutFact", type="fact", key="bicycle", value="a green tandem")
    person.sql(COPIES.format(count=600))
    assert shown(person, "What is on shelf 417?")["shelf_417"] == "box 417"
    # No version says so, so only a cache that read every fact again would see this.
    person.sql("UPDATE statements SET value = 'crate' WHERE {mine} AND key = 'shelf_417'")
    person.call("PutFact", type="fact", key="bicycle", value="a red racer")
    assert shown(person, "Which bicycle do I have?")["bicycle"] == "a red racer"
    assert shown(person, "What is on shelf 417?")["shelf_417"] == "box 417"


def test_after_any_changes_a_cache_holds_the_facts_that_are_listed(person, replica):
    chance, ids = random.Random(7), []
    elsewhere = Person(replica, person.user_id)
    texts = ["I live in Leeds", "I moved to Porto", "I don't live in Porto", "I live in Graz"]
    for step in range(30):
        action = chance.choice(
            ["say", "say", "edit", "delete", "put", "forget"] if ids else ["say"]
        )
        if action == "say":
            ids += person.tell(chance.choice(texts))
        elif action == "edit":
            ids += person.tell(chance.choice(texts), replaces_message_id=chance.choice(ids))
        elif action == "delete":
            person.call("DeleteMessage", message_id=ids.pop(chance.randrange(len(ids))))
        elif action == "put":
            person.call("PutFact", type="fact", key="home", value="Cork", pinned=step % 2 == 0)
        else:
            person.call("DeleteFact", type="fact", key="home")
        for reader in (person, elsewhere) if step % 3 == 0 else (person,):
            context = reader.context("Where is my home?")
            assert [f["value"] for f in context["report"]["facts"]] == [*person.facts().values()]
        marked = "SELECT count(*) FROM passage_marks WHERE {mine} AND mark = 'outdated'"
        ended = "SELECT count(message_seq) FROM statements WHERE {mine} AND ended"
        assert person.sql(marked) == person.sql(ended)
