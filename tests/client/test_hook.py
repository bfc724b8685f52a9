"""`backstory hook`, driven by scripted sessions. Neither agent itself is run."""

import json
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters

from backstory.coding.transcripts import RECALL_HEADING, digest
from backstory.importers.files import open_sources
from backstory.importers.importer import Importer
from backstory.projects import project_of
from backstory.v1.transcript_pb2 import AppendMessagesRequest, ListMessagesRequest
from tests.client.reading import entries
from tests.client.sessions import ClaudeCode, Codex
from tests.harness import BACKSTORY, eventually

DECISION = "We decided to keep the orders in Postgres, because of its row locks."
QUESTION = "Which database did we choose for the orders?"
BOTH = pytest.mark.parametrize("agent", [ClaudeCode, Codex])


@pytest.fixture
def variables(variables, tmp_path):
    (tmp_path / "home").mkdir()
    return variables | {"HOME": str(tmp_path / "home"), "XDG_STATE_HOME": ""}


@pytest.fixture
def hook(run, user):
    """Sends an event, and returns the context that the agent would get."""

    def hook(session, name, *flags, **fields):
        event = session.event(name, **fields)
        for _ in range(5):  # a busy machine can miss the hook's deadline
            ended = run("backstory", "hook", "--user", user, *flags, typed=event)
            if "--url" in str(flags) or not re.search("timed out|gave up|missing", ended.stderr):
                break
        printed = json.loads(ended.stdout or "{}")
        hook.said, hook.shown = ended.stderr, printed.get("systemMessage", "")
        if not (output := printed.get("hookSpecificOutput")):
            return ""
        assert output["hookEventName"] == name
        return output["additionalContext"]

    return hook


@pytest.fixture
def stored(client, user):
    """Waits for a session's messages: on a busy machine the hook leaves before they are in."""

    def stored(session, count, project="shop"):
        def messages():
            request = ListMessagesRequest(user_id=user, agent=project, thread_id=session.id)
            return client.call("ListMessages", request).messages

        eventually(lambda: len(messages()) >= count, timeout=30)
        return [message.content for message in messages()]

    return stored


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path / "shop"


@contextmanager
def server_that(behaviour):
    """A port of our own that refuses connections, never answers, or answers with these bytes."""

    def answer():
        with listener.accept()[0] as connection:
            connection.sendall(behaviour)
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(65536):
                pass

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if behaviour != "refuses":
            listener.listen()
        if isinstance(behaviour, bytes):
            threading.Thread(target=answer, daemon=True).start()
        yield f"--url=http://127.0.0.1:{listener.getsockname()[1]}"


@BOTH
def test_a_decision_of_one_session_is_recalled_in_the_next(
    agent, hook, stored, run, stack, client, user, tmp_path
):
    git = "git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-C", tmp_path / "shop"
    run("git", "init", tmp_path / "shop")
    run(*git, "commit", "--allow-empty", "-m", "Begin")
    run(*git, "worktree", "add", tmp_path / "fix")
    first = agent(tmp_path / "sessions", tmp_path / "shop")
    first.say("user", DECISION)
    first.use_tool("alembic upgrade head", "Running upgrade 41 -> 42")
    first.say("assistant", "Done.")
    for name in ("Stop", "Stop"):
        assert hook(first, name) == ""
    assert stored(first, 4) == [DECISION, "", "Running upgrade 41 -> 42", "Done."]
    assert "Postgres" not in hook(first, "UserPromptSubmit", prompt=QUESTION)

    notes = {"edit": "NOTES_EDIT_OVERWRITE", "content": "Deploy on Tuesdays"}
    stack.call("EditNotes", user_id=user, agent="shop", **notes)
    client.put_fact(user, "fact", "home", "Leeds")
    second = agent(tmp_path / "sessions", tmp_path / "fix/src")
    opening = hook(second, "SessionStart", source="startup")
    assert "Deploy on Tuesdays" in opening and "Leeds" in opening
    context = hook(second, "UserPromptSubmit", prompt=QUESTION)
    assert f'[2025-03-04] user: "{DECISION}"' in context and "Tuesdays" not in context
    assert "Postgres" not in hook(second, "UserPromptSubmit", prompt=QUESTION)

    report = run("backstory", "import", "--user", user, "--json", tmp_path / "sessions").stdout
    assert (json.loads(report)["stored"], json.loads(report)["already_present"]) == (0, 4)


