"""The documents view."""

import pytest
from playwright.async_api import expect

from tests.console.steps import (
    answer_dialog,
    button,
    press,
    visit,
    write,
)

pytestmark = pytest.mark.asyncio(loop_scope="session")

MARKUP = "<img src=x onerror=alert(1)>"


async def test_documents_are_uploaded_read_and_deleted(page, modelless, user):
    files = {f"{MARKUP}.md": f"# Café\n{MARKUP}".encode(), "b.txt": b"Two", "c.txt": b"Caf\xe9"}
    await visit(page, modelless.http_url, user, view="documents")
    await expect(page.locator("#document-list > *").first).to_be_visible()
    await write(page.get_by_label("Collection", exact=True), user)
    await page.get_by_label("Files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )
    await press(button(page, "Upload"))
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
