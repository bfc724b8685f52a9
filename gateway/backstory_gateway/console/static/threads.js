// The list of the user's threads, by their latest activity.

import { owner, threadLink } from "./agents.js";
import { memory } from "./api.js";
import { byId, el, latestOnly } from "./dom.js";
import { count, day, dotted } from "./format.js";
import { go, newThreadId, place } from "./place.js";

const PAGE_SIZE = 50;

const list = byId("threads");
const toggle = byId("threads-toggle");
const nextSignal = latestOnly();
let listedUser;

function entry(thread) {
  const ours = thread.agent === owner().agent;
  const details = dotted(day(thread.updated_at), count(thread.message_count, "message"), !ours && thread.agent);
  const link = el(
    "a",
    { href: threadLink(thread), ariaCurrent: ours && thread.thread_id === place.thread ? "page" : null },
    el("span.preview", { dir: "auto" }, thread.preview || thread.thread_id),
    el("small", {}, details),
  );
  return el("li", {}, link);
}

/** Lists as many threads as were listed before, and `more`. */
export async function showThreads(more = 0) {
  if (listedUser !== place.user) list.replaceChildren();
  listedUser = place.user;
  const [signal, before, threads] = [nextSignal(), list.children.length, []];
  let page_token = "";
  do {
    const request = { user_id: place.user, page_size: PAGE_SIZE, page_token, by_activity: true };
    const page = await memory("ListThreads", request, signal);
    threads.push(...page.threads);
    page_token = page.next_page_token;
  } while (page_token && threads.length < before + more);
  const focused = list.contains(document.activeElement) && document.activeElement.href;
  list.replaceChildren(...threads.map(entry));
  const links = [...list.querySelectorAll("a")];
  (more ? links[before] : links.find(({ href }) => href === focused))?.focus();
  byId("more-threads").hidden = !page_token;
}

// On a phone the list folds away behind its button.
const unfold = (open) => (toggle.ariaExpanded = String(open));
toggle.addEventListener("click", () => unfold(toggle.ariaExpanded === "false"));
list.addEventListener("click", () => unfold(false));

byId("more-threads").addEventListener("click", () => showThreads(PAGE_SIZE));
byId("new-thread").addEventListener("click", () => {
  unfold(false);
  go({ thread: newThreadId() });
  byId("message").focus();
});
