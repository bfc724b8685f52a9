// One row of the memory view: a line of the profile or a fact, where it came from, and its past.

import { listAll, memory } from "./api.js";
import { el, whenSeen } from "./dom.js";
import { count, day, dotted, excerpt, folded, words } from "./format.js";

const ORIGINS = { rule: "said", model: "read by the model", api: "stated directly" };
const SOURCES_SHOWN = 3;
// Facts are read from the start of a message.
const CHARACTERS_SEARCHED = 8000;
const SENTENCES = new Intl.Segmenter(undefined, { granularity: "sentence" });

/** Where a key ends with its value, as `likes:tea` does, the part before that. */
export function kindOf({ key, value }) {
  const colon = key.lastIndexOf(":");
  return colon > 0 && folded(key.slice(colon + 1)) === folded(value) ? key.slice(0, colon) : "";
}

export const labelOf = (item) => words(item.isLine ? item.key.split(":")[0] : kindOf(item) || item.key);

/** The sentence that states a value, unless it is forgotten. */
async function saying(user_id, value, message_id) {
  const request = { user_id, key: message_id, length: CHARACTERS_SEARCHED, hide_forgotten: true };
  const { content } = await memory("FetchContent", request);
  const sentences = Array.from(SENTENCES.segment(content), ({ segment }) => segment);
  const sought = folded(value).split(" (")[0];
  const found = sentences.find((sentence) => folded(sentence).includes(sought));
  return excerpt(found ?? (content.includes("[forgotten]") ? "" : content));
}

async function source(user_id, value, { message_id, origin, stated_at }, remark) {
  const quote = message_id && (await saying(user_id, value, message_id));
  const when = el("span", {}, dotted(`${ORIGINS[origin] ?? origin} on ${day(stated_at)}`, remark));
  return el("p.source", {}, quote && quote !== value && [el("q", { dir: "auto" }, quote), " "], when);
}

async function period(user_id, { value, valid_from, valid_until, sources }) {
  const dates = valid_until ? `${day(valid_from)} to ${day(valid_until)}` : `since ${day(valid_from)}`;
  return el(
    valid_until ? "li.past" : "li",
    {},
    el("p", {}, el("bdi.value", {}, value), el("small", {}, dates)),
    await Promise.all(sources.slice(-SOURCES_SHOWN).map((one) => source(user_id, value, one))),
  );
}

/** Each value that an item has had, latest first. */
async function periodsOf(user_id, item) {
  if (!item.slot) return [{ ...item, valid_from: item.sources[0].stated_at }];
  const { facts } = await memory("GetFactHistory", { user_id, ...item.slot });
  if (!item.isLine || !kindOf(item) || facts.at(-1)?.sources[0].origin !== "api") return facts.reverse();
  // Correcting `dog:rex` ends it and begins `dog:max`, at the same instant.
  const { type, valid_from } = facts.at(-1);
  const before = await listAll("ListFacts", "facts", { user_id, type, as_of: new Date(new Date(valid_from) - 1) });
  const others = before.filter((one) => one.key !== item.key && kindOf(one) === kindOf(item));
  return [...facts.reverse(), ...others.filter((one) => one.valid_until === valid_from)];
}

function history(user_id, periods) {
  const timeline = el("ol.timeline");
  const ontoggle = async ({ target }) =>
    target.open && timeline.replaceChildren(...(await Promise.all(periods.map((one) => period(user_id, one)))));
  return el("details.history", { ontoggle }, el("summary", {}, "History"), timeline);
}

/** `item.slot` names its fact, which a line of the profile may lack. `actionsOf` takes the row's body. */
export function factRow(user_id, item, actionsOf) {
  const value = el("p.current", {}, el("bdi.value", {}, item.value));
  const uses = item.access_count > 0 && `shown in ${count(item.access_count, "context")}`;
  const details = el("div.details", {}, el("p.source", {}, "…"));
  const body = el("div.body", {}, value, details);
  const row = el(
    "li.fact",
    {},
    el("p.key", {}, el("bdi", {}, labelOf(item)), item.agent && el("small", {}, `for ${item.agent}`)),
    body,
    el("div.actions", {}, actionsOf(body)),
  );
  whenSeen(row, async () => {
    const last = item.sources.at(-1);
    const [latest, periods] = await Promise.all([source(user_id, item.value, last, uses), periodsOf(user_id, item)]);
    const isEarlier = (one) => new Date(one.valid_from) <= new Date(last.stated_at);
    const replaced = periods.find((one) => folded(one.value) !== folded(item.value) && isEarlier(one));
    if (replaced) value.append(el("span.was", {}, " was ", el("del", { dir: "auto" }, replaced.value)));
    details.replaceChildren(latest, periods.length > 1 || item.sources.length > 1 ? history(user_id, periods) : "");
  });
  return row;
}
