"""No answer is misplaced, nothing deleted returns, and a phone number comes back."""

import asyncio
import json
import subprocess
import uuid
from functools import partial

import asyncpg
import pytest

from backstory.errors import NotFound, Unavailable
from backstory.local.postgres import programs
from tests.harness import Service, eventually, run_sql
from tests.harness.postgres import Postgres
from tests.harness.servers import SERVER_KEY
from tests.memory.person import Person, said, text_of

NUMBER = "(312) 555-0177"
DENTIST = f"Remember the dentist's number, {NUMBER}"


def parent_of(person, message_id):
    person.call("SwitchBranch", thread_id="main", head_message_id=message_id)
    return person.said()[-2]


def test_an_answer_stays_with_its_question_when_another_message_is_appended(person):
    begun = person.begin("Which bird?")
    person.append("And which fish?")
    (answer,) = person.finish(begun, "A heron.")
    assert person.said() == ["Which bird?", "And which fish?"]
    assert "A heron." in person.search("heron")
    assert parent_of(person, answer) == "Which bird?"


def test_an_answer_stays_with_its_question_when_the_branch_is_switched(person):
    _, red = person.append("A colour?", "Red")
    person.append({"role": "assistant", "content": "Blue"}, replaces_message_id=red)
    begun = person.begin("Which bird?")
    person.call("SwitchBranch", thread_id="main", head_message_id=red)
    (answer,) = person.finish(begun, "A heron.")
    assert person.said() == ["A colour?", "Red"]
    assert parent_of(person, answer) == "Which bird?"


@pytest.mark.parametrize("is_resent", [False, True])
def test_a_regenerated_answer_knows_nothing_of_what_was_said_later(person, is_resent):
    asked = "What is my dog called?"
    question, *_ = person.append(asked, "I don't know.", "My dog is called Rufus", "Noted.")
    assert "Rufus" in text_of(person.context("Hello", thread_id="elsewhere"))
    how = {"resent_history": True} if is_resent else {"replaces_message_id": question}
    begun = person.begin(asked, **how)
    assert "Rufus" not in text_of(begun["context"])
    person.finish(begun, "You haven't said.")
    assert "Rufus" not in text_of(person.context(asked, thread_id="main"))


def test_a_forgotten_sentence_stays_hidden_when_a_history_is_resent_shortened(person):
    opening, secret = "Plan a week in Lisbon, with a day trip to Sintra", "My locker word is heron."
    person.resend(opening, "Gladly.", secret, answer="Heron it is.")
    person.call("Forget", text=secret)
    person.resend(opening[:21], "Gladly.", secret, "Heron it is.", "Thanks", answer="Welcome")
    assert person.said()[0] == opening[:21]
    for thread_id in ("main", "elsewhere"):
        shown = text_of(person.context("What is my locker word?", thread_id=thread_id))
        assert "heron" not in shown.lower()


async def test_a_search_that_an_erase_overtakes_shows_nothing_forgotten(person):
    _, noted = person.append("My locker word is heron.", "Noted.")
    person.await_jobs()
    person.warm()
    person.call("Forget", text="My locker word is heron.")
    person.call("DeleteMessage", message_id=noted)
    patient = {"fast_deadline_ms": 0, "slow_deadline_ms": 0}
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'relation' AND query ~ 'changes'"
    erase = "UPDATE backstory.owners SET erasing = true WHERE user_id = $1"
    connection = await asyncpg.connect(person.server.database_url)
    async with connection.transaction():
        # This holds the search up after it has found the user, and before it reads the marks.
        await connection.execute("LOCK backstory.changes")
        search = partial(person.search, "locker word", retrieval=patient)
        searching = asyncio.get_running_loop().run_in_executor(None, search)
        eventually(lambda: person.sql(waiting))
        await connection.execute(erase, person.user_id)
    await connection.close()
    assert "heron" not in str(await searching)


def test_a_deleted_question_is_not_regenerated_by_a_stale_tab(person):
    question, _ = person.append("Is my locker word heron?", "Yes")
    person.call("DeleteMessage", message_id=question)
    with pytest.raises(NotFound):
        person.begin("Is my locker word heron?", replaces_message_id=question)
    assert "heron" not in str(person.export())


def test_deleting_an_edited_message_takes_every_version(person):
    (first,) = person.append("My locker word is heron")
    (second,) = person.append("My locker word is egret", replaces_message_id=first)
    person.call("DeleteMessage", message_id=second)
    assert "locker" not in str(person.export())


