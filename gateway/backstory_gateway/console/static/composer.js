// The message box. An unsent draft stays in this browser, and is never archived.

import { byId, fit, submitOnEnter } from "./dom.js";
import { draftAt, keepDraft } from "./drafts.js";
import { place } from "./place.js";

const box = byId("message");
const pathOf = (user) => [user, "composer"];

export const draft = () => box.value;

function showDraft(text) {
  if (box.value !== text) box.value = text;
  fit(box);
}

export function setDraft(text, user = place.user) {
  keepDraft(pathOf(user), text);
  if (user === place.user) showDraft(text);
}

/** Puts a refused message back, in front of whatever has been typed since. */
export function giveBack({ text, user_id }) {
  const typed = user_id === place.user ? draft() : draftAt(pathOf(user_id));
  setDraft([text, typed].filter(Boolean).join("\n\n"), user_id);
}

export function showComposer({ enabled, hint }) {
  box.disabled = byId("send").disabled = !enabled;
  byId("hint").textContent = hint;
  showDraft(draftAt(pathOf(place.user)) ?? "");
}

export function setAnswering(answering) {
  if (box.form.contains(document.activeElement)) box.focus();
  byId("send").hidden = answering;
  byId("stop").hidden = !answering;
}

box.addEventListener("input", () => setDraft(box.value));
submitOnEnter(box);
