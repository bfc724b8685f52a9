// The memory view: the profile and the facts, to correct, pin and forget.

import { owner } from "./agents.js";
import { listAll, memory } from "./api.js";
import { byId, confirmed, el, keepingFocus, latestOnly, notify, once, onSubmit } from "./dom.js";
import { editButton } from "./editor.js";
import { factRow, kindOf, labelOf } from "./fact.js";
import { count, excerpt, folded, words } from "./format.js";
import { place } from "./place.js";

const HEADINGS = { fact: "Other facts", preference: "Preferences", project: "Projects", context: "Context" };
const FOR_ONE_AGENT = ["project", "context"];

const list = byId("fact-list");
const nextSignal = latestOnly();
let listedFor;

const slotOf = ({ type, agent, key }) => ({ type, agent, key });
const editLine = (key, change) => memory("EditProfile", { ...owner(), key, ...change });
const putFact = (slot, change) => memory("PutFact", { user_id: place.user, ...slot, ...change });

/** The profile's lines, then the facts that aren't among them. */
async function readItems(as_of, signal) {
  const [facts, { lines }] = await Promise.all([
    listAll("ListFacts", "facts", { user_id: place.user, as_of }, signal),
    as_of ? { lines: [] } : memory("GetProfile", owner(), signal),
  ]);
  // An instruction on two topics is one line, and a fact for each.
  const states = (fact, line) => fact.agent === line.agent &&
    (fact.key === line.key || (fact.key.startsWith("instruction:") && fact.value === line.value));
  const asLine = (line) => {
    const fact = facts.find((one) => states(one, line));
    return { ...line, isLine: true, slot: fact && slotOf(fact) };
  };
  const others = facts.filter((fact) => !lines.some((line) => states(fact, line)));
  return [...lines.map(asLine), ...others.map((fact) => ({ ...fact, slot: slotOf(fact) }))];
}

/** Changes an item's value or pin. What `change` doesn't name stays. */
async function update(item, change) {
  if (item.isLine) return editLine(item.key, change);
  const { value, pinned } = { ...item, ...change };
  if (!kindOf(item) || folded(value) === folded(item.value)) return putFact(item.slot, { ...change, value, pinned });
  // The key holds the value, so the fact moves to a new one and takes its past along.
  const moved = { ...item.slot, key: `${kindOf(item)}:${folded(value)}` };
  await putFact(moved, { value: item.value, valid_from: item.valid_from, pinned });
  await putFact(moved, { value, pinned });
  await memory("DeleteFact", { user_id: place.user, ...item.slot });
}

async function forget(item) {
  const text = `“${excerpt(item.value)}” and its history go for good. ` +
    "Messages that say it stay in their threads, but those words are never recalled again.";
  if (!(await confirmed(`Forget this ${labelOf(item)}?`, text, "Forget"))) return;
  const { forgotten } = item.isLine
    ? await editLine(item.key, { remove: true })
    : await memory("DeleteFact", { user_id: place.user, ...item.slot });
  await showFacts();
  const hidden = forgotten.hidden_count > 0 ? `, with ${count(forgotten.hidden_count, "sentence")} that said it` : "";
  const notes = forgotten.still_in_notes.map((agent) => ` The notes of “${agent}” still mention it.`);
  notify(`Forgotten${hidden}.${notes.join("")}`);
}

function actionsOf(item, body, isPast) {
  const [label, path] = [labelOf(item), [place.user, "fact", item.type ?? "", item.agent, item.key]];
  const action = (verb, run, properties) =>
    el("button.quiet", { name: verb + path, ariaLabel: `${verb} ${label}`, onclick: once(run), ...properties }, verb);
  const pin = async () => {
    await update(item, { pinned: !item.pinned });
    await showFacts();
  };
  const hides = el("input", { type: "checkbox", checked: true });
  const edit = {
    path,
    label,
    text: item.value,
    extra: (item.isLine || !kindOf(item)) && el("label.inline", {}, hides, "Stop recalling the old value"),
    save: (value) => update(item, { value: value.trim(), forget_replaced: hides.checked }),
    saved: showFacts,
  };
  return [
    !isPast && editButton(body, edit),
    !isPast && action("Pin", pin, { ariaPressed: String(item.pinned), title: "Always tell the model" }),
    action("Forget", () => forget(item)),
  ];
}

export async function showFacts() {
  const date = byId("as-of").value;
  if (listedFor !== JSON.stringify(owner())) {
    list.replaceChildren();
    byId("fact-status").textContent = "";
  }
  listedFor = JSON.stringify(owner());
  const items = await readItems(date ? new Date(`${date}T23:59:59.999`) : undefined, nextSignal());
  const group = (heading, members) => {
    const rows = members.map((item) => factRow(place.user, item, (body) => actionsOf(item, body, date)));
    return rows.length ? [el("h2", {}, heading), el("ul", { ariaLabel: heading }, rows)] : [];
  };
  const groups = [
    ...group("Profile", items.filter(({ isLine }) => isLine)),
    ...Object.keys(HEADINGS).flatMap((type) => group(HEADINGS[type], items.filter((item) => item.type === type))),
  ];
  const none = date ? "Nothing was known on that day." : "Nothing yet. Say “I live in Porto” in a chat.";
  keepingFocus(() => list.replaceChildren(...(groups.length ? groups : [el("p.empty", {}, none)])), list);
}

async function addNew(type, key, change) {
  try {
    // Only the server knows the profile's kinds. Of some, such as allergies, there can be several.
    if (!FOR_ONE_AGENT.includes(type)) return await editLine(key, change);
  } catch (error) {
    if (error.reason !== "BAD_PROFILE_KEY") throw error;
  }
  await putFact({ type, key, agent: owner().agent }, change);
}

/** A key that is known already, in any letter case or under any type, is changed in place. */
async function add() {
  const form = byId("fact-form");
  const fields = Object.fromEntries(new FormData(form));
  const key = fields.key.trim().toLowerCase();
  const change = { value: fields.value.trim(), ...(fields.pinned && { pinned: true }) };
  const isSame = (item) => words(folded(item.key)) === words(folded(key)) && ["", owner().agent].includes(item.agent);
  const known = (await readItems()).find(isSame);
  await (known ? update(known, change) : addNew(fields.type, key, change));
  form.reset();
  byId("as-of").value = "";
  await showFacts();
  const changed = known && `Changed “${labelOf(known)}”, which was “${excerpt(known.value)}”.`;
  byId("fact-status").textContent = changed ?? "Added.";
}

byId("as-of").addEventListener("change", showFacts);
onSubmit(byId("fact-form"), once(add));
