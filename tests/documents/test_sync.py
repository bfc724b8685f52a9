"""`backstory documents`, and the Python client's methods beneath it."""

import json

import pytest

from backstory import Client
from backstory.cli.main import main
from backstory.errors import InvalidArgument
from tests.documents.made_up import paragraph, pdf_file, text, word_file
from tests.harness import Service

PAGE = "<meta charset=windows-1252><h1>Café</h1><script>track()</script><p>We open at nine.</p>"
WORD = word_file(
    paragraph("Parking", look='<w:pStyle w:val="Heading1"/>'), paragraph("The garage is free.")
)
PDF = pdf_file([text(50, 100, "Dogs are welcome.")])


@pytest.fixture(scope="module")
def gateway(memory):
    with Service("gateway", memory_address=memory.address) as service:
        yield service


@pytest.fixture
def client(gateway):
    with Client(gateway.address) as connected:
        yield connected


@pytest.fixture
def backstory(gateway, capsys):
    def run(*words, status=0):
        assert main([*map(str, words), "--url", gateway.http_url]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def sync(backstory, user, tmp_path):
    """Writes files to the folder, and syncs it to a collection that is named after the user."""

    def run(files, *flags, status=0):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(data)
        ended = backstory("documents", "sync", user, tmp_path, "--json", *flags, status=status)
        report = json.loads(ended.out)
        assert all(name in ended.err for name in report["skipped"])
        return {key: value for key, value in report.items() if value}

    return run


def contents(client, collection):
    names = [document.name for document in client.documents(collection)]
    return {name: client.get_document(collection, name).content for name in names}


def test_sync_sends_what_changed_and_removes_only_when_told(sync, client, user, tmp_path):
    assert sync({"a.md": b"One", "sub/b.txt": b"Two", ".git/c.md": b"Hidden"}) == {"stored": 2}
    client.put_document(user, "a.md", "One", metadata={"url": "/a"})
    assert sync({"a.md": b"Uno"}) == {"stored": 1, "unchanged": 1}
    assert client.get_document(user, "a.md").document.metadata["url"] == "/a"
    (tmp_path / "sub/b.txt").unlink()
    assert sync({}) == {"unchanged": 1, "missing": ["sub/b.txt"]}
    assert sync({}, "--delete", "--exclude", "sub") == {"unchanged": 1}
    assert sync({}, "--delete") == {"unchanged": 1, "deleted": 1}
    assert contents(client, user) == {"a.md": "Uno"}


def test_an_unreadable_file_is_named_and_skipped_and_its_document_stays(sync, client, user):
    sync({"menu.txt": b"Tea"})
    bad = {"menu.txt": b"Caf\xe9", "a.pdf": b"Hi", "a.docx": b"Hi", "a.png": b"Hi", "a.md": b"\n"}
    bad |= {"nul.txt": b"a Hi there \0"}
    report = sync(bad | {"wide.txt": "Café".encode("utf-16")}, "--delete", status=1)
    assert report["skipped"].keys() == bad.keys()
    assert contents(client, user) == {"menu.txt": "Tea", "wide.txt": "Café"}
    sync({"plain.txt": "Café".encode()}, "--encoding", "cp1252", status=1)
    assert set(contents(client, user).values()) == {"Café"}


def test_an_empty_folder_deletes_nothing(backstory, client, user, tmp_path):
    client.put_document(user, "a.md", "One")
    assert "no files" in backstory("documents", "sync", user, tmp_path, "--delete", status=1).err
    assert contents(client, user) == {"a.md": "One"}


def test_a_file_that_is_read_in_part_is_stored_and_named(sync, client, user):
    data = pdf_file([text(50, 100, "Hello.")], [text(50, 100, "7KH$IHH$LV", font="Nameless")])
    report = sync({"a.pdf": data}, status=1)
    assert report == {"stored": 1, "partial": {"a.pdf": "these pages need OCR: 2"}}


def test_html_pdf_and_word_are_read_with_their_headings(sync, client, user):
    sync({"hours.HTML": PAGE.encode("cp1252"), "pets.pdf": PDF, "parking.docx": WORD})
    hits = client.search(user, "opening hours, parking and dogs", collections=[user])
    assert {(hit.document.name, hit.document.heading, hit.text) for hit in hits} == {
        ("hours.HTML", "Café", "We open at nine."),
        ("parking.docx", "Parking", "The garage is free."),
        ("pets.pdf", "page 1", "Dogs are welcome."),
    }


def test_html_keeps_only_the_links_that_lead_somewhere(sync, client, user):
    inner, outer = '<a href="faq.html#vat" title="FAQ">vat_rate</a>', "https://shop.example/a.html"
    sync({"tax.html": f'<p>Set the\n{inner} on <a href="{outer}">this page</a>.</p>'.encode()})
    (hit,) = client.search(user, "vat_rate", collections=[user])
    assert hit.text == f"Set the vat_rate on [this page]({outer})."


def test_a_context_draws_on_a_document_and_on_an_earlier_message(sync, backstory, client, user):
    sync({"refunds.md": b"# Refunds\nBroken goods are refunded within 14 days."})
    client.append(user, "monday", [{"role": "user", "content": "My teapot came broken."}])
    question = "Is my broken teapot refunded?"
    shown = backstory("context", question, "--user", user, "--collection", user).out
    assert "[refunds.md: Refunds]\n> Broken goods" in shown
    assert "My teapot came broken." in shown
    assert "refunds.md: Refunds" in backstory("search", question, "--collection", user).out
    context = client.context(user, "t", [{"role": "user", "content": question}], collections=user)
    assert "refunds.md" in [hit.document.name for hit in context.report.recalled]


def test_a_collection_is_exported_deleted_and_restored(backstory, client, user, tmp_path):
    documents = {"a.md": "Café\r\n\u2028", "b/c": "Call 415-555-0134"}
    for name, content in documents.items():
        client.put_document(user, name, content, metadata={"tags": [name]})
    file = tmp_path / "export.jsonl"
    backstory("documents", "export", user, "-o", file)
    assert client.delete_collection(user)
    assert user not in backstory("documents", "list").out
    assert "2 stored" in backstory("documents", "restore", user, file).out
    assert contents(client, user) == documents
    assert backstory("documents", "export", user).out == file.read_text()
    assert "b/c" in backstory("documents", "list", user).out

    file.write_bytes(file.read_bytes()[:-9])
    assert "line 2" in backstory("documents", "restore", user, file, status=1).err


def test_the_client_redacts_the_kinds_that_it_is_given(client, user):
    client.put_document(user, "a", "Call 415-555-0134", redact=["phone_numbers"])
    assert contents(client, user) == {"a": "Call [REDACTED_PHONE]"}
    with pytest.raises(InvalidArgument, match="phone_numbers"):
        client.put_document(user, "a", "Hi", redact=["phones"])
