// The documents view: the tenant's collections, to upload to, read and delete.

import { listAll, memory } from "./api.js";
import { byId, confirmed, el, keepingFocus, latestOnly, notify, once, onSubmit } from "./dom.js";
import { count, day, dotted } from "./format.js";
import { passages } from "./passage.js";
import { newThreadId, place } from "./place.js";
import { Shelf } from "./shelf.js";

const READABLE = /\.(md|markdown|mdx|txt|text|rst)$/i;
// Laying out megabytes of text would freeze the page.
const CHARACTERS_SHOWN = 200000;
const INDEXING_POLL_MS = 3000;
const TRIAL_HITS = 5;

const field = byId("collection");
const status = byId("documents-status");
const list = byId("document-list");
const chosen = new Shelf("collection", sessionStorage);
const nextSignal = latestOnly();

function entry(collection, { name, passages: size, updated_at, indexing }) {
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
      el("span.key", {}, indexing ? "indexing…" : count(size, "passage")),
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

function choose(collection) {
  chosen.set([], collection);
  field.value = collection;
  return showDocuments();
}

function choice({ name, documents }) {
  const ariaPressed = String(name === field.value);
  const label = [el("bdi", {}, name), " ", el("small", {}, documents.toLocaleString())];
  return el("button", { name: `collection ${name}`, onclick: () => choose(name), ariaPressed }, label);
}

/** Gives null if there is no such collection. */
async function listDocuments(collection, signal) {
  try {
    return collection ? await listAll("ListDocuments", "documents", { collection }, signal) : null;
  } catch (error) {
    if (error.reason === "COLLECTION_NOT_FOUND") return null;
    throw error;
  }
}

/** Lists the documents again once fewer of them are being indexed. */
async function awaitIndexing(collection, documents, signal) {
  const unfinished = (all) => all?.filter(({ indexing }) => indexing).length;
  while (unfinished(documents) && place.view === "documents") {
    await new Promise((resolve) => setTimeout(resolve, INDEXING_POLL_MS));
    if (unfinished(await listDocuments(collection, signal)) !== unfinished(documents)) return showDocuments();
  }
}

/** Names are compared byte for byte, so the space is pointed out and not removed. */
function pointOutSpace() {
  const trimmed = field.value.trim();
  byId("collection-space").hidden = !trimmed || trimmed === field.value;
  byId("trim-collection").textContent = `Use “${trimmed}”`;
}

export async function showDocuments() {
  const signal = nextSignal();
  const show = (entries) => keepingFocus(() => list.replaceChildren(...entries), field);
  status.textContent = "";
  byId("trial-hits").replaceChildren();
  let documents = null;
  try {
    const collections = await listCollections(signal);
    field.value ||= chosen.get([]) || (collections[0]?.name ?? "");
    keepingFocus(() => byId("collections").replaceChildren(...collections.map(choice)), field);
    pointOutSpace();
    const collection = field.value;
    documents = await listDocuments(collection, signal);
    show(documents?.length ? documents.map((one) => entry(collection, one)) : [el("p.empty", {}, "No documents yet.")]);
    if (documents?.some(({ indexing }) => indexing)) awaitIndexing(collection, documents, signal);
  } catch (error) {
    if (!signal.aborted) show([el("p.empty", {}, `The documents can't be listed: ${error.message}`)]);
    throw error;
  } finally {
    if (!signal.aborted) byId("delete-collection").hidden = byId("trial").hidden = !documents;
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
  const [collection, files] = [field.value, [...byId("files").files]];
  const twin = files.find((file, at) => files.findIndex(({ name }) => name === file.name) < at);
  if (twin) return notify(`Two files are named ${twin.name}, and one would replace the other. Nothing was uploaded: rename one.`);
  const stored = await listDocuments(collection);
  if (!stored && collection !== collection.trim()) {
    return notify("A new collection's name can't begin or end with a space. Nothing was uploaded.");
  }
  const skipped = [];
  let indexing = 0;
  for (const [done, file] of files.entries()) {
    status.textContent = `Uploading ${done + 1} of ${files.length}…`;
    // A put replaces the metadata too, and a file has none to give.
    const metadata = stored?.find(({ name }) => name === file.name)?.metadata;
    try {
      const reply = await memory("PutDocument", { collection, name: file.name, content: await textOf(file), metadata });
      if (reply.document.indexing) indexing++;
    } catch (error) {
      skipped.push(`Skipped ${file.name}: ${error.message.replace(/\.$/, "")}.`);
    }
  }
  byId("files").value = "";
  notify(skipped.join(" "));
  await choose(collection);
  const ready = files.length - skipped.length - indexing;
  status.textContent = dotted(
    ready > 0 && `Stored ${count(ready, "document")}`,
    indexing > 0 && `Still indexing ${count(indexing, "document")}; until then an earlier version answers, if there is one`,
    skipped.length > 0 && `${skipped.length} skipped`,
  );
}

/** Shows what the collection gives for a question, which needs neither a model nor an agent. */
async function tryQuestion() {
  // A filter doesn't apply to documents, and this one matches none of the user's messages.
  const scope = { user_id: place.user, collections: [field.value], filter: { thread_ids: [newThreadId()] } };
  const { hits } = await memory("Search", { ...scope, query: byId("trial-query").value, limit: TRIAL_HITS, explain: true });
  byId("trial-hits").replaceChildren(...(hits.length ? passages(hits) : [el("li.empty", {}, "Nothing matches.")]));
}

async function deleteCollection() {
  const collection = field.value;
  const text = `“${collection}” and all its documents go for good, for every user.`;
  if (!(await confirmed("Delete this collection?", text, "Delete"))) return;
  await memory("DeleteCollection", { collection });
  field.focus();
  await choose("");
}

onSubmit(byId("upload-form"), once(upload));
onSubmit(byId("trial"), once(tryQuestion));
field.addEventListener("input", pointOutSpace);
field.addEventListener("change", () => choose(field.value));
byId("trim-collection").addEventListener("click", () => {
  field.focus();
  return choose(field.value.trim());
});
byId("delete-collection").addEventListener("click", once(deleteCollection));