def test_a_deleted_thread_stays_gone_through_an_import_and_a_fork_unless_asked_for(person):
    message = said("My locker word is heron", "2024-03-01", source_id="sha-of-the-text")
    person.append(message)
    lines = person.export()
    person.call("DeleteThread", thread_id="main")
    person.append(message)
    person.append(message, thread_id="fork")
    person.restore(lines)
    exported = str(person.export())
    assert "heron" not in exported and "sha-of-the-text" not in exported
    person.append(message, thread_id="again", restore_deleted=True)
    assert person.said("again") == [message["content"]]


def test_a_deleted_message_leaves_no_source_id_to_guess_from(person):
    (message_id,) = person.append(said("My PIN is 4417", source_id="sha-of-the-text"))
    assert "sha-of-the-text" in str(person.export())
    person.call("DeleteMessage", message_id=message_id)
    assert "sha-of-the-text" not in str(person.export()) + person.sql(
        "SELECT messages::text FROM messages WHERE {mine}"
    )


@pytest.mark.parametrize("thread_id", ["main", "auto"])
def test_a_guess_that_a_history_was_edited_takes_nothing_out_of_recall(person, thread_id):
    resend = partial(person.resend, thread_id=thread_id)
    opening = "You are my travel planner. Say hello.", "Hello!"
    resend(*opening, "I get seasick on ferries", answer="Noted.")
    resend(*opening, "Which museums open on Mondays?", answer="Few.")
    assert "I get seasick on ferries" in person.search("seasick ferries")
    resend(*opening, "Which museums open on Tuesdays?", answer="Most.")
    assert "Which museums open on Mondays?" not in person.search("museums Mondays")


def test_a_phone_number_comes_back_to_its_user_and_is_nowhere_in_plain(person):
    (message_id,) = person.append(DENTIST)
    copy = Person(person.server, f"{person.user_id}-copy")
    copy.restore(person.export())
    for one in (person, copy):
        assert one.said() == [DENTIST] == one.search("the dentist's number")
        assert NUMBER in text_of(one.context("What is the dentist's number?"))
    dump = [programs() / "pg_dump", "--data-only", person.server.database_url]
    stored = subprocess.run(dump, capture_output=True, check=True).stdout
    assert b"555-0177" not in stored and b"555-0177".hex().encode() not in stored
    person.call("DeleteMessage", message_id=message_id)
    assert "PHONE" not in str(person.export())
    person.append(DENTIST, thread_id="destroyed", redaction={"phone_numbers": True})
    assert person.said("destroyed") == [DENTIST.replace(NUMBER, "[REDACTED_PHONE]")]


def test_a_number_that_only_looks_like_a_phones_comes_back_too(person):
    person.append(order := "Where is order 312-555-0199?")
    assert person.said() == [order] == person.search("my order")
    assert "555-0199" not in person.sql("SELECT messages::text FROM messages WHERE {mine}")


def test_the_servers_key_is_needed_and_can_be_changed(user):
    new = uuid.uuid4().hex
    with Service("memory") as memory:
        Person(memory, user).append(DENTIST)
        for key, remedy in ((new, "SERVER_KEY"), ("short", "openssl rand")):
            with pytest.raises(AssertionError, match=remedy):
                memory.restart(server_key=key)
        memory.restart(server_key=f"{new},{SERVER_KEY}")
        memory.restart(server_key=new)
        assert Person(memory, user).said() == [DENTIST]


def test_older_pictures_give_way_to_a_marker(person):
    def picture(number):
        return said(f"Screen {number}", parts=[{"type": "image_url", "image_url": {"url": "x"}}])

    person.append(*map(picture, range(12)))
    for turn, budget in ((picture(12), 4096), (said("And now?"), 8192)):
        context = person.context(turn, thread_id="main", token_budget=budget)
        shown = json.dumps(context["messages"])
        assert shown.count('"type": "image_url"') == 1 and "[picture not shown]" in shown
        assert 3000 < context["token_count"] <= budget


def test_reads_follow_a_database_that_was_put_back_and_a_frozen_one_is_reported(user, tmp_path):
    with Postgres() as postgres:
        url = postgres.new_database()
        with Service("memory", database_url=url) as memory:
            person = Person(memory, user)
            person.append("I like the heron")
            run_sql("CHECKPOINT", url)
            postgres.snapshot(tmp_path / "snapshot")
            with postgres.frozen(), pytest.raises(Unavailable):
                person.begin("Anyone there?", thread_id="frozen")
            person.append("I live in Leeds")
            person.warm()
            assert "Leeds" in text_of(person.context("Where do I live?"))

            postgres.put_back(tmp_path / "snapshot")
            eventually(lambda: person.append("I live in Porto", request_id="r1"))
            shown = text_of(eventually(lambda: person.context("Where do I live?")))
            assert "Porto" in shown and "Leeds" not in shown
