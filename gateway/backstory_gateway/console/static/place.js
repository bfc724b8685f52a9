// Where the console is: view, user, agent and thread. It lives in the URL's fragment, so reloads,
// links and the back button work, and no id reaches a proxy's log.

import { randomId } from "./api.js";
import { boundUser } from "./credential.js";
import { Shelf } from "./shelf.js";

const visits = new Shelf("place");

export const place = {};
export const newThreadId = () => randomId(6);

/** Brings `place` up to date with the URL. A bare URL resumes the last visit. */
export function readPlace() {
  const fragment = new URLSearchParams(location.hash.slice(1) || visits.get(["last"]) || "");
  Object.assign(place, {
    view: fragment.get("view") || "chat",
    user: boundUser ?? (fragment.get("user") || "me"),
    agent: fragment.get("agent") || "default",
    thread: fragment.get("thread") || newThreadId(),
    // A message to scroll to, and the characters to mark in it, as in `120-480`.
    message: fragment.get("message") ?? "",
    range: fragment.get("range") ?? "",
  });
  history.replaceState(null, "", linkTo({ message: place.message, range: place.range }));
  visits.set(["last"], linkTo({}).slice(1));
}

export function linkTo(changes) {
  const fields = Object.entries({ ...place, message: "", range: "", ...changes });
  return `#${new URLSearchParams(fields.filter(([, value]) => value))}`;
}

/** Unlike a link, this takes effect at once: the next keystroke is already in the new place. */
export function go(changes) {
  history.pushState(null, "", linkTo(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
