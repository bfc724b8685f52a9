"""Other products' exports, and importing one again after an edit."""

import json
import zipfile

import pytest

from backstory.cli.main import main
from backstory.errors import InvalidArgument
from backstory.importers.files import open_sources
from backstory.importers.importer import Importer
from backstory.v1.transcript_pb2 import ListBranchesRequest
from tests.client.reading import SAMPLES, entries, problems, rows

AT = "2024-03-15T09:30:00Z"


@pytest.fixture
def saved(tmp_path):
    def save(value, name="export.json"):
        (tmp_path / name).write_text(json.dumps(value))
        return tmp_path / name

    return save


@pytest.fixture
def imported(client, user, saved):
    """Imports a value, and returns how many messages were new."""

    def imported(value):
        importer = Importer(client, user)
        for source in open_sources(saved(value)):
            importer.run(source)
        assert not importer.report.problems
        return importer.report.stored

    return imported


def chatgpt(*turns):
    """Each turn is an id, a text and perhaps a recipient. The user speaks first."""
    mapping, parent = {}, None
    for number, (key, text, *recipient) in enumerate(turns):
        role = "assistant" if recipient or number % 2 else "user"
        message = {"author": {"role": role}, "content": {"parts": [text]}}
        mapping[key] = {"parent": parent, "message": message | {"recipient": "".join(recipient)}}
        parent = key
    return [{"id": "c", "mapping": mapping, "current_node": parent}]


def texts(path):
    return [row[2] for row in rows(path)]


@pytest.mark.parametrize("name", ["open-webui", "librechat", "grok"])
def test_the_branch_last_shown_is_read_with_its_dates(name):
    assert rows(SAMPLES / f"{name}.json") == [
        (f"{name}-c1", "user", "Name my café.", AT),
        (f"{name}-c1", "assistant", "Bean There.", "2024-03-15T09:31:00Z"),
    ]
    assert not problems(SAMPLES / f"{name}.json")


def test_mem0s_memories_keep_their_dates_and_scope():
    assert rows(SAMPLES / "mem0.json") == [("mem0-m1", "user", "Is allergic to nuts", AT)]
    metadata = entries(SAMPLES / "mem0.json")[0].message.metadata
    assert dict(metadata) == {"topic": "food", "mem0_user_id": "ada"}


def test_sharegpts_tool_turns_are_calls_and_their_results():
    _, call, result, _ = messages = [entry.message for entry in entries(SAMPLES / "sharegpt.json")]
    assert [message.role for message in messages] == ["user", "assistant", "tool", "assistant"]
    assert json.loads(call.tool_calls[0].function.arguments) == {"city": "Leeds"}
    assert (result.tool_call_id, result.content) == (call.tool_calls[0].id, '{"sky": "grey"}')


def test_chatgpts_citation_marks_go_and_its_canvas_stays(saved):
    cited = (
        '\ue203Visit \ue200entity\ue202["city","Zürich","a city"]\ue201 in May.\ue204 '
        "\ue200cite\ue202turn0search1\ue202turn0news2\ue201 It is dry【3†source】."
    )
    export = chatgpt(
        ("a", "Where?"),
        ("b", cited),
        ("c", json.dumps({"name": "Plan", "content": "Day 1: lake"}), "canmore.create_textdoc"),
        ("d", json.dumps({"updates": [{"replacement": "Day 2: zoo"}]}), "canmore.update_textdoc"),
        ("e", '{"name": "Cut", "content": "Day 3', "canmore.create_textdoc"),
        ("f", "print(1)", "python"),
    )
    assert texts(saved(export))[1:] == [
        "Visit Zürich in May. It is dry.",
        "[Canvas: Plan]\nDay 1: lake",
        "[Canvas edit]\nDay 2: zoo",
        '{"name": "Cut", "content": "Day 3',
    ]


