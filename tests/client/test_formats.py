"""What the importer reads from each format, as it is exported and as people save it."""

import json
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from backstory.errors import InvalidArgument
from backstory.importers.dates import DateReader
from backstory.importers.files import open_sources
from tests.client.reading import SAMPLES, entries, problems, rows
from tests.harness import ROOT

LEASE = "When does my lease end?\n\n[Attachment: lease.txt]\nThe lease ends in June."
EXPECTED = {
    "chatgpt.json": [
        ("chatgpt-c1", "user", "What breed is Zoë?", "2024-03-15T09:30:00Z"),
        ("chatgpt-c1", "assistant", "A greyhound.", "2024-03-15T09:30:15.500Z"),
        ("chatgpt-c1", "user", "Thanks!", "2024-03-15T09:30:15.500Z"),
    ],
    "claude.json": [
        ("claude-k1", "user", LEASE, "2024-03-15T09:30:00Z"),
        ("claude-k1", "assistant", "In June.", "2024-03-15T09:31:00Z"),
        ("claude-k2", "user", "Name my café.", "2023-01-20T12:00:00Z"),
        ("claude-k2", "assistant", "Bean There.", "2023-01-20T12:00:04Z"),
    ],
    "messages.jsonl": [
        ("pets", "user", "I adopted a greyhound called Zoë.", "2024-03-15T09:30:00Z"),
        ("pets", "assistant", "Congratulations! How old is she?", "2024-03-15T09:30:05Z"),
        ("food", "user", "我对花生过敏", "2024-04-02T18:00:00Z"),
        ("pets", "user", "She is four.\nShe sleeps all day.", "2024-03-16T07:00:00Z"),
    ],
}
SAVED_AS = {
    "exported": str.encode,
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "CRLF and blank lines": lambda text: f"\n{text}".replace("\n", "\r\n\r\n").encode(),
    "in a code fence": lambda text: f"```json\n{text}\n```\n".encode(),
    "other letter case": lambda text: (
        text.replace('"role"', '"Role"')
        .replace('"user"', '"USER"')
        .replace('"human"', '"Human"')
        .replace('"created_at"', '"createdAt"')
        .replace('"thread_id"', '"Thread ID"')
        .encode()
    ),
}
HELLO = {"role": "user", "content": "Hello"}


def sample(name: str) -> str:
    return (SAMPLES / name).read_text("utf-8")


@pytest.fixture
def saved(tmp_path):
    """Writes a file with a line for each text, or for each value as JSON."""

    def save(*lines):
        texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (tmp_path / "file").write_text("\n".join(texts), "utf-8")
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("name", EXPECTED)
def test_each_format_reads_the_same_however_it_was_saved(name, form, tmp_path):
    (tmp_path / "file").write_bytes(SAVED_AS[form](sample(name)))
    assert rows(tmp_path / "file") == EXPECTED[name]
    assert entries(tmp_path / "file")[-1].message == entries(SAMPLES / name)[-1].message


@pytest.mark.parametrize("wrap", [list, lambda lines: {"messages": lines}])
def test_an_array_reads_like_lines(wrap, saved):
    lines = list(map(json.loads, sample("messages.jsonl").splitlines()))
    assert rows(saved(json.dumps(wrap(lines), indent=2))) == EXPECTED["messages.jsonl"]


def test_an_array_after_a_comment_is_still_read_an_element_at_a_time(saved):
    for source in open_sources(saved("// my chats", [HELLO, HELLO])):
        assert [record.value for record in source.records()] == [None, HELLO, HELLO]


def test_a_split_export_is_read_from_its_zip_or_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/conversations-001.json", sample("claude.json"))
        archive.writestr("export/conversations-000.json", sample("chatgpt.json"))
        archive.writestr("export/user.json", json.dumps(HELLO))
        archive.writestr("__MACOSX/export/._conversations-000.json", b"\0\5")
        archive.extractall(tmp_path)
    expected = EXPECTED["chatgpt.json"] + EXPECTED["claude.json"]
    assert rows(tmp_path / "export.zip") == rows(tmp_path / "export") == expected


