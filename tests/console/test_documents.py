"""The documents view."""

import pytest
from playwright.async_api import Page, expect

from tests.console.steps import (
    answer_dialog,
    button,
    enter,
    press,
    store,
    visit,
    write,
)

pytestmark = pytest.mark.asyncio(loop_scope="session")

MARKUP = "<img src=x onerror=alert(1)>"


async def upload(page: Page, collection: str, *files: tuple[str, bytes]) -> None:
    await expect(page.locator("#document-list > *").first).to_be_visible()
    await write(page.get_by_label("Collection", exact=True), collection)
    await page.get_by_label("Files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files]
    )
    await press(button(page, "Upload"))


async def test_documents_are_uploaded_read_and_deleted(page, modelless, user):
    files = {f"{MARKUP}.md": f"# Café\n{MARKUP}".encode(), "b.txt": b"Two", "c.txt": b"Caf\xe9"}
    await visit(page, modelless.http_url, user, view="documents")
    await upload(page, user, *files.items())
    await expect(page.locator("#documents-status")).to_have_text("Stored 2 documents · 1 skipped")
    await expect(page.get_by_role("alert")).to_have_text("Skipped c.txt: it is not UTF-8 text.")

    names = page.locator("#document-list .value")
    await expect(names).to_have_text([f"{MARKUP}.md", "b.txt"])
    await press(page.locator("#document-list summary").first)
    await expect(page.locator("#document-list pre").first).to_have_text(f"# Café\n{MARKUP}")
    await press(button(page, "Delete"))
    await answer_dialog(page, "Delete")
    await expect(names).to_have_text(["b.txt"])
    assert len(modelless.call("ListDocuments", collection=user)["documents"]) == 1

    await press(button(page, "Delete collection"))
    await answer_dialog(page, "Delete")
    await expect(page.locator("#collections")).not_to_contain_text(user)
    assert user not in str(modelless.call("ListCollections"))


async def test_a_replaced_document_keeps_its_metadata_and_is_recalled(page, modelless, user):
    place, metadata = {"collection": user, "name": "refunds.md"}, {"url": "/help/refunds"}
    modelless.call("PutDocument", **place, content="Refunds take 30 days.", metadata=metadata)
    modelless.call("PutDocument", collection="a first one", name="other.md", content="Other.")
    store(modelless, user, "My refunds take ages.")
    await visit(page, modelless.http_url, user, view="documents")
    await upload(page, user, ("refunds.md", b"Refunds take 14 days."))
    await expect(page.locator("#documents-status")).to_have_text("Stored 1 document")
    assert modelless.call("GetDocument", **place)["document"]["metadata"] == metadata

    await page.reload()
    await expect(page.get_by_label("Collection", exact=True)).to_have_value(user)
    await enter(page.get_by_label("See what a question recalls"), "How long do refunds take?")
    await expect(page.locator("#trial-hits blockquote")).to_have_text(["Refunds take 14 days."])


@pytest.mark.long
async def test_a_large_document_is_said_to_be_indexing_until_it_is_not(page, modelless, user):
    text = "\n\n".join(["The pump is serviced in spring. " * 8] * 4200)
    await visit(page, modelless.http_url, user, view="documents")
    await upload(page, user, ("manual.md", text.encode()))
    await expect(page.locator("#documents-status")).to_contain_text("Still indexing 1 document")
    await expect(page.locator("#documents-status")).not_to_contain_text("Stored")
    await expect(page.locator("#document-list .key")).to_have_text("indexing…")
    await expect(page.locator("#document-list .key")).to_contain_text("passages")
    modelless.call("DeleteCollection", collection=user)


async def test_two_files_of_one_name_or_a_stray_space_store_nothing(page, modelless, user):
    await visit(page, modelless.http_url, user, view="documents")
    await upload(page, user, ("index.md", b"One"), ("index.md", b"Two"))
    await expect(page.get_by_role("alert")).to_contain_text("Two files are named index.md")

    await upload(page, f"{user} ", ("index.md", b"One"))
    await expect(page.get_by_role("alert")).to_contain_text("can't begin or end with a space")
    assert user not in str(modelless.call("ListCollections"))
    await press(button(page, f"Use “{user}”"))
    await expect(page.locator("#collection-space")).to_be_hidden()
    await press(button(page, "Upload"))
    await expect(page.locator("#document-list .value")).to_have_text(["index.md"])


@pytest.mark.parametrize("method", ["ListCollections", "ListDocuments"])
async def test_a_failed_listing_is_not_an_empty_one(page, modelless, user, method):
    modelless.call("PutDocument", collection=user, name="one.md", content="One.")
    await page.route(f"**/{method}", lambda route: route.abort())
    await visit(page, modelless.http_url, user, view="documents")
    await expect(page.locator("#document-list")).to_contain_text("can't be listed")
