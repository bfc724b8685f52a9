// One row of the memory view: a line of the profile or a fact, where it came from, and its past.

import { threadLink } from "./agents.js";
import { memory } from "./api.js";
import { el, whenSeen } from "./dom.js";
import { count, day, dotted, excerpt, folded, words } from "./format.js";

const ORIGINS = { rule: "read by the rules", model: "read by the model", api: "stated directly" };
const SOURCES_SHOWN = 3;
// Facts are read from the start of a message.
const CHARACTERS_SEARCHED = 8000;
const SENTENCES = new Intl.Segmenter(undefined, { granularity: "sentence" });

/** Where a key ends with its value, as `likes:tea` does, the part before that. */
export function kindOf({ key, value }) {
  const colon = key.lastIndexOf(":");
  return colon > 0 && folded(key.slice(colon + 1)) === folded(value) ? key.slice(0, colon) : "";
}

/** Only a line of the profile has a topic. A quotation's key is that and a number. */
export const isQuotation = ({ key, topic }) => key.replace(/:[0-9a-f]{8}$/, ":") === `${topic}:`;

export const labelOf = (item) => words(item.topic ? item.key.split(":")[0] : kindOf(item) || item.key);

/** The sentence that states a value, unless it is forgotten. */
async function saying(user_id, value, { message_id }) {
  if (!message_id) return "";
  const request = { user_id, key: message_id, length: CHARACTERS_SEARCHED, hide_forgotten: true };
  const { content } = await memory("FetchContent", request);
  const sentences = Array.from(SENTENCES.segment(content), ({ segment }) => segment);
  const sought = folded(value).split(" (")[0];
  const found = sentences.find((sentence) => folded(sentence).includes(sought));
  const quote = excerpt(found ?? (content.includes("[forgotten]") ? "" : content));
  return quote === value ? "" : quote;
}

const quoted = (text) => text && el("q", { dir: "auto" }, text);

/** When it was said, as a link to its message, and who read it there. */
function provenance(source, remark) {
  const date = day(source.stated_at);
  const when = source.thread_id ? el("a", { href: threadLink(source), title: "Open in its thread" }, date) : date;
  return el("p.source", {}, el("span", {}, when, ` · ${dotted(ORIGINS[source.origin], remark)}`));
}

const later = ({ text, source, meaning }) =>
  el("li", {}, el("p", {}, el("small", {}, "Later "), quoted(text)), provenance(source, meaning && `taken as “${meaning}”`));

async function period(user_id, { value, valid_from, valid_until, sources }) {
  const dates = valid_until ? `${day(valid_from)} to ${day(valid_until)}` : `since ${day(valid_from)}`;
  const said = async (source) => {
    const line = provenance(source);
    line.prepend(quoted(await saying(user_id, value, source)));
    return line;
  };
  return el(
    valid_until ? "li.past" : "li",
    {},
    el("p", {}, el("bdi.value", {}, value), el("small", {}, dates)),
    await Promise.all(sources.slice(-SOURCES_SHOWN).map(said)),
  );
}

/** Each value that an item has had, latest first. */
async function periodsOf(user_id, item) {
  if (!item.slot) return [{ ...item, valid_from: item.sources[0].stated_at }];
  return (await memory("GetFactHistory", { user_id, ...item.slot })).facts.reverse();
}

function history(user_id, periods) {
  const timeline = el("ol.timeline");
  const ontoggle = async ({ target }) =>
    target.open && timeline.replaceChildren(...(await Promise.all(periods.map((one) => period(user_id, one)))));
  return el("details.history", { ontoggle }, el("summary", {}, "History"), timeline);
}

/** `item.slot` names its fact, which a line of the profile may lack. `actionsOf` takes the row's body. */
export function factRow(user_id, item, actionsOf) {
  const last = item.sources.at(-1);
  const value = el("p.current", {}, el(isQuotation(item) ? "q.value" : "bdi.value", { dir: "auto" }, item.value));
  const uses = item.access_count > 0 && `shown in ${count(item.access_count, "context")}`;
  const source = provenance(last, item.valid_until ? `ended on ${day(item.valid_until)}` : uses);
  const details = el("div.details", {}, source, item.later?.length > 0 && el("ol.later", {}, item.later.map(later)));
  const body = el("div.body", {}, value, details);
  const label = el("bdi", {}, isQuotation(item) ? "in their words" : labelOf(item));
  const row = el(
    "li.fact",
    {},
    el("p.key", {}, label, item.agent && !isQuotation(item) && el("small", {}, `for ${item.agent}`)),
    body,
    el("div.actions", {}, actionsOf(body)),
  );
  if (isQuotation(item)) return row;
  whenSeen(row, async () => {
    const [quote, periods] = await Promise.all([saying(user_id, item.value, last), periodsOf(user_id, item)]);
    const isEarlier = (one) => new Date(one.valid_from) <= new Date(last.stated_at);
    const replaced = periods.find((one) => folded(one.value) !== folded(item.value) && isEarlier(one));
    if (replaced) value.append(el("span.was", {}, " was ", el("del", { dir: "auto" }, replaced.value)));
    source.prepend(quoted(quote));
    if (periods.length > 1 || item.sources.length > 1) details.append(history(user_id, periods));
  });
  return row;
}
