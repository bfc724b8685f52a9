// The notes view. The agent edits the same page, so a save never overwrites a version unseen.

import { owner } from "./agents.js";
import { memory } from "./api.js";
import { byId, el, latestOnly, notify, onSubmit } from "./dom.js";
import { moment } from "./format.js";

const VERSIONS_SHOWN = 20;

const sheet = byId("notes-text");
const nextSignal = latestOnly();
// Whose notes the sheet holds, and the version that the edits started from.
let shown;
let base = { content: "", version: 0 };

const edited = () => sheet.value !== base.content;

function showStatus() {
  const saved = base.version ? `Version ${base.version}, saved ${moment(base.updated_at)}` : "";
  byId("notes-status").textContent = edited() ? "Unsaved changes" : saved;
}

function adopt(notes) {
  sheet.value = notes.content;
  // A text area normalises line endings.
  base = { ...notes, content: sheet.value };
  showStatus();
}

function entry({ version, content, updated_at }, position) {
  const restore = () => edit({ edit: "NOTES_EDIT_RESTORE", restore_version: version });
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
  const request = { ...owner(), page_size: VERSIONS_SHOWN };
  const { versions } = await memory("ListNotesVersions", request, nextSignal());
  byId("versions").replaceChildren(...(versions.length ? versions.map(entry) : [el("p.empty", {}, "None yet.")]));
  return versions[0] ?? { content: "", version: 0 };
}

async function edit(change) {
  const whose = shown;
  try {
    const { notes } = await memory("EditNotes", { ...owner(), ...change });
    if (whose !== shown) return;
    adopt(notes);
    await showVersions();
  } catch (error) {
    if (error.code !== "ABORTED" || whose !== shown) throw error;
    base = await showVersions();
    notify("The notes changed while you were editing: see the newest version below. Save again to replace it.");
  }
}

export function forgetNotes() {
  adopt({ content: "", version: 0 });
  byId("versions").replaceChildren();
}

export async function showNotes() {
  if (shown !== JSON.stringify(owner())) forgetNotes();
  shown = JSON.stringify(owner());
  const latest = await showVersions();
  if (!edited()) adopt(latest);
}

sheet.addEventListener("input", showStatus);
onSubmit(byId("notes-form"), () =>
  edit({ edit: "NOTES_EDIT_OVERWRITE", content: sheet.value, expected_version: base.version }),
);
addEventListener("beforeunload", (event) => edited() && event.preventDefault());