def test_what_compaction_takes_away_can_be_recalled(hook, stored, shop, tmp_path):
    session = ClaudeCode(tmp_path, shop)
    session.say("user", DECISION)
    hook(session, "PreCompact")
    stored(session, 1)
    session.time = "2999-01-01T00:00:00Z"
    session.say("user", "The database for the orders needs an index.")
    hook(session, "Stop")
    stored(session, 2)
    opening, recalled = hook(session, "UserPromptSubmit", prompt=QUESTION).split(RECALL_HEADING)
    assert "Postgres" in opening and "Postgres" in recalled and "index" not in recalled


async def test_another_projects_words_are_labelled_or_left_out(
    hook, client, user, shop, variables, tmp_path
):
    client.append(user, "t", [{"role": "user", "content": "We use MySQL"}], agent="blog")
    client.append(user, "t", [{"role": "user", "content": "We use Redis"}], agent="shop")
    asked = "Do we use MySQL or Redis?"
    for flags in ([], ["--only-agent"]):
        texts = [hook(Codex(tmp_path, shop), "UserPromptSubmit", *flags, prompt=asked)]
        arguments = ["mcp", "--user", user, "--agent", "shop", *flags]
        command = StdioServerParameters(command=str(BACKSTORY), args=arguments, env=variables)
        async with McpClient(command) as mcp:
            for tool in ("search_memory", "get_context"):
                texts.append((await mcp.call_tool(tool, {"query": asked})).content[0].text)
        for text in (text.replace('"', "") for text in texts):
            assert "user: We use Redis" in text
            assert "MySQL" not in text if flags else "user (in project blog): We use MySQL" in text


def test_another_projects_facts_are_left_out_too(hook, stack, user, shop, tmp_path):
    def put(key, value, **fields):
        stack.call("PutFact", user_id=user, type="fact", key=key, value=value, **fields)

    put("database", "MySQL", agent="blog")
    put("database_host", "Hetzner", agent="blog", pinned=True)
    put("employer", "Blogco", agent="blog")
    put("database_cache", "Redis", agent="shop")
    put("database_client", "DBeaver")
    said = [{"role": "user", "content": "I love graph databases."}]
    stack.call(
        "AppendMessages",
        user_id=user,
        agent="blog",
        thread_id="t",
        messages=said,
        extract_facts=True,
    )
    eventually(lambda: "graph" in str(stack.call("ListFacts", user_id=user)))
    for flags in ([], ["--only-agent"]):
        session, asked = Codex(tmp_path, shop), "Which database do I love?"
        text = hook(session, "SessionStart", *flags)
        text += hook(session, "UserPromptSubmit", *flags, prompt=asked)
        narrowed = {"filter": {"agents": ["shop"] if flags else []}}
        turn = [{"role": "user", "content": asked}]
        context = stack.call("AssembleContext", user_id=user, messages=turn, recall=narrowed)
        for shown in (text, str(context["messages"])):
            assert "Redis" in shown and "DBeaver" in shown
            others = [word in shown for word in ("MySQL", "Hetzner", "Blogco", "graph")]
            assert others == [not flags] * 4


@pytest.mark.parametrize("cached", [True, False])
def test_a_thread_is_excepted_on_both_read_paths(stack, client, user, cached):
    for thread in ("a", "b"):
        client.append(user, thread, [{"role": "user", "content": f"A heron in {thread}"}])
    options = {"index_cache": cached, "slow_deadline_ms": 0, "fast_deadline_ms": 0}
    narrowed = {"except_thread_ids": ["a"]}
    found = stack.call("Search", user_id=user, query="heron", filter=narrowed, retrieval=options)
    assert [hit["thread_id"] for hit in found["hits"]] == ["b"]


@pytest.mark.parametrize("behaviour", ["refuses", "hangs"])
def test_what_could_not_be_stored_goes_with_the_next_event(behaviour, hook, stored, shop, tmp_path):
    session = ClaudeCode(tmp_path, shop)
    session.say("user", DECISION)
    with server_that(behaviour) as url:
        assert hook(session, "Stop", url) == ""
        assert hook(session, "UserPromptSubmit", url, prompt=QUESTION) == "" and hook.said

        hook(session, "UserPromptSubmit", prompt="Go on")
        assert stored(session, 1) == [DECISION]


