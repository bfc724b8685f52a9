// The notes view. The agent edits the same page, so a save never overwrites a version unseen.

import { owner } from "./agents.js";
import { listAll, memory } from "./api.js";
import { byId, confirmed, el, keepingFocus, latestOnly, notify, once, onSubmit } from "./dom.js";
import { draftAt, keepDraft } from "./drafts.js";
import { moment } from "./format.js";

const NONE = { content: "", version: 0 };

const sheet = byId("notes-text");
const nextSignal = latestOnly();
// The version that the edits started from.
let base = NONE;

const draftPath = () => [owner().user_id, "notes", owner().agent];
// A text area normalises line endings.
const edited = () => sheet.value !== base.content.replace(/\r\n?/g, "\n");

function showStatus() {
  const saved = base.version ? `Version ${base.version}, saved ${moment(base.updated_at)}` : "";
  byId("notes-status").textContent = edited() ? "Unsaved changes, kept in this browser" : saved;
  byId("discard-notes").hidden = !edited();
}

function show(notes, text = notes.content) {
  base = notes;
  if (sheet.value !== text) sheet.value = text;
  showStatus();
}

function keep() {
  keepDraft(draftPath(), edited() && { base, text: sheet.value });
  showStatus();
}

const mayDiscard = async () =>
  !edited() || confirmed("Discard your changes?", "What you typed in the notes isn't saved.", "Discard");

function entry({ version, content, updated_at }, position) {
  const restore = async () => (await mayDiscard()) && edit({ edit: "NOTES_EDIT_RESTORE", restore_version: version });
  return el(
    "details.entry",
    {},
    el(
      "summary",
      {},
      el("span.key", {}, `Version ${version}`),
      el("bdi.value.preview", {}, content.slice(0, 200) || "(empty)"),
      el("small", {}, moment(updated_at)),
    ),
    el("pre", { dir: "auto" }, content),
    position > 0 && el("div.row", {}, el("button", { onclick: restore }, "Restore")),
  );
}

/** Lists the versions, and returns the latest. */
async function showVersions() {
  const versions = await listAll("ListNotesVersions", "versions", owner(), nextSignal());
  const entries = versions.length ? versions.map(entry) : [el("p.empty", {}, "None yet.")];
  keepingFocus(() => byId("versions").replaceChildren(...entries), sheet);
  return versions[0] ?? NONE;
}

const edit = once(async (change) => {
  const [path, sent] = [draftPath(), sheet.value];
  const isOpen = () => JSON.stringify(path) === JSON.stringify(draftPath());
  try {
    const { notes } = await memory("EditNotes", { ...owner(), ...change });
    if (!isOpen()) return draftAt(path)?.text === sent && keepDraft(path, "");
    // What was typed meanwhile stays.
    show(notes, sheet.value === sent ? notes.content : sheet.value);
    keep();
    await showVersions();
  } catch (error) {
    if (error.code !== "ABORTED" || !isOpen()) throw error;
    base = await showVersions();
    keep();
    notify("The notes changed while you were editing: see the newest version below. Save again to replace it.");
  }
});

async function showLatest() {
  const latest = await showVersions();
  if (!edited()) show(latest);
}

export async function showNotes() {
  const draft = draftAt(draftPath());
  show(draft?.base ?? NONE, draft?.text);
  byId("versions").replaceChildren();
  await showLatest();
}

sheet.addEventListener("input", keep);
onSubmit(byId("notes-form"), () =>
  edited() && edit({ edit: "NOTES_EDIT_OVERWRITE", content: sheet.value, expected_version: base.version }),
);
byId("discard-notes").addEventListener("click", async () => {
  if (!(await mayDiscard())) return;
  keepDraft(draftPath(), "");
  sheet.focus();
  show(base);
  await showLatest();
});