def test_an_unfinished_download_is_refused_with_a_remedy(tmp_path, saved):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("conversations.json", sample("claude.json"))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "export.zip").read_bytes()[:500])
    for path in (tmp_path / "cut.zip", saved(sample("claude.json")[:-40])):
        with pytest.raises(InvalidArgument, match="download it again"):
            rows(path)


def test_another_encoding_must_be_named(tmp_path):
    (tmp_path / "file").write_bytes(sample("claude.json").encode("cp1252"))
    with pytest.raises(InvalidArgument, match="--encoding cp1252"):
        rows(tmp_path / "file")
    assert rows(tmp_path / "file", "cp1252") == EXPECTED["claude.json"]


def test_a_bad_line_is_skipped_with_its_number_and_reason(saved):
    path = saved(
        '{"role": "user", "content": "cut',
        "",
        {"role": "narrator", "content": "Meanwhile"},
        {"content": "Who?"},
        {"role": "user"},
        HELLO | {"created_at": "March"},
        "42",
        HELLO,
    )
    assert problems(path) == [
        "line 1: not valid JSON (Invalid control character)",
        "line 3: the role 'narrator' is not user, assistant, tool or system",
        "line 4: no role; a message needs `role` and `content`",
        "line 5: no content",
        "line 6: 'March' is not a date; write it as 2024-03-15T09:30:00Z",
        "line 7: not a JSON object",
    ]
    assert [entry.place for entry in entries(path)] == ["line 8"]


@pytest.mark.parametrize("levels", [30, 40, 700, 3000, 50_000])
@pytest.mark.parametrize("field", ["metadata", "content"])
def test_a_message_too_deep_to_be_sent_is_skipped(field, levels, saved):
    deep = json.dumps(HELLO | {field: "deep"}).replace(
        '"deep"', '{"a":' * levels + "1" + "}" * levels
    )
    path = saved(deep, HELLO)
    [problem] = problems(path)
    assert problem.startswith("line 1") and "deep" in problem
    assert [entry.place for entry in entries(path)] == ["line 2"]


def test_an_unknown_sender_is_a_problem_and_not_hidden_text(saved):
    [problem] = problems(saved(sample("claude.json").replace('"human"', '"person"', 1)))
    assert problem.startswith("line 2, 'Lease': the role 'person' is not")


def test_a_tree_with_a_cycle_and_no_current_node_is_read_once(saved):
    [conversation] = json.loads(sample("chatgpt.json"))
    conversation["current_node"] = "gone"
    assert rows(saved(conversation))[0] == EXPECTED["chatgpt.json"][0]
    conversation["current_node"] = conversation["mapping"]["root"]["parent"] = "q2"
    assert rows(saved(conversation)) == EXPECTED["chatgpt.json"]


def test_each_unnamed_conversation_becomes_a_thread_of_its_own(saved):
    conversation = {"messages": [HELLO, {"role": "assistant", "content": "Hi"}]}
    first, second, third, fourth = (row[0] for row in rows(saved(conversation, conversation)))
    assert first == second != third == fourth


def test_messages_keep_their_identity_when_the_file_grows_and_repeats_differ(saved):
    def identities(*lines):
        return [(entry.thread_id, entry.message.source_id) for entry in entries(saved(*lines))]

    before, after = identities(HELLO, HELLO), identities(HELLO, "broken", HELLO, HELLO)
    assert after[:2] == before
    assert len(set(after)) == 3