def test_a_later_session_stores_what_an_earlier_one_could_not(hook, stored, shop, tmp_path):
    first = Codex(tmp_path, shop)
    first.say("user", DECISION)
    locks = tmp_path / "home/.local/state/backstory/hook/locks"
    locks.parent.mkdir(parents=True)
    locks.touch()  # a file in a folder's place fails the first attempt
    hook(first, "Stop")
    assert "next event" in hook.said
    locks.unlink()
    hook(Codex(tmp_path, shop), "SessionStart")
    assert stored(first, 1) == [DECISION]


def test_a_stop_reads_only_what_is_new_of_50_mb(hook, stored, shop, tmp_path):
    session = ClaudeCode(tmp_path, shop)
    session.say("user", "Paint it red")
    for _ in range(50):
        session.write(type="progress", data="x" * 2**20)
    session.say("user", "yes")
    hook(session, "Stop")
    stored(session, 2)
    # Read again, the first message would now have another id, and be stored a second time.
    with session.path.open("r+b") as file:
        opening = file.read(10_000)
        file.seek(opening.rindex(b'"uuid": "') + 9)
        file.write(b"changed")
    session.say("user", "yes")
    with session.path.open("a") as file:
        file.write('{"type": "user", "uuid": "last", "message": {"content": "half a li')
    hook(session, "Stop")
    assert stored(session, 3) == ["Paint it red", "yes", "yes"]
    with session.path.open("a") as file:
        file.write('ne"}}\n')
    hook(session, "Stop")
    assert stored(session, 4)[3:] == ["half a line"]


def test_a_bad_line_or_a_rewritten_file_loses_nothing_else(hook, stored, shop, tmp_path):
    session = Codex(tmp_path, shop)
    session.say("user", "yes")
    session.time = "0900-01-01T00:00:00Z"
    session.say("user", "Refused for its date")
    session.time = "soon"
    session.say("user", "yes")
    session.say("user", "a\0b\ud83d")
    hook(session, "Stop")
    assert stored(session, 3) == ["yes", "yes", "a\ufffdb\ufffd"]
    session.path.write_text("{broken\n" + session.path.read_text())
    session.say(" User", "Last")
    hook(session, "Stop")
    assert stored(session, 4)[3:] == ["Last"]


def test_without_a_transcript_the_events_own_text_is_stored(hook, stored, stack, shop, tmp_path):
    session, turn = Codex(tmp_path, shop), {"transcript_path": None, "turn_id": "1"}
    hook(session, "UserPromptSubmit", prompt=DECISION, **turn)
    for url in (stack.http_url, stack.address):
        hook(session, "Stop", f"--url={url}", last_assistant_message="Noted.", **turn)
    assert stored(session, 2) == [DECISION, "Noted."]


@pytest.mark.parametrize(
    ("flags", "typed", "cause"),
    [
        ([], "{}", "--user"),
        (["--user=a", "--usr"], "{}", "--usr"),
        (["--user=a"], "", "not a hook event"),
        (["--user=a"], "[1]", "not a hook event"),
        (["--user=a"], '{"hook_event_name": "Stop"}', "session_id"),
        (["--user="], '{"hook_event_name": "SessionStart", "session_id": "s"}', "user_id"),
    ],
)
def test_a_mistake_is_named_and_lets_the_prompt_through(flags, typed, cause, run):
    ended = run("backstory", "hook", *flags, typed=typed)
    assert "additionalContext" not in ended.stdout and cause in ended.stderr
    assert (cause in ended.stdout) == ("hook_event_name" in typed)


