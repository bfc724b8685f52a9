// The memory view: what the model is told, by topic, to correct, pin and forget.

import { owner } from "./agents.js";
import { listAll, memory } from "./api.js";
import { byId, confirmed, el, keepingFocus, latestOnly, notify, once, onSubmit } from "./dom.js";
import { editButton } from "./editor.js";
import { factRow, isQuotation, kindOf, labelOf } from "./fact.js";
import { announce, confirmAndForget, dropCandidates, events, hiddenList, showForgotten } from "./forgetting.js";
import { excerpt, folded, words } from "./format.js";
import { place } from "./place.js";

const BRIEF = { project: "Conventions and decisions", open: "Left open" };
const TOPICS = {
  identity: "Who they are",
  instruction: "Standing instructions",
  home: "Home",
  work: "Work",
  diet: "Diet",
  partner: "Partner",
  family: "Family",
  pets: "Pets",
  safety: "For safe advice",
};
const TYPES = { fact: "Facts", preference: "Preferences", project: "Projects", context: "Context" };
const FOR_ONE_AGENT = ["project", "context"];
const OUT_OF_DATE = "That has changed meanwhile. This page now shows what holds.";

const list = byId("fact-list");
const nextSignal = latestOnly();
let listedFor;

const slotOf = ({ type, agent, key }) => ({ type, agent, key });
const idOf = ({ type = "", agent, key }) => [type, agent, key];
/** The request fields that name an item to `EditProfile`. */
const targetOf = ({ type, agent, key }) => ({ ...owner(), ...(agent && { agent }), type, key });

/** The profile's lines, then the facts that aren't among them. */
async function readItems(as_of, signal) {
  const [facts, { lines }] = await Promise.all([
    listAll("ListFacts", "facts", { user_id: place.user, as_of, include_ended: !as_of }, signal),
    as_of ? { lines: [] } : memory("GetProfile", owner(), signal),
  ]);
  // An instruction on two topics is one line, and a fact for each.
  const states = (fact, line) => !fact.valid_until && fact.agent === line.agent &&
    (fact.key === line.key || (fact.key.startsWith("instruction:") && fact.value === line.value));
  const asLine = (line) => {
    const fact = facts.find((one) => states(one, line));
    return { ...line, slot: fact && slotOf(fact) };
  };
  const others = facts.filter((fact) => !lines.some((line) => states(fact, line)));
  return [...lines.map(asLine), ...others.map((fact) => ({ ...fact, slot: slotOf(fact) }))];
}

const readCurrent = async () => (await readItems()).filter((item) => !item.valid_until);

/** Each edit is one request that names only what changes, so a stale page writes nothing back. */
async function edit(item, change) {
  try {
    return await memory("EditProfile", { ...targetOf(item), ...change });
  } catch (error) {
    if (!["PROFILE_LINE_NOT_FOUND", "BAD_PROFILE_KEY"].includes(error.reason)) throw error;
    await showFacts();
    throw Object.assign(error, { message: OUT_OF_DATE });
  }
}

/** Gives whether to hide the old value's sentences, or nothing if the user cancels. */
async function askWhatToHide(item, value) {
  const { forgotten } = await edit(item, { value, forget_replaced: true, dry_run: true });
  if (!forgotten?.hidden_count) return false;
  const hides = el("input", { type: "checkbox", checked: true });
  const text = `The history keeps “${excerpt(item.value)}”. These sentences state it, and are recalled as outdated unless you hide them.`;
  const details = [hiddenList({ ...forgotten, facts: [] }), el("label.inline", {}, hides, "Hide them from the model")];
  if (await confirmed(`Change ${labelOf(item)} to “${excerpt(value)}”?`, text, "Change", ...details)) return hides.checked;
}

/** Returns false if nothing was changed. */
async function correct(shown, value) {
  // Undo must bring back the value that holds now, which a stale page doesn't show.
  const items = await readCurrent();
  const item = items.find((one) => String(idOf(one)) === String(idOf(shown))) ?? shown;
  const isTwin = (one) => one !== item && kindOf(one) === kindOf(item) && folded(one.value) === folded(value);
  if (kindOf(item) && items.some(isTwin)) {
    notify(`“${excerpt(value)}” is known already. If “${excerpt(item.value)}” is wrong, forget it.`);
    return false;
  }
  const target = targetOf(item);
  const forget_replaced = await askWhatToHide(item, value);
  if (forget_replaced === undefined) return false;
  const { key, forgotten } = await edit(item, { ...target, value, forget_replaced });
  announce(`Changed ${labelOf(item)}, which was “${excerpt(item.value)}”.`, async () => {
    await memory("EditProfile", { ...target, key, value: item.value });
    if (forgotten?.forget_id) await memory("Unforget", { user_id: target.user_id, forget_id: forgotten.forget_id });
  });
}