def test_all_of_the_text_of_a_claude_export_in_several_zips(saved, tmp_path):
    def conversation(name, tool, **given):
        blocks = [{"type": "tool_use", "name": tool, "input": given}]
        return [{"uuid": name, "chat_messages": [{"sender": "assistant", "content": blocks}]}]

    parts = {
        "conversations-000.zip": {
            "conversations.json": conversation("a", "artifacts", title="Ode", content="O heron"),
            "projects.json": [],
        },
        "conversations-001.zip": {
            "conversations.json": conversation("b", "create_file", path="a.py", file_text="pass")
        },
        "frames-000.zip": {"artifacts/x/page.md": "A page", "artifacts/x/artifact.json": {}},
        "light_metadata-000.zip": {"users.json": [{"full_name": "Ada"}]},
        "memories-000.zip": {"memories/u.json": {"conversations_memory": "Ada rows"}},
        "projects-000.zip": {
            "projects/p.json": {"uuid": "p", "docs": [{"filename": "f", "content": "Oars"}]}
        },
    }
    for name, members in parts.items():
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for member, value in members.items():
                archive.writestr(member, value if isinstance(value, str) else json.dumps(value))
    manifest = saved({"data_files": [{"filename": name} for name in parts]}, "manifest-1.json")
    expected = [
        "[Artifact: Ode]\nO heron",
        "[Artifact: a.py]\npass",
        "A page",
        "[Memory: conversations]\nAda rows",
        "[Attachment: f]\nOars",
    ]
    assert texts(manifest) == texts(tmp_path) == expected
    assert not problems(manifest)
    (tmp_path / "conversations-001.zip").unlink()
    with pytest.raises(InvalidArgument, match=r"conversations-001\.zip, which is not beside it"):
        rows(manifest)


def plain(*said, dated):
    return [
        {"thread_id": "chatgpt-c", "role": ("user", "assistant")[n % 2], "content": text}
        | ({"created_at": 1710495000 + n} if dated else {})
        for n, text in enumerate(said)
    ]


SAID = ["My SSN is 078-05-1120", "I have noted that.", "Paint it red", "Done, it is painted."]
FORMS = {
    "edited in place": lambda said: chatgpt(*zip("abcd", said, strict=False)),
    "with new ids": lambda said: chatgpt(*((str(said[: n + 1]), s) for n, s in enumerate(said))),
    "plain, dated": lambda said: plain(*said, dated=True),
    "plain, undated": lambda said: plain(*said, dated=False),
}


@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize("form", FORMS)
def test_an_edit_that_is_imported_again_starts_a_branch(form, at, imported, client, user):
    edited = [*SAID[:at], "Paint it blue", *SAID[at + 1 :]]
    assert [imported(FORMS[form](said)) for said in (SAID, SAID)] == [4, 0]
    assert [imported(FORMS[form](said)) for said in (edited, edited)] == [4 - at, 0]
    thread = [message.content for message in client.messages(user, "chatgpt-c")]
    assert thread == [text.replace("078-05-1120", "[REDACTED_SSN]") for text in edited]
    request = ListBranchesRequest(user_id=user, thread_id="chatgpt-c")
    assert len(client.call("ListBranches", request).branches) == 2


def test_a_return_to_an_earlier_branch_goes_on_from_its_end(imported, client, user):
    def turns(keys):
        return chatgpt(*((key, f"Text {key}") for key in keys))

    assert [imported(turns(keys)) for keys in ("abcd", "abef", "abgh")] == [4, 2, 2]
    for keys, new in [("abcdij", 2), ("abef", 0), ("abckl", 2), ("abcdijm", 1)]:
        assert imported(turns(keys)) == new
        held = [message.content for message in client.messages(user, "chatgpt-c")]
        assert held == [f"Text {key}" for key in keys]


def test_a_deleted_message_stays_deleted_through_an_edit(imported, client, user):
    export = FORMS["edited in place"]
    imported(export(SAID))
    client.delete_message(user, list(client.messages(user, "chatgpt-c"))[2].id)
    assert imported(export(SAID)) == 0
    imported(export(["Hello", *SAID[1:]]))
    assert [m.content for m in client.messages(user, "chatgpt-c")] == ["Hello", SAID[1], SAID[3]]


def test_more_of_a_thread_in_another_file_is_no_edit(imported, client, user):
    imported(plain("Hello", "Hi", "Paint it red", "Done", dated=False))
    imported(plain("Hello", "Hi", "Feed the cat", "Fed", dated=False))
    assert len(list(client.messages(user, "chatgpt-c"))) == 6


