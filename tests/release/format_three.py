"""What format 3 added: undoing a forgetting, sealed numbers and the model's statements."""

from tests.memory.person import Person, said, text_of

NUMBER = "Ring my sister on (415) 555-0134."
# As the reading job would store it. No model here is fit to.
READ_BY_MODEL = """
INSERT INTO statements (
    tenant, user_id, type, agent, key, value, denies, origin, stated_at, message_seq, start, finish,
    pinned, words, labels, requests, is_fact
) SELECT tenant, user_id, 'fact', '', '', 'sleeps by day', false, 'model', created_at, seq, 0, 14,
    false, 'zzz after noon', '{"lasting": 1}', '{when should the plumber come}', false
FROM messages WHERE {mine} AND seq = 1;
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT tenant, user_id, 'labels', '', '{}', now() FROM owners WHERE {mine}
"""


def store(memory):
    person = Person(memory, "cy")
    texts = "zzz after noon", NUMBER, "I live in Leeds.", "My locker code is heron."
    person.tell(*(said(text, "2025-01-01") for text in texts))
    person.tell("Unpacking at last, the Porto flat is tiny but ours.", thread_id="later")
    person.call("Forget", text="My locker code is heron")
    person.sql(READ_BY_MODEL)
    person.await_jobs()
    return person


def check(person):
    assert person.said()[1] == NUMBER
    (home,) = (line for line in person.call("GetProfile")["lines"] if line["key"] == "home")
    assert home["value"] == "Leeds" and "Porto" in home["later"][0]["text"]
    assert "sleeps by day" in text_of(person.context("When should the plumber come?"))
    assert "heron" not in str(person.search("locker code"))
    (forgetting,) = person.call("ListForgettings")["forgettings"]
    person.call("Unforget", forget_id=forgetting["forgotten"]["forget_id"])
    assert "heron" in person.search("locker code")[0]
