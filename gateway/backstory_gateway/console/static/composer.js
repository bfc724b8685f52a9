// The message box. An unsent draft stays in this browser, and is never archived.

import { byId } from "./dom.js";
import { place } from "./place.js";
import { Shelf } from "./shelf.js";

const box = byId("message");
const drafts = new Shelf(localStorage, "draft");

export const draft = () => box.value;

function fit() {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

export function setDraft(text, user = place.user) {
  if (text) drafts.set(user, text);
  else drafts.delete(user);
  if (user !== place.user) return;
  if (box.value !== text) box.value = text;
  fit();
}

/** Puts a refused message back, in front of whatever has been typed since. */
export function giveBack({ text, user_id }) {
  const typed = user_id === place.user ? draft() : drafts.get(user_id);
  setDraft([text, typed].filter(Boolean).join("\n\n"), user_id);
}

export function showComposer({ enabled, hint }) {
  box.disabled = byId("send").disabled = !enabled;
  byId("hint").textContent = hint;
  setDraft(drafts.get(place.user) ?? "");
}

export function setAnswering(answering) {
  if (box.form.contains(document.activeElement)) box.focus();
  byId("send").hidden = answering;
  byId("stop").hidden = !answering;
}

box.addEventListener("input", () => setDraft(box.value));
box.addEventListener("keydown", (event) => {
  // Enter also confirms a word in an input method; Safari tells that only by the key code.
  const composing = event.isComposing || event.keyCode === 229;
  if (event.key === "Enter" && !event.shiftKey && !composing) {
    event.preventDefault();
    box.form.requestSubmit();
  }
});
