// The documents view: the tenant's collections, to upload to, read and delete.

import { listAll, memory } from "./api.js";
import { byId, confirmed, el, keepingFocus, latestOnly, notify, once, onSubmit } from "./dom.js";
import { count, day, dotted } from "./format.js";

const READABLE = /\.(md|markdown|mdx|txt|text|rst)$/i;
// Laying out megabytes of text would freeze the page.
const CHARACTERS_SHOWN = 200000;

const field = byId("collection");
const status = byId("documents-status");
const nextSignal = latestOnly();

function entry(collection, { name, passages, updated_at }) {
  const text = el("pre", { dir: "auto" });
  const read = async ({ target }) => {
    if (!target.open || text.textContent) return;
    const { content } = await memory("GetDocument", { collection, name });
    const rest = content.length - CHARACTERS_SHOWN;
    text.textContent = content.slice(0, CHARACTERS_SHOWN) + (rest > 0 ? `\n… and ${count(rest, "more character")}` : "");
  };
  const remove = async () => {
    if (!(await confirmed("Delete this document?", `“${name}” goes for good, for every user.`, "Delete"))) return;
    await memory("DeleteDocument", { collection, name });
    await showDocuments();
  };
  return el(
    "details.entry",
    { ontoggle: read },
    el(
      "summary",
      {},
      el("span.key", {}, count(passages, "passage")),
      el("bdi.value", {}, name),
      el("small", {}, day(updated_at)),
    ),
    text,
    el("div.row", {}, el("button.danger", { onclick: once(remove) }, "Delete")),
  );
}

/** Gives [] where an end user's token may not list collections. They can still name one. */
async function listCollections(signal) {
  try {
    return await listAll("ListCollections", "collections", {}, signal);
  } catch (error) {
    if (error.code === "PERMISSION_DENIED") return [];
    throw error;
  }
}

function choice({ name, documents }) {
  const onclick = () => {
    field.value = name;
    return showDocuments();
  };
  const ariaPressed = String(name === field.value);
  const label = [el("bdi", {}, name), " ", el("small", {}, documents.toLocaleString())];
  return el("button", { name: `collection ${name}`, onclick, ariaPressed }, label);
}

export async function showDocuments() {
  const signal = nextSignal();
  status.textContent = "";
  const collections = await listCollections(signal);
  field.value ||= collections[0]?.name ?? "";
  keepingFocus(() => byId("collections").replaceChildren(...collections.map(choice)), field);
  const collection = field.value;
  let documents = null;
  try {
    if (collection) documents = await listAll("ListDocuments", "documents", { collection }, signal);
  } catch (error) {
    if (error.reason !== "COLLECTION_NOT_FOUND") throw error;
  } finally {
    if (!signal.aborted) {
      const entries = documents?.map((one) => entry(collection, one)) ?? [];
      if (entries.length === 0) entries.push(el("p.empty", {}, "No documents yet."));
      keepingFocus(() => byId("document-list").replaceChildren(...entries), field);
      byId("delete-collection").hidden = !documents;
    }
  }
}

async function textOf(file) {
  if (!READABLE.test(file.name)) throw new Error("it is not Markdown or text; use backstory documents sync");
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    throw new Error("it is not UTF-8 text");
  }
}

async function upload() {
  const collection = field.value;
  const files = [...byId("files").files];
  const skipped = [];
  for (const [done, file] of files.entries()) {
    status.textContent = `Uploading ${done + 1} of ${files.length}…`;
    try {
      await memory("PutDocument", { collection, name: file.name, content: await textOf(file) });
    } catch (error) {
      skipped.push(`Skipped ${file.name}: ${error.message}.`);
    }
  }
  byId("files").value = "";
  notify(skipped.join(" "));
  await showDocuments();
  status.textContent = dotted(`Stored ${count(files.length - skipped.length, "document")}`, skipped.length > 0 && `${skipped.length} skipped`);
}

async function deleteCollection() {
  const collection = field.value;
  const text = `“${collection}” and all its documents go for good, for every user.`;
  if (!(await confirmed("Delete this collection?", text, "Delete"))) return;
  await memory("DeleteCollection", { collection });
  field.value = "";
  field.focus();
  await showDocuments();
}

onSubmit(byId("upload-form"), once(upload));
field.addEventListener("change", showDocuments);
byId("delete-collection").addEventListener("click", once(deleteCollection));
