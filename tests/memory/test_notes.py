from concurrent.futures import ThreadPoolExecutor

import pytest

from backstory.errors import Aborted, AlreadyExists, FailedPrecondition, InvalidArgument, NotFound

DOCUMENT = """\
# Ada

## Food
Likes tea.

### Allergies
Peanuts.

## Work
```sh
# Food
make tea
```"""


def edit_notes(server, user, edit, **fields):
    reply = server.call("EditNotes", user_id=user, edit=f"NOTES_EDIT_{edit.upper()}", **fields)
    return reply["notes"]


def notes_versions(server, user, **fields):
    return server.call("ListNotesVersions", user_id=user, **fields)["versions"]


def context(server, user, **fields):
    turn = [{"role": "user", "content": "Hi"}]
    return server.call("AssembleContext", user_id=user, messages=turn, **fields)


def read(server, user: str, **fields) -> str:
    return server.call("GetNotes", user_id=user, **fields)["notes"]["content"]


def test_notes_are_empty_until_written_and_belong_to_one_agent(memory, user):
    assert memory.call("GetNotes", user_id=user)["notes"] == {"content": "", "version": 0}
    edit_notes(memory, user, "overwrite", content="Prefers short answers.", agent="tutor")

    assert read(memory, user, agent="tutor") == "Prefers short answers."
    assert read(memory, user) == read(memory, f"{user}-other", agent="tutor") == ""
    assert read(memory, user, agent="tutor", tenant="other") == ""
    assert (
        "Prefers short answers." in context(memory, user, agent="tutor")["messages"][0]["content"]
    )
    assert "Prefers short answers." not in str(context(memory, user))


def test_append_prepend_and_overwrite(memory, user):
    edit_notes(memory, user, "append", content="Two\n")
    edit_notes(memory, user, "append", content="  Three")
    assert edit_notes(memory, user, "prepend", content="One")["content"] == "One\n\nTwo\n\n  Three"
    assert edit_notes(memory, user, "overwrite", content="")["version"] == 4
    assert read(memory, user) == ""


def test_a_section_holds_its_subsections_and_code_holds_no_heading(memory, user):
    edit_notes(memory, user, "overwrite", content=DOCUMENT)

    assert read(memory, user, section="FOOD") == "## Food\nLikes tea.\n\n### Allergies\nPeanuts."
    assert read(memory, user, section="## Work") == DOCUMENT[DOCUMENT.index("## Work") :]
    with pytest.raises(NotFound, match="use one of 'Ada', 'Food', 'Allergies', 'Work'"):
        read(memory, user, section="Travel")


def test_a_section_is_replaced_added_or_deleted_and_the_rest_stays(memory, user):
    edit_notes(memory, user, "overwrite", content=DOCUMENT)

    edit_notes(memory, user, "replace_section", section="allergies", content="Shellfish.")
    assert read(memory, user) == DOCUMENT.replace("Peanuts", "Shellfish")
    as_read = read(memory, user, section="Food")
    edit_notes(memory, user, "replace_section", section="Food", content=as_read + " Mild.")
    assert read(memory, user) == DOCUMENT.replace("Peanuts.", "Shellfish. Mild.")
    edit_notes(memory, user, "replace_section", section="Travel", content="By train.")
    edit_notes(memory, user, "delete_section", section="Food")
    work = DOCUMENT[DOCUMENT.index("## Work") :]
    assert read(memory, user) == f"# Ada\n\n{work}\n\n## Travel\nBy train."


def test_concurrent_edits_on_two_replicas_lose_nothing(memory, replica, user):
    replicas = memory, replica

    def edit(number: int) -> int:
        server = replicas[number % 2]
        return edit_notes(server, user, "append", content=f"line-{number}")["version"]

    with ThreadPoolExecutor(12) as pool:
        versions = list(pool.map(edit, range(40)))

    assert sorted(versions) == list(range(1, 41))
    assert sorted(read(replicas[0], user).split()) == sorted(f"line-{n}" for n in range(40))


def test_an_edit_of_a_version_that_has_passed_is_refused(memory, user):
    edit_notes(memory, user, "overwrite", content="First", expected_version=0)
    with pytest.raises(Aborted, match="at version 1, not 0"):
        edit_notes(memory, user, "overwrite", content="Second", expected_version=0)
    assert read(memory, user) == "First"


def test_a_resent_edit_is_applied_once(memory, user):
    first = edit_notes(memory, user, "append", content="Once", request_id="r")
    edit_notes(memory, user, "append", content="Later")

    assert edit_notes(memory, user, "append", content="Once", request_id="r") == first
    with pytest.raises(AlreadyExists):
        edit_notes(memory, user, "append", content="Other", request_id="r")
    assert read(memory, user) == "Once\n\nLater"


def test_earlier_versions_are_listed_read_and_restored(memory, user):
    for text in ("One", "Two", "Two", "Three"):
        edit_notes(memory, user, "overwrite", content=text)

    assert read(memory, user, version=2) == "Two"
    assert edit_notes(memory, user, "restore", restore_version=1)["version"] == 4
    page = memory.call("ListNotesVersions", user_id=user, page_size=3)
    rest = notes_versions(memory, user, page_token=page["next_page_token"])
    assert [v["content"] for v in page["versions"] + rest] == ["One", "Three", "Two", "One"]


def test_only_the_last_hundred_versions_are_kept(memory, user):
    for number in range(102):
        edit_notes(memory, user, "overwrite", content=str(number))

    kept = notes_versions(memory, user, page_size=1000)
    assert [notes["version"] for notes in kept] == list(range(102, 2, -1))
    with pytest.raises(NotFound, match="no version 2"):
        edit_notes(memory, user, "restore", restore_version=2)


def test_passing_the_cap_tells_the_agent_to_condense(memory, user):
    edit_notes(memory, user, "overwrite", content="é" * 8000)

    with pytest.raises(FailedPrecondition, match="condense") as refusal:
        edit_notes(memory, user, "append", content="x")
    assert refusal.value.details == {"characters": "8003", "limit": "8000"}
    assert read(memory, user) == "é" * 8000


def test_notes_are_redacted_like_messages(memory, user):
    reply = memory.call(
        "EditNotes", user_id=user, edit="NOTES_EDIT_APPEND", content="Card: 4111 1111 1111 1111"
    )
    assert reply["redacted"] == {"card_numbers": 1}
    assert read(memory, user) == "Card: [REDACTED_CARD]"


@pytest.mark.parametrize(
    ("edit", "fields", "reason"),
    [
        ("unspecified", {"content": "x"}, "BAD_EDIT"),
        ("overwrite", {"content": "x", "section": "Food"}, "BAD_EDIT"),
        ("delete_section", {"section": " # "}, "SECTION_MISSING"),
        ("restore", {}, "VERSION_MISSING"),
        ("append", {"content": "a\0b"}, "NUL_IN_TEXT"),
    ],
)
def test_a_malformed_edit_changes_nothing(memory, user, edit, fields, reason):
    edit_notes(memory, user, "overwrite", content=DOCUMENT)
    with pytest.raises(InvalidArgument) as refusal:
        edit_notes(memory, user, edit, **fields)
    assert (refusal.value.reason, read(memory, user)) == (reason, DOCUMENT)
