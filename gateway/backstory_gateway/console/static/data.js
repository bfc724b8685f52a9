// The data view: export and erase.

import { memory, stream } from "./api.js";
import { forgetLocally } from "./chat.js";
import { byId, el, once, onSubmit } from "./dom.js";
import { count } from "./format.js";
import { place } from "./place.js";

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
  let records = 0;
  for await (const { lines } of stream("MemoryService/ExportUser", { user_id })) {
    chunks.push(new Blob(lines.map((line) => `${line}\n`)));
    records += lines.length;
  }
  const href = URL.createObjectURL(new Blob(chunks, { type: "application/jsonl" }));
  el("a", { href, download: `backstory-${user_id}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  status.textContent = `Exported ${count(records, "record")}.`;
}

async function erase() {
  const user_id = place.user;
  await forgetLocally(user_id);
  const { messages, threads, facts, notes } = await memory("EraseUser", { user_id });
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
