// Text that is typed but not yet sent or saved. It stays in this browser, under its user's id.

import { notify } from "./dom.js";
import { Shelf } from "./shelf.js";

// Each tab may be writing its own draft of one thing. So a path holds a list of them, for whichever
// tab opens next, and each tab keeps a copy of its own, which no other tab can remove.
const everyTab = new Shelf("draft");
const thisTab = new Shelf("draft", sessionStorage);
// By path, the draft that this tab last showed, as JSON. Typing or saving replaces only that one.
const shown = new Map();

const listAt = (path) => [everyTab.get(path) ?? []].flat();

export const allDrafts = () => everyTab.values().flat();

export function draftAt(path) {
  const draft = thisTab.get(path) ?? listAt(path).at(-1);
  shown.set(JSON.stringify(path), JSON.stringify(draft));
  return draft;
}

/** An empty `draft` drops it. */
export function keepDraft(path, draft) {
  const list = listAt(path).filter((other) => JSON.stringify(other) !== shown.get(JSON.stringify(path)));
  shown.set(JSON.stringify(path), JSON.stringify(draft));
  thisTab.delete(path);
  if (draft) {
    list.push(draft);
    thisTab.set(path, draft);
  }
  if (list.length === 0) everyTab.delete(path);
  else if (!everyTab.set(path, list)) notify("This browser has no room to keep what you typed. Don't leave it unsaved.");
}

/** Drops all the drafts under a path, once what they were about is deleted. */
export function dropDrafts(path) {
  everyTab.delete(path);
  thisTab.delete(path);
}
