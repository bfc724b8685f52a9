import json
import re
from pathlib import Path

import pytest

from tests.harness import eventually

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def backstory(run, user):
    def command(name, *arguments, **options):
        return run("backstory", name, "--user", user, *arguments, **options)

    return command


def write_lines(path, *messages):
    path.write_text("\n".join(m if isinstance(m, str) else json.dumps(m) for m in messages))
    return path


@pytest.mark.parametrize("sample", ["chatgpt.json", "claude.json", "messages.jsonl"])
def test_importing_a_file_twice_changes_nothing(backstory, client, user, sample):
    first = json.loads(backstory("import", SAMPLES / sample, "--json").stdout)
    stored = list(client.export_user(user))[1:]
    second = json.loads(backstory("import", SAMPLES / sample, "--json").stdout)
    assert (second["stored"], second["already_present"]) == (0, first["stored"]) != (0, 0)
    assert list(client.export_user(user))[1:] == stored


def test_a_history_is_imported_read_exported_erased_and_restored(backstory, tmp_path):
    leeds = {"role": "user", "content": "I live in Leeds", "created_at": "4 March 2021"}
    file = write_lines(tmp_path / "history.jsonl", leeds, "{broken")
    report = backstory("import", file, "--extract-facts", status=1).stdout
    assert "1 stored" in report and "line 2" in report
    eventually(lambda: "home = Leeds" in backstory("facts").stdout)
    assert "2021-03-04" in backstory("search", "Leeds").stdout
    context = json.loads(backstory("context", "Where do I live?", "--json").stdout)
    assert "Leeds" in context["messages"][-1]["content"]

    backstory("export", "--output", "export.jsonl")
    assert json.loads(backstory("erase", "--json").stdout)["messages"] == 1
    assert json.loads(backstory("search", "Leeds", "--json").stdout)["hits"] == []
    assert "facts 1" in backstory("import", "export.jsonl").stdout
    assert "home = Leeds" in backstory("facts").stdout


def test_the_profile_is_read_and_edited(backstory, client, user):
    (source,) = client.append(user, "t", [{"role": "user", "content": "I live in Leeds"}])
    assert f"home: Leeds  (message {source})" in backstory("facts").stdout
    assert "pinned" in backstory("facts", "--pin", "home").stdout
    backstory("facts", "--set", "home", "York")
    assert [(line.value, line.pinned) for line in client.profile(user)] == [("York", True)]
    assert json.loads(backstory("facts", "--remove", "home", "--json").stdout)["profile"] == []


def test_the_terminal_chat_shows_what_it_recalled(backstory):
    ended = backstory("chat", typed="Call me Captain.\n/new\nWhat's my name?\n")
    assert "Captain" in ended.stdout.splitlines()[-1]
    assert "user: Call me Captain." in ended.stderr


def test_stored_text_cannot_drive_the_terminal(backstory, client, user):
    client.append(user, "t", [{"role": "user", "content": "heron \x1b[2J"}])
    assert "\x1b" not in backstory("search", "heron").stdout


def test_weights_are_fitted_on_ones_own_conversations(run, tmp_path):
    def conversation(*things):
        said = [
            {"id": n, "role": "user", "content": f"I bought a {thing}", "created_at": "2024-01-01"}
            for n, thing in enumerate(things)
        ]
        asked = [{"question": f"Any {thing}?", "evidence": [n]} for n, thing in enumerate(things)]
        return {"messages": said, "questions": asked}

    good = conversation("kayak", "violin", "toaster"), conversation("ladder", "parrot", "tent")
    early = {"question": "Any boat?", "evidence": [[0, 1]], "after": 1, "asked_at": "2024-02-01"}
    good[0]["questions"].append(early)
    run("backstory", "fit", write_lines(tmp_path / "labels.jsonl", *good))
    weights = json.loads((tmp_path / "weights.json").read_text())
    assert weights["between_people"]["keywords"]["signals"]["keywords"] > 0

    bad = good[0] | {"questions": [{"question": "Any?", "evidence": ["9"]}]}
    refusal = run("backstory", "fit", write_lines(tmp_path / "bad.jsonl", good[1], bad), status=1)
    assert "conversation 2" in refusal.stderr and "'9'" in refusal.stderr


def test_days_are_those_of_the_users_zone(backstory, tmp_path):
    evening = {"role": "user", "content": "I repotted the fig", "created_at": "2024-05-03 19:30"}
    backstory(
        "import", write_lines(tmp_path / "one.jsonl", evening), "--time-zone", "America/Denver"
    )
    assert "2024-05-03" in backstory("search", "fig").stdout
    assert "2024-05-04" in backstory("search", "fig", "--time-zone", "UTC").stdout
    asked = "What did we discuss yesterday?", "--now", "2024-05-04 08:00"
    assert "fig" in backstory("context", *asked, "--time-zone", "America/Denver").stdout
    assert "'Denver'" in backstory("search", "fig", "--time-zone", "Denver", status=2).stderr


def test_a_statement_is_forgotten(backstory, client, user):
    client.append(user, "t", [{"role": "user", "content": "I have asthma. I like jazz."}])
    assert "user: I have asthma." in backstory("forget", "I have asthma", "--dry-run").stdout
    assert "Forgotten: sentences 1" in backstory("forget", "I have asthma").stdout
    assert [hit.text for hit in client.search(user, "jazz")] == ["I like jazz."]
    assert "user: I like jazz." in backstory("forget", "my taste in music").stdout
    (forgetting,) = client.forgettings(user)
    assert forgetting.forgotten.forget_id in backstory("unforget").stdout
    assert "asthma" in backstory("unforget", forgetting.forgotten.forget_id).stdout
    assert "asthma" in client.search(user, "asthma")[0].text


def test_facts_gives_the_later_words(backstory, client, user):
    for text in ("I live in Leeds", "Unpacking at last, the Porto flat is tiny but ours"):
        client.append(user, "t", [{"role": "user", "content": text}])
    assert re.search(r"home: Leeds.*\n +later, .*Porto", backstory("facts").stdout)


def test_an_import_says_what_reading_it_will_take(backstory, tmp_path):
    (path := tmp_path / "chat.jsonl").write_text('{"role": "user", "content": "I row"}\n')
    assert re.search(r"about [\d,]+ tokens", backstory("import", path, "--extract-facts").stderr)
