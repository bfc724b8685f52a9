// The data view: export and erase.

import { memory, stream } from "./api.js";
import { closeThread } from "./chat.js";
import { byId, el, notify, once, onSubmit } from "./dom.js";
import { dropDrafts } from "./drafts.js";
import { count } from "./format.js";
import { discardAfter } from "./outbox.js";
import { place } from "./place.js";
import { queries } from "./search.js";
import { remarks } from "./turn.js";

const status = byId("data-status");

export function showData() {
  byId("data-user").textContent = place.user;
  byId("erase-form").reset();
  byId("erase").disabled = true;
  status.textContent = "";
}

// Saved only once it is whole, so that a broken export can't pass for a backup.
async function exportUser() {
  const user_id = place.user;
  const chunks = [];
  // The first line is a header, and the last marks the end.
  let [records, last] = [-2, "{}"];
  notify("");
  status.textContent = "";
  for await (const { lines } of stream("MemoryService/ExportUser", { user_id })) {
    chunks.push(new Blob(lines.map((line) => `${line}\n`)));
    records += lines.length;
    last = lines.at(-1) ?? last;
  }
  if (!JSON.parse(last).end) return notify("The export ended early, so nothing was saved. Try again.");
  if (records === 0) return notify(`Nothing is kept on “${user_id}”, so there is nothing to export. Check the user's name.`);
  const href = URL.createObjectURL(new Blob(chunks, { type: "application/jsonl" }));
  el("a", { href, download: `backstory-${user_id}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  status.textContent = `Exported ${count(records, "record")}.`;
}

async function erase() {
  const user_id = place.user;
  closeThread();
  const { messages, threads, facts, notes } = await discardAfter(() => memory("EraseUser", { user_id }), user_id);
  dropDrafts([user_id]);
  for (const shelf of [remarks, queries]) shelf.delete([user_id]);
  showData();
  const removed = `${count(messages, "message")} in ${count(threads, "thread")}`;
  status.textContent = `Erased ${removed}, ${count(facts, "fact")} and ${count(notes, "note")}.`;
  status.focus();
}

byId("export").addEventListener("click", once(exportUser));
byId("erase-id").addEventListener("input", ({ target }) => {
  byId("erase").disabled = target.value !== place.user;
});
onSubmit(byId("erase-form"), once(erase));
