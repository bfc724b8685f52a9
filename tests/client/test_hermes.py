"""The provider, called as Hermes calls it. test_hosts.py runs Hermes itself."""

import json
import socket
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from backstory.frameworks.hermes import Memory
from tests.harness import eventually

WORD = "The gate's code word is heron."
QUESTION = "What is the code word?"


@pytest.fixture
def begin(stack, user, monkeypatch, tmp_path):
    """Begins a session of a profile that has the test's user as its name."""
    monkeypatch.setenv("BACKSTORY_URL", stack.http_url)
    monkeypatch.delenv("BACKSTORY_USER", raising=False)
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    begun = []

    def begin(session_id, **session):
        begun.append(memory := Memory())
        memory.initialize(session_id, **{"platform": "cli", "agent_identity": user, **session})
        return memory

    yield begin
    for memory in begun:
        memory.shutdown()


def test_only_a_persons_words_are_stored_and_the_next_session_recalls_them(begin, client, user):
    first = begin("1")
    first.sync_turn(
        '[Replying to: "I live in [Rome]\nnow"]\n\n[The user sent a voice message: a.ogg]\n\n'
        f"{WORD} I live in Leeds.\n\n--- Attached Context ---\n\nI live in Oslo.",
        "Noted.",
    )
    first.sync_turn("[IMPORTANT: Background process 7 ended.\nI live in Rome]", "It ended.")
    first.shutdown()
    stored = client.messages(f"hermes:{user}:main", "1", agent="hermes")
    assert [one.content for one in stored] == [f"{WORD} I live in Leeds.", "Noted.", "It ended."]

    second = begin("2")
    assert "Leeds" in second.system_prompt_block()
    assert "heron" in (recalled := second.prefetch(QUESTION)) and QUESTION not in recalled
    client.put_fact(f"hermes:{user}:main", "fact", "name", "Adaline")
    assert "Adaline" in second.prefetch("Hello")
    assert "Adaline" not in second.prefetch("Hello")


def test_each_chat_has_its_own_memory_and_a_group_names_its_speakers(begin, client, user):
    chat = {"platform": "slack", "chat_type": "group", "chat_id": "c1", "user_name": "Ada"}
    for key, text in (("slack:group:c1", f"[Ben] {WORD}"), ("slack:group:c1:u1", "[urgent] Hi")):
        memory = begin("1", **chat, gateway_session_key=key)
        memory.sync_turn(f"Earlier chatter\n\n[New message]\n{text}", "")
        memory.shutdown()
    stored = client.messages(f"hermes:{user}:slack:c1", "1", agent="hermes")
    assert [(one.name, one.content) for one in stored] == [("Ben", WORD), ("Ada", "[urgent] Hi")]
    assert "heron" in begin("2", **chat).prefetch(QUESTION)
    for other in ({}, chat | {"chat_id": "c2"}, chat | {"platform": "irc"}):
        assert "heron" not in begin("2", **other).prefetch(QUESTION)


@pytest.mark.parametrize("platform", ["api_server", "webhook", "cron"])
def test_a_session_of_nobody_known_has_no_memory(platform, begin, client, user):
    memory = begin("1", platform=platform)
    memory.sync_turn(WORD, "Noted.")
    assert "error" in json.loads(memory.handle_tool_call("backstory_get_profile", {}))
    memory.shutdown()
    assert not [name for name in client.users() if user in name]


def test_the_tools_see_the_last_turn_and_a_turn_that_forgets_is_not_stored(begin):
    memory = begin("1")
    memory.sync_turn(WORD, "Noted.")
    assert "heron" in memory.handle_tool_call("backstory_search_memory", {"query": "code word"})
    assert "result" in json.loads(memory.handle_tool_call("backstory_forget", {"text": WORD}))
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "backstory_forget"}}]}
    memory.sync_turn(f"Forget this: {WORD}", "Heron is gone.", messages=[{"role": "user"}, call])
    assert "eron" not in memory.handle_tool_call("backstory_search_memory", {"query": "heron"})
    assert "heron" in memory.handle_tool_call("backstory_unforget", {})
    assert "`query`" in json.loads(memory.handle_tool_call("backstory_search_memory", {}))["error"]


@pytest.fixture
def outage(monkeypatch):
    """Sessions that begin inside it can't reach Backstory."""

    @contextmanager
    def outage():
        with socket.socket() as refusing, monkeypatch.context() as patch:
            refusing.bind(("127.0.0.1", 0))
            patch.setattr("backstory.frameworks.hermes._TIMEOUT", 0.1)
            patch.setenv("BACKSTORY_URL", f"http://127.0.0.1:{refusing.getsockname()[1]}")
            yield

    return outage


def test_without_backstory_the_agent_goes_on_and_is_told_once(begin, outage):
    warnings = []
    with outage():
        memory = begin("1", warning_callback=warnings.append)
        assert "not working" in memory.prefetch(QUESTION)
        assert (memory.prefetch(QUESTION), len(warnings)) == ("", 1)
        for _ in range(2):
            memory.sync_turn(WORD, "Noted.")
        memory.shutdown()
    assert len(warnings) == 2 and "not stored yet" in warnings[1]


def test_turns_outlast_an_outage_and_their_session(begin, outage, client, user, tmp_path):
    folder, warnings = tmp_path / "backstory/unsent", []
    with outage():
        memory = begin("1")
        for question in (WORD, "yes", "yes", "x" * 5_000_000):
            memory.sync_turn(question, "Noted.")
        memory.shutdown()
    assert folder.stat().st_mode & 0o077 == 0
    back, first = datetime.now(UTC), min(folder.iterdir())
    # As if a process had been killed between sending the turn and removing its file.
    (folder / "9.json").write_bytes(first.read_bytes())
    (folder / "0.json").write_text("damaged")
    sessions = [begin(name, warning_callback=warnings.append) for name in "23"]
    eventually(lambda: [file.name for file in folder.iterdir()] == ["0.json"], timeout=30)
    for session in sessions:
        session.shutdown()
    stored = list(client.messages(f"hermes:{user}:main", "1", agent="hermes"))
    assert [one.content for one in stored] == [WORD, *["Noted.", "yes"] * 2, "Noted.", "Noted."]
    assert all(one.created_at.ToDatetime(UTC) < back for one in stored)
    assert "left out" in str(warnings) and "0.json" in str(warnings)


def test_a_turn_past_the_bound_is_reported_as_lost(begin, outage, monkeypatch, tmp_path):
    monkeypatch.setattr("backstory.frameworks.unsent._MOST_TURNS", 2)
    warnings = []
    with outage():
        memory = begin("1", warning_callback=warnings.append)
        for _ in range(3):
            memory.sync_turn(WORD, "Noted.")
        memory.shutdown()
    assert len(list((tmp_path / "backstory/unsent").iterdir())) == 2
    assert sum("can't wait" in warning for warning in warnings) == 1