def test_a_proxys_chunks_are_read_and_its_error_page_is_named(hook, tmp_path):
    shop = tmp_path  # Outside a repository, the opening takes one call.
    pieces = b'{"messages": [{"con', b'tent": "Hello"}]}', b""
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    with server_that(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks) as url:
        assert hook(Codex(tmp_path, shop), "SessionStart", url) == "Hello"
    with server_that(b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>") as url:
        assert hook(Codex(tmp_path, shop), "SessionStart", url) == ""
    assert "did not answer as Backstory does" in hook.said


def test_a_huge_prompt_is_asked_by_its_ends(hook, client, user, shop, tmp_path):
    client.append(user, "t", [{"role": "user", "content": DECISION}], agent="shop")
    prompt = "log line\n" * 100_000 + QUESTION
    assert "Postgres" in hook(Codex(tmp_path, shop), "UserPromptSubmit", prompt=prompt)


def test_a_prompt_loads_only_the_standard_library(variables, user, shop, tmp_path):
    event = Codex(tmp_path, shop).event("UserPromptSubmit", prompt=QUESTION)
    command = [sys.executable, "-X", "importtime", BACKSTORY, "hook", "--user", user]
    ended = subprocess.run(command, env=variables, input=event, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "backstory.coding.session" in loaded
    assert not loaded & {"grpc", "google.protobuf", "httpx", "asyncio", "http.client", "shutil"}


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_the_printed_settings_run_and_no_file_is_written(name, run, stored, user, shop, tmp_path):
    printed = run("backstory", "hook", "--user", user, "--agent", "my shop", "--settings", name)
    assert not any((tmp_path / "home").iterdir())
    hooks = json.loads(printed.stdout)["hooks"]
    assert hooks.keys() >= {"SessionStart", "UserPromptSubmit", "Stop", "PreCompact"}
    session = Codex(tmp_path, shop)
    session.say("user", DECISION)
    run("sh", "-c", hooks["Stop"][0]["hooks"][0]["command"], typed=session.event("Stop"))
    assert stored(session, 1, "my shop") == [DECISION]


def test_a_session_is_imported_into_one_project(shop, tmp_path):
    session = ClaudeCode(tmp_path, shop)
    session.path.write_text("")
    session.write(type="user", sessionId=session.id, message={"content": "Names no folder"})
    session.say("user", "Names one")
    first, second = entries(session.path)
    assert first.project == second.project


def test_a_folder_of_sessions_is_imported_by_project(run, stored, user, shop, tmp_path):
    claude = ClaudeCode(tmp_path / "all/projects/-shop", shop / "src")
    codex = Codex(tmp_path / "all/2025/03/04", tmp_path / "gone/blog")
    (tmp_path / "all/empty.jsonl").touch()
    for session in (claude, codex):
        session.say("user", DECISION)
    report = json.loads(run("backstory", "import", "--user", user, "--json", "all").stdout)
    assert (report["stored"], report["problems"]) == (2, [])
    assert stored(claude, 1) == stored(codex, 1, "blog") == [DECISION]


@pytest.mark.parametrize(
    ("link", "project"),
    [
        ("../shop.git/worktrees/a", "shop"),
        ("../shop/.bare/worktrees/a", "shop"),
        ("../.git/modules/a", "a"),
    ],
)
def test_a_checkout_that_links_to_its_repository_is_named(link, project, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/.git").write_text(f"gitdir: {link}\n")
    assert project_of(str(tmp_path / "a/src")) == project
    assert project_of("C:\\code\\shop") == "shop"


def test_a_failure_is_shown_once_for_each_cause_and_the_opening_follows(
    hook, client, user, shop, tmp_path
):
    client.put_fact(user, "fact", "home", "Leeds")
    session = ClaudeCode(tmp_path, shop)
    with server_that("refuses") as url:
        hook(session, "SessionStart", url)
        assert "backstory up" in hook.shown
        hook(session, "Stop", url)
        assert hook.said and not hook.shown
    hook(session, "Stop", "--usr")
    assert "--usr" in hook.shown
    assert "Leeds" in hook(session, "UserPromptSubmit", prompt="yes")
    assert hook(session, "UserPromptSubmit", prompt="yes") == ""
    assert "Leeds" in hook(session, "UserPromptSubmit", prompt="Where did we leave off?")
    hook(session, "PreCompact")
    assert "Leeds" in hook(session, "UserPromptSubmit", prompt="yes")


def test_a_recalled_passage_comes_with_what_overrules_it(hook, client, user, shop, tmp_path):
    for thread, text in enumerate(["I work at Initech.", "I've just started at Globex."]):
        client.append(user, str(thread), [{"role": "user", "content": text}], agent="shop")
    context = hook(Codex(tmp_path, shop), "UserPromptSubmit", prompt="What did I say of Initech?")
    assert re.search(r"Initech.*\n  later: .*Globex", context)


def test_a_prompt_that_nothing_bears_on_gets_nothing(hook, client, user, shop, tmp_path):
    texts = [DECISION, "Rename the cart's total.", "The header is blue now.", "Run the linter."]
    client.append(user, "t", [{"role": "user", "content": text} for text in texts], agent="shop")
    session = Codex(tmp_path, shop)
    assert hook(session, "UserPromptSubmit", prompt="Write a licence file for us") == ""
    assert "Postgres" in hook(session, "UserPromptSubmit", prompt="Move the orders to Mongo")


@BOTH
def test_an_error_that_was_met_before_brings_its_fix_once(agent, hook, stored, shop, tmp_path):
    error = "src/db.py:{}: OperationalError: role 'shop' does not exist\n1 failed in 0.3s".format
    first = agent(tmp_path, shop)
    first.use_tool("make test", error(12), status=2)
    first.use_tool("createuser shop", "ok")
    first.use_tool("make test", "9 passed")
    first.say("assistant", "The database lacked its role.")
    first.say("user", "Now paint it red.")
    hook(first, "Stop")
    stored(first, 8)
    second = agent(tmp_path, shop)
    assert hook(second, **second.failure("make test", error(12).replace("role", "table"))) == ""
    context = hook(second, **second.failure("pytest", error(40)))
    assert "createuser shop" in context and "lacked" in context and "paint" not in context
    assert hook(second, **second.failure("pytest", error(41))) == ""


def test_repositories_of_one_name_are_apart_and_the_first_keeps_the_stored_project(
    hook, stored, run, client, user, tmp_path
):
    def session_in(folder, remote, text):
        (tmp_path / folder / ".git").mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / ".git/config").write_text(f'[remote "origin"]\n\turl = {remote}\n')
        session = ClaudeCode(tmp_path / "sessions", tmp_path / folder)
        session.say("user", text)
        return session

    client.append(user, "earlier", [{"role": "user", "content": DECISION}], agent="api")
    work = session_in("work/api", "git@example.com:acme/api.git", "At work")
    assert "] user: " in hook(work, "UserPromptSubmit", prompt=QUESTION)
    hook(work, "Stop")
    assert stored(work, 1, "api") == ["At work"]
    own = session_in("own/api", "git@example.com:ada/api.git", "At home")
    assert 'in project "api"' in hook(own, "UserPromptSubmit", prompt=QUESTION)
    hook(own, "Stop")
    assert stored(own, 1, "api (2)") == ["At home"]

    clone = session_in("laptop/api", "https://ada:key@example.com/ada/api", "Another clone")
    run("backstory", "import", "--user", user, clone.path)
    assert stored(clone, 1, "api (2)") == ["Another clone"]
    (tmp_path / "work").rename(tmp_path / "moved")
    moved = session_in("moved/api", "git@example.com:renamed/api.git", "Moved")
    hook(moved, "Stop")
    assert stored(moved, 1, "api") == ["Moved"]


@pytest.fixture(params=["hook", "import"])
def store(request, hook, client, user):
    """Stores a session by either door."""

    def by_import(session):
        for source in open_sources(session.path):
            Importer(client, user).run(source)

    return by_import if request.param == "import" else lambda session: hook(session, "Stop")


@BOTH
def test_a_rewound_turn_becomes_a_branch(agent, store, stored, stack, user, shop, tmp_path):
    session = agent(tmp_path, shop)
    for text in ("Paint it", "Make it red"):
        session.say("user", text)
        session.say("assistant", "Done.")
    store(session)
    stored(session, 4)
    session.rewind()
    session.say("user", "Make it blue")
    session.say("assistant", "It is blue.")
    session.say("user", "Thanks")
    for _ in range(2):
        store(session)
        assert stored(session, 5) == ["Paint it", "Done.", "Make it blue", "It is blue.", "Thanks"]
    branches = stack.call("ListBranches", user_id=user, agent="shop", thread_id=session.id)
    assert len(branches["branches"]) == 2


@pytest.mark.parametrize("kind", ["marked", "unmarked", "codex"])
def test_a_fork_stores_only_its_own_turns(kind, store, stored, shop, tmp_path):
    agent = Codex if kind == "codex" else ClaudeCode
    first, fork = agent(tmp_path, shop), agent(tmp_path, shop)
    first.say("user", DECISION)
    first.use_tool("ls", "orders.py")
    store(first)
    stored(first, 3)
    for line in map(json.loads, first.path.read_text().splitlines()):
        if "uuid" in line:
            line["sessionId"] = fork.id
            if kind == "marked":
                line["forkedFrom"] = {"sessionId": first.id, "messageUuid": line["uuid"]}
        fork.write(**line)
    fork.say("user", "Try it with SQLite")
    store(fork)
    assert stored(fork, 1) == ["Try it with SQLite"]


def test_codexs_ids_do_not_give_away_what_was_redacted(store, stored, client, user, shop, tmp_path):
    session = Codex(tmp_path, shop)
    session.say("user", "My SSN is 219-09-9999")
    store(session)
    assert "219" not in stored(session, 1)[0]
    # Whoever guesses the number can make the whole file, and so this id.
    assert entries(session.path)[0].message.source_id not in "".join(client.export_user(user))


def test_nor_do_they_without_a_transcript(hook, stored, client, user, shop, tmp_path):
    session, said = Codex(tmp_path, shop), {"role": "assistant", "content": "It is 219-09-9999"}
    hook(session, "Stop", transcript_path="", turn_id="1", last_assistant_message=said["content"])
    stored(session, 1)
    assert digest("1", said) not in "".join(client.export_user(user))


def test_a_codex_session_with_plain_ids_is_stored_once_and_its_fork_brings_nothing_back(
    store, stored, client, user, shop, tmp_path
):
    first, fork = Codex(tmp_path, shop), Codex(tmp_path, shop)
    for text in (DECISION, "Use tabs"):
        first.say("user", text)
    earlier = [entry.message for entry in entries(first.path)]
    request = AppendMessagesRequest(
        user_id=user, agent="shop", thread_id=first.id, messages=earlier
    )
    ids = client.call("AppendMessages", request).message_ids
    for count in (3, 4):
        first.say("user", "Go on")
        store(first)
        assert stored(first, count) == [DECISION, "Use tabs", "Go on", "Go on"][:count]
    client.delete_message(user, ids[0])
    fork.time = "2025-03-05T10:00:00Z"
    for line in map(json.loads, first.path.read_text().splitlines()):
        fork.write(type=line["type"], payload=line["payload"])
    fork.say("user", "Try it with SQLite")
    store(fork)
    assert stored(fork, 1) == ["Try it with SQLite"]


def test_a_codex_session_goes_on_in_an_export_from_elsewhere(
    store, stored, client, user, shop, tmp_path
):
    session = Codex(tmp_path, shop)
    session.say("user", "My SSN is 219-09-9999")
    session.use_tool("ls", "orders.py")
    session.say("user", "Make it red")
    session.rewind()
    session.say("user", "Make it blue")
    for source in open_sources(session.path):
        Importer(client, f"{user}-before").run(source)
    client.import_user(user, list(client.export_user(f"{user}-before")))
    session.say("user", "Thanks")
    store(session)
    assert stored(session, 5)[1:] == ["", "orders.py", "Make it blue", "Thanks"]


def test_an_answer_that_is_written_late_or_interrupted_goes_with_the_next_session(
    hook, stored, shop, tmp_path
):
    late, interrupted = ClaudeCode(tmp_path, shop), ClaudeCode(tmp_path, shop)
    late.say("user", "Hello")
    hook(late, "Stop", last_assistant_message="It is done.")
    stored(late, 1)
    hook(interrupted, "UserPromptSubmit", prompt="Wait")
    late.say("assistant", "It is done.")
    interrupted.say("user", "Wait")
    hook(ClaudeCode(tmp_path, shop), "SessionStart")
    assert (stored(late, 2), stored(interrupted, 1)) == (["Hello", "It is done."], ["Wait"])


def test_the_check_names_each_broken_step(run, hook, client, user, shop, tmp_path):
    def check(*flags, status=1):
        printed = run("backstory", "hook", "--user", user, "--check", *flags, status=status).stdout
        return "".join(line for line in printed.splitlines() if line.startswith("FAILED"))

    with server_that("refuses") as url:
        assert re.search("can't be reached.*no settings", check(url))
    file = tmp_path / "home/.codex/hooks.json"
    file.parent.mkdir()
    settings = run("backstory", "hook", "--user", user, "--settings", "codex").stdout
    file.write_text(settings.replace("Interrupt", "Other"))
    assert "lacks Interrupt" in check()
    file.write_text(settings)
    assert "/hooks" in check()
    hook(Codex(tmp_path, shop), "UserPromptSubmit", prompt="yes", turn_id="1")
    assert check(status=0) == ""
    assert [thread.agent for thread in client.threads(user)] == []
