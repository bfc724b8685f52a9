"""What an import leaves of a deleted message, and how it brings one back."""

import json

import pytest

from backstory.cli.main import main
from backstory.coding.transcripts import digest
from backstory.v1.transcript_pb2 import AppendMessagesRequest
from tests.client.reading import entries
from tests.client.test_exports import FORMS, chatgpt

SAID = ["My locker opens with heron", "I have noted that.", "Paint it red", "Done, it is painted."]
TURNS = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(SAID)]
CODEX = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": SAID[0]}]}
WITHOUT_IDS = {
    "unnamed": TURNS,
    "named": [turn | {"thread_id": "t"} for turn in TURNS],
    "mem0": [{"memory": SAID[0]}],
    "a session without its start": [{"type": "response_item", "payload": CODEX}],
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.jsonl"


@pytest.fixture
def imported(stack, user, file, capsys):
    """Returns how many messages were stored, and how many were there already."""

    def imported(records, *flags):
        file.write_text("\n".join(map(json.dumps, records)))
        usual = ["--user", user, "--url", stack.http_url, "--json"]
        assert main(["import", str(file), *usual, *flags]) == 0
        report = json.loads(capsys.readouterr().out)
        return report["stored"], report["already_present"]

    return imported


def exported(client, user):
    return [json.loads(line) for line in client.export_user(user)]


def held(client, user):
    return [line["message"] for line in exported(client, user) if "message" in line]


def texts(client, user):
    return [one.content for one in client.messages(user, "chatgpt-c")]


@pytest.mark.parametrize("form", WITHOUT_IDS)
def test_no_id_that_stays_can_be_made_from_a_guess(form, imported, file, client, user):
    records = WITHOUT_IDS[form]
    assert imported(records) == (len(records), 0)
    client.delete_message(user, held(client, user)[0]["message"]["id"])
    # Whoever guesses the text can make the whole file, and so these ids.
    guessed = {e.thread_id for e in entries(file)} | {e.message.source_id for e in entries(file)}
    left = json.dumps(exported(client, user))
    assert not [one for one in guessed - {"t"} if one in left]
    assert imported(records) == (0, len(records))


def test_each_user_has_ids_of_their_own(imported, client, user):
    imported(TURNS)
    imported(TURNS, "--user", f"{user}-2")
    assert held(client, user)[0]["thread_id"] != held(client, f"{user}-2")[0]["thread_id"]


def test_a_branchs_ids_do_not_come_from_the_edit_that_began_it(imported, client, user):
    for whose in (user, f"{user}-2"):
        for first in ("a", "edited"):
            imported(chatgpt((first, f"Text {first}"), ("b", "Noted.")), "--user", whose)
    last = [held(client, whose)[-1]["message"]["source_id"] for whose in (user, f"{user}-2")]
    assert last[0].startswith("b~") and last[0] != last[1]


@pytest.mark.parametrize("form", ["unnamed", "named", "mem0"])
def test_a_thread_that_was_imported_with_plain_ids_is_known_again(
    form, imported, file, client, user
):
    records = WITHOUT_IDS[form]
    file.write_text("\n".join(map(json.dumps, records)))
    earlier = entries(file)[:2]
    place = {"user_id": user, "thread_id": earlier[0].thread_id}
    client.call(
        "AppendMessages", AppendMessagesRequest(messages=[e.message for e in earlier], **place)
    )
    assert imported(records) == (len(records) - len(earlier), len(earlier))
    assert imported(records) == (0, len(records))
    client.delete_thread(user, earlier[0].thread_id)
    assert imported(records) == (0, len(records))


def test_an_edits_id_does_not_give_away_what_was_redacted_in_it(imported, client, user):
    imported(chatgpt(("a", "Hello")))
    edit = chatgpt(("a", "My SSN is 219-09-9999"))
    assert [imported(edit) for _ in range(2)] == [(1, 0), (0, 1)]
    first, second = (one["message"] for one in held(client, user))
    assert "219" not in second["content"] and second["source_id"].startswith("a~")
    assert digest(first["id"], "My SSN is 219-09-9999") not in second["source_id"]


def test_an_edit_that_was_imported_with_a_plain_suffix_is_known_again(imported, client, user):
    imported(chatgpt(("a", "Hello")))
    (first,) = client.messages(user, "chatgpt-c")
    edit = {"role": "user", "content": "Edited", "source_id": f"a~{digest(first.id, 'Edited')}"}
    place = {"user_id": user, "thread_id": "chatgpt-c", "replaces_message_id": first.id}
    client.call("AppendMessages", AppendMessagesRequest(messages=[edit], **place))
    assert imported(chatgpt(("a", "Edited"))) == (0, 1)


@pytest.mark.parametrize("form", FORMS)
def test_only_the_flag_brings_back_a_message_or_a_thread(form, imported, client, user):
    records = FORMS[form](SAID)
    imported(records)
    client.delete_message(user, list(client.messages(user, "chatgpt-c"))[1].id)
    assert imported(records) == (0, 4)
    assert [imported(records, "--restore-deleted") for _ in range(2)] == [(1, 3), (0, 4)]
    assert imported(records) == (0, 4)
    assert texts(client, user) == [SAID[0], *SAID[2:], SAID[1]]

    client.delete_thread(user, "chatgpt-c")
    assert imported(records) == (0, 4)
    assert imported(records, "--restore-deleted") == (4, 0)
    assert texts(client, user) == SAID


def test_backstorys_own_export_puts_a_deleted_message_back_in_its_place(imported, client, user):
    imported(FORMS["plain, dated"](SAID))
    records = exported(client, user)
    client.delete_message(user, list(client.messages(user, "chatgpt-c"))[1].id)
    assert imported(records)[0] == 0
    assert imported(records, "--restore-deleted")[0] == 1
    assert texts(client, user) == SAID