def test_text_that_postgres_cannot_hold_is_replaced(saved):
    assert rows(saved(HELLO | {"content": "a\0b\ud83dc"}))[0][2] == "a\ufffdb\ufffdc"


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-15T09:30:00Z",
        "2024-03-15 09:30",
        "2024-03-15T11:30:00+02:00[Europe/Athens]",
        "2024/03/15 09:30:00 UTC",
        "15/03/2024 09:30",
        "3/15/2024 9:30 AM",
        "15.03.2024 09:30",
        "March 15, 2024 9:30am",
        "Fri, 15 Mar 2024 09:30:00 GMT",
        "Fri Mar 15 2024 10:30:00 GMT+0100 (Central European Standard Time)",
        "20240315093000",
        1710495000,
        1710495000000.0,
        "1710495000000000",
    ],
)
def test_a_date_is_read_however_it_is_spelled(spelling):
    assert DateReader().read(spelling) == datetime(2024, 3, 15, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize("text", ["March 2024", "09:30", "45366", "2024-02-31", "soon", True])
def test_a_partial_or_impossible_date_is_not_completed(text):
    with pytest.raises(ValueError, match="is not a date"):
        DateReader().read(text)


@pytest.mark.parametrize(
    ("text", "flag", "settled", "expected"),
    [
        ("01/02/2024", "--date-order", DateReader("dmy"), "2024-02-01T00:00Z"),
        ("01/02/2024", "--date-order", DateReader("mdy"), "2024-01-02T00:00Z"),
        (
            "2024-01-02 09:00 IST",
            "--time-zone",
            DateReader(zone=ZoneInfo("Asia/Kolkata")),
            "2024-01-02T03:30Z",
        ),
    ],
)
def test_an_ambiguous_date_names_the_flag_that_settles_it(text, flag, settled, expected, saved):
    with pytest.raises(InvalidArgument, match=f"line 2: .*{text}.* ambiguous.*{flag}"):
        rows(saved(HELLO, HELLO | {"created_at": text}))
    assert settled.read(text) == datetime.fromisoformat(expected)


def test_a_date_that_contradicts_the_given_order_stops_the_import():
    with pytest.raises(InvalidArgument, match="--date-order dmy"):
        DateReader("mdy").read("15/03/2024")


# The child reads its own peak: `ru_maxrss` may count its parent's, from before the exec.
COUNT_AND_PEAK = """
import sys, threading, time, psutil
from pathlib import Path
import backstory.cli.commands
from backstory.importers import dates, entries, files, formats

peak, process = 0, psutil.Process()
def watch():
    global peak
    while True:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
threading.Thread(target=watch, daemon=True).start()
print(sum(
    isinstance(item, entries.Entry)
    for source in files.open_sources(Path(sys.argv[1]))
    for item in formats.read_entries(source.records(), dates.DateReader())
), peak)
"""


def chatgpt_conversation(messages: int) -> dict:
    mapping = {}
    for n in range(messages):
        message = {
            "author": {"role": ("user", "assistant")[n % 2]},
            "create_time": 1710495000.0 + n,
            "content": {"content_type": "text", "parts": ["A thought about Zoë 🐕. " * 50]},
        }
        mapping[f"n{n}"] = {"parent": f"n{n - 1}", "message": message}
    return {"conversation_id": "c", "current_node": f"n{messages - 1}", "mapping": mapping}


@pytest.mark.long
def test_a_200_mb_export_is_parsed_in_under_200_mib(tmp_path):
    short, long = (json.dumps(chatgpt_conversation(n), ensure_ascii=False) for n in (40, 3000))
    path, written = tmp_path / "conversations.json", 3000
    with path.open("w", encoding="utf-8") as file:
        file.write(f"[{long}")
        while file.tell() < 200e6:
            file.write(f",{short}")
            written += 40
        file.write("]")
    command = [sys.executable, "-c", COUNT_AND_PEAK, path]
    count, peak = map(int, subprocess.check_output(command, cwd=ROOT).split())
    print(f"{path.stat().st_size / 1e6:.0f} MB, {count} messages, peak {peak / 2**20:.0f} MiB")
    path.unlink()
    assert count == written
    assert peak < 200 * 2**20
