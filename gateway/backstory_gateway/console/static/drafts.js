// Text that is typed but not yet sent or saved. It stays in this browser, under its user's id.

import { notify } from "./dom.js";
import { Shelf } from "./shelf.js";

export const drafts = new Shelf("draft");

/** An empty `draft` drops it. */
export function keepDraft(path, draft) {
  if (!draft) drafts.delete(path);
  else if (!drafts.set(path, draft)) notify("This browser has no room to keep what you typed. Don't leave it unsaved.");
}
