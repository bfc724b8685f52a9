// The facts view: what holds now or held at a date, and how each fact came to be.

import { owner } from "./agents.js";
import { listAll, memory } from "./api.js";
import { byId, el, latestOnly, onSubmit } from "./dom.js";
import { count, day, dotted } from "./format.js";
import { place } from "./place.js";

const HEADINGS = { fact: "About them", preference: "Preferences", project: "Projects", context: "Context" };
const ORIGINS = { rule: "read by a rule", model: "read by the model", api: "stated directly" };
const SOURCES_SHOWN = 3;
const QUOTE_LENGTH = 280;

const nextSignal = latestOnly();

async function quote(user_id, { message_id, origin, stated_at }) {
  const source = el("p.source", {}, dotted(ORIGINS[origin] ?? origin, day(stated_at)));
  if (!message_id) return source;
  const request = { user_id, key: message_id, length: QUOTE_LENGTH };
  const { content, total_length } = await memory("FetchContent", request);
  const text = total_length > QUOTE_LENGTH ? `${content}…` : content;
  return el("div", {}, el("blockquote", { dir: "auto" }, text), source);
}

async function period(user_id, { value, valid_from, valid_until, sources }) {
  const dates = valid_until ? `${day(valid_from)} to ${day(valid_until)}` : `since ${day(valid_from)}`;
  return el(
    valid_until ? "li.past" : "li",
    {},
    el("p", {}, el("bdi.value", {}, value), el("small", {}, dates)),
    await Promise.all(sources.slice(-SOURCES_SHOWN).map((source) => quote(user_id, source))),
  );
}

function entry(user_id, fact) {
  const identity = { user_id, agent: fact.agent, type: fact.type, key: fact.key };
  const timeline = el("ol.timeline");

  async function loadHistory() {
    const { facts } = await memory("GetFactHistory", identity);
    timeline.replaceChildren(...(await Promise.all(facts.reverse().map((one) => period(user_id, one)))));
  }

  async function forget() {
    if (!confirm(`Forget “${fact.key}” and its history? This can't be undone.`)) return;
    await memory("DeleteFact", identity);
    await showFacts();
  }

  return el(
    "details.entry",
    { ontoggle: ({ target }) => target.open && loadHistory() },
    el(
      "summary",
      {},
      el("span.key", {}, fact.key),
      el("bdi.value", {}, fact.value),
      el("small", {}, dotted(fact.pinned && "pinned", fact.agent, `since ${day(fact.valid_from)}`)),
    ),
    timeline,
    el(
      "div.row.spread",
      {},
      el("small", {}, `Shown in ${count(fact.access_count, "context")}`),
      el("button.danger", { onclick: forget }, "Forget"),
    ),
  );
}

export async function showFacts() {
  const user_id = place.user;
  const date = byId("as-of").value;
  const request = { user_id, as_of: date ? new Date(`${date}T23:59:59.999`) : undefined };
  byId("fact-list").replaceChildren();
  const facts = await listAll("ListFacts", "facts", request, nextSignal());
  const groups = Object.entries(HEADINGS).flatMap(([type, heading]) => {
    const entries = facts.filter((fact) => fact.type === type).map((fact) => entry(user_id, fact));
    return entries.length ? [el("h2", {}, heading), ...entries] : [];
  });
  const none = date ? "Nothing was known on that day." : "No facts yet. Say “I live in Porto” in a chat.";
  byId("fact-list").replaceChildren(...(groups.length ? groups : [el("p.empty", {}, none)]));
}

byId("as-of").addEventListener("change", showFacts);
onSubmit(byId("fact-form"), async () => {
  const form = byId("fact-form");
  const { type, key, value, pinned } = Object.fromEntries(new FormData(form));
  await memory("PutFact", { ...owner(), type, key, value, pinned: Boolean(pinned) });
  form.reset();
  byId("as-of").value = "";
  await showFacts();
});