function forget(item) {
  const target = targetOf(item);
  const remove = (dry_run) =>
    item.topic ? edit(item, { ...target, remove: true, dry_run }) : memory("DeleteFact", { ...target, dry_run });
  const question = isQuotation(item) ? "Forget this?" : `Forget this ${labelOf(item)}?`;
  return confirmAndForget(question, async (dry_run) => (await remove(dry_run)).forgotten);
}

function actionsOf(item, body, isPast) {
  const label = isQuotation(item) ? `“${excerpt(item.value)}”` : labelOf(item);
  const path = [place.user, "fact", ...idOf(item)];
  const action = (verb, run, properties) =>
    el("button.quiet", { name: verb + path, ariaLabel: `${verb} ${label}`, onclick: once(run), ...properties }, verb);
  const pin = async () => {
    await edit(item, { pinned: !item.pinned });
    await showFacts();
  };
  const editing = { path, label, text: item.value, save: (value) => correct(item, value.trim()), saved: showFacts };
  return [
    !isPast && !isQuotation(item) && editButton(body, editing),
    !isPast && action("Pin", pin, { ariaPressed: String(item.pinned), title: "Always tell the model" }),
    action("Forget", () => forget(item)),
  ];
}

async function showItems() {
  const date = byId("as-of").value;
  const items = await readItems(date ? new Date(`${date}T23:59:59.999`) : undefined, nextSignal());
  const hasEnded = (item) => !date && item.valid_until;
  const rows = (heading, members) => members.length === 0 ? [] : [el(
    "ul",
    { ariaLabel: heading },
    members.map((item) => factRow(place.user, item, (body) => actionsOf(item, body, date || item.valid_until))),
  )];
  const headed = (tag, heading, content) => (content.length ? [el(tag, {}, heading), ...content] : []);
  const grouped = (headings, field) =>
    Object.entries(headings).flatMap(([name, heading]) =>
      headed("h3", heading, rows(heading, items.filter((item) => item[field] === name && !hasEnded(item)))));
  const parts = [
    ...headed("h2", `The brief of “${owner().agent}”`, grouped(BRIEF, "topic")),
    ...headed("h2", "The profile", grouped(TOPICS, "topic")),
    ...headed("h2", date ? "Known on that day" : "Told when it is relevant, or pinned", grouped(TYPES, "type")),
    ...headed("h2", "No longer true", rows("No longer true", items.filter(hasEnded))),
  ];
  const none = date ? "Nothing was known on that day." : "Nothing yet. Say “I live in Porto” in a chat.";
  keepingFocus(() => list.replaceChildren(...(parts.length ? parts : [el("p.empty", {}, none)])), list);
}

export async function showFacts() {
  if (listedFor !== JSON.stringify(owner())) {
    for (const id of ["fact-list", "fact-status", "forgotten"]) byId(id).replaceChildren();
    dropCandidates();
  }
  listedFor = JSON.stringify(owner());
  await Promise.all([showItems(), showForgotten()]);
}

async function addNew(type, key, change) {
  try {
    // Only the server knows the profile's kinds. Of some, such as allergies, there can be several.
    if (!FOR_ONE_AGENT.includes(type)) return await memory("EditProfile", { ...owner(), key, ...change });
  } catch (error) {
    if (error.reason !== "BAD_PROFILE_KEY") throw error;
  }
  await memory("PutFact", { ...owner(), type, key, ...change });
}

/** A key that is known already, in any letter case or under any type, is changed in place. */
async function add() {
  const form = byId("fact-form");
  const fields = Object.fromEntries(new FormData(form));
  const key = fields.key.trim().toLowerCase();
  const change = { value: fields.value.trim(), ...(fields.pinned && { pinned: true }) };
  const isSame = (item) => words(folded(item.key)) === words(folded(key)) && ["", owner().agent].includes(item.agent);
  const known = (await readCurrent()).find(isSame);
  await (known ? edit(known, change) : addNew(fields.type, key, change));
  form.reset();
  byId("as-of").value = "";
  await showFacts();
  const changed = known && `Changed “${labelOf(known)}”, which was “${excerpt(known.value)}”.`;
  byId("fact-status").textContent = changed ?? "Added.";
}

events.addEventListener("change", showFacts);
byId("as-of").addEventListener("change", showItems);
onSubmit(byId("fact-form"), once(add));