def test_exporting_a_misspelt_user_is_an_error(run, client, user, tmp_path):
    client.put_fact(user, "fact", "home", "Leeds")
    assert "Leeds" in run("backstory", "export", "--user", user).stdout
    ended = run("backstory", "export", "--user", f"{user}x", "--output", "out", status=1)
    assert f"nothing is stored for the user '{user}x'" in ended.stderr
    assert not (tmp_path / "out").exists()


def open_webui(answer, whose="u1"):
    messages = {
        "a": {"role": "user", "content": f"I am {whose}"},
        "b": {"role": "assistant", "parentId": "a"} | answer,
    }
    return {"id": whose, "user_id": whose, "chat": {"history": {"messages": messages}}}


@pytest.mark.parametrize("content", ["", None, '<details type="reasoning">Hm</details>', "Hello"])
def test_an_open_webui_answer_is_read_from_its_output_items(content, saved):
    output = [
        {"type": "reasoning", "content": [{"type": "output_text", "text": "Hm"}]},
        {"type": "function_call_output", "output": [{"type": "input_text", "text": "42"}]},
        {"type": "message", "content": [{"type": "output_text", "text": "Hello"}]},
    ]
    assert texts(saved([open_webui({"content": content, "output": output})]))[1:] == ["Hello"]
    assert not problems(saved([open_webui({"content": "", "output": output[:2]})]))


@pytest.fixture
def command(stack, user, capsys):
    def command(*words, status):
        flags = ["--user", user, "--url", stack.http_url]
        assert main(["import", *map(str, words), *flags]) == status
        return capsys.readouterr()

    return command


@pytest.mark.parametrize(
    "said_by",
    [
        lambda whose: open_webui({"content": ""}, whose),
        lambda whose: {"id": whose, "memory": f"I am {whose}", "user_id": whose},
    ],
)
def test_several_peoples_chats_are_refused_until_one_is_chosen(
    said_by, command, saved, client, user
):
    both = saved([said_by("u1"), said_by("u2")])
    apart = [saved([said_by(whose)], f"{whose}.json") for whose in ("u1", "u2")]
    for words in ([both], apart, [both, "--source-user", "u3"]):
        refusal = command(*words, status=1).err
        assert "--source-user" in refusal and "'u1' 1, 'u2' 1" in refusal
    assert not client.search(user, "I am u1 u2")
    command(both, "--source-user", "u2", status=0)
    assert [hit.text for hit in client.search(user, "I am u1 u2")] == ["I am u2"]


def with_a_missing_link():
    (export,) = chatgpt(("a", "Where?"), ("b", "Leeds"), ("c", "When?"))
    del export["mapping"]["b"]
    return export


@pytest.mark.parametrize(
    ("skipped", "status"),
    [
        ('{"role": "user", "content": "cut', 1),
        ({"role": "narrator", "content": "Meanwhile"}, 1),
        ({"role": "user", "utterance": "Hi"}, 1),
        (open_webui({"output": [{"type": "speech", "transcript": "Hi"}]}), 1),
        ({"chat_messages": [{"sender": "human", "content": [{"type": "new", "text": "Hi"}]}]}, 1),
        (with_a_missing_link(), 1),
        ("```", 0),
        ({"role": "user", "content": ""}, 0),
        ({"role": "system", "content": "Be brief"}, 0),
    ],
)
def test_the_exit_status_says_whether_words_were_skipped(skipped, status, command, tmp_path):
    line = skipped if isinstance(skipped, str) else json.dumps(skipped)
    (tmp_path / "file").write_text(f'{line}\n{{"role": "user", "content": "Hello"}}')
    report = json.loads(command(tmp_path / "file", "--json", status=status).out)
    assert (report["skipped"], report["lost"]) == (1, status)
    assert report["stored"]


def test_claudes_design_chats_are_named_as_skipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "design_chats-000.zip", "w") as archive:
        archive.writestr("design_chats/d.json", "{}")
    assert problems(tmp_path) == ["line 1: Claude's design chats are not read"]
