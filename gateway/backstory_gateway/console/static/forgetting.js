// Forgetting: says beforehand what will go, finds it from a description, and undoes it.

import { listAll, memory } from "./api.js";
import { byId, confirmed, el, keepingFocus, latestOnly, once, onSubmit } from "./dom.js";
import { count, day, dotted, excerpt, words } from "./format.js";
import { place } from "./place.js";

const MOST_LISTED = 50;

const nextSignal = latestOnly();
const nextSearch = latestOnly();
// What each tick box of the candidates stands for.
const candidateOf = new WeakMap();

/** Fires `change` when something was forgotten or brought back. */
export const events = new EventTarget();

const quotation = ({ text, role, created_at }) => [
  el("q", { dir: "auto" }, text),
  el("small", {}, created_at ? dotted(role, day(created_at)) : "stated directly"),
];

const named = ({ key, value }) => `${words(key.split(":")[0])}: ${value}`;

const amount = ({ hidden_count, facts }) =>
  [[facts.length, "fact"], [hidden_count, "sentence"]].filter(([n]) => n).map(([n, noun]) => count(n, noun)).join(" and ");

/** Lists what a `ForgetResponse` hides. */
export function hiddenList({ facts, hidden, hidden_count }) {
  return el(
    "ul.hidden-texts",
    {},
    facts.map((fact) => el("li", {}, el("bdi", {}, named(fact)), el("small", {}, "a fact"))),
    hidden.slice(0, MOST_LISTED).map((text) => el("li", {}, quotation(text))),
    hidden_count > MOST_LISTED && el("li", {}, `and ${count(hidden_count - MOST_LISTED, "more sentence")}`),
  );
}

/** Says what was done. `undo`, if given, takes it back. */
export function announce(text, undo) {
  keepingFocus(() => {
    byId("done").hidden = !text;
    byId("undo").hidden = !undo;
  }, byId("fact-list"));
  byId("done-text").textContent = text;
  byId("undo").onclick = once(async () => {
    await undo();
    announce("Undone.");
    events.dispatchEvent(new Event("change"));
  });
}

/** `forget` takes `dry_run`, and gives a `ForgetResponse`. It runs for real once the user agrees. */
export async function confirmAndForget(question, forget) {
  const user_id = place.user;
  const text = "The model is never told this again. Messages stay in their threads, and you can undo it.";
  if (!(await confirmed(question, text, "Forget", hiddenList(await forget(true))))) return false;
  const forgotten = await forget(false);
  const { forget_id, still_in_notes } = forgotten;
  const notes = still_in_notes.map((agent) => ` The notes of “${agent}” still mention it.`);
  const undo = () => memory("Unforget", { user_id, forget_id });
  announce(`Forgotten: ${amount(forgotten) || "nothing more"}.${notes.join("")}`, forget_id && undo);
  events.dispatchEvent(new Event("change"));
  return true;
}

export function dropCandidates() {
  nextSearch();
  keepingFocus(() => (byId("candidates-form").hidden = true), byId("description"));
  byId("candidates").replaceChildren();
  byId("description").value = byId("forget-status").textContent = "";
}

function choice(candidate, checked, ...label) {
  const box = el("input", { type: "checkbox", checked });
  candidateOf.set(box, candidate);
  return el("li", {}, el("label", {}, box, el("span", {}, ...label)));
}

async function findCandidates() {
  const text = byId("description").value;
  const found = await memory("Forget", { user_id: place.user, text, dry_run: true }, nextSearch());
  // Only the user's very words are certain, so only they are ticked.
  const exact = amount(found) && choice({ text }, true, el("q", { dir: "auto" }, text), el("small", {}, amount(found)));
  const choices = [exact, ...found.candidates.map((one) => choice(one, false, quotation(one)))].filter(Boolean);
  byId("candidates").replaceChildren(...choices);
  byId("candidates-form").hidden = choices.length === 0;
  byId("forget-status").textContent = choices.length ? "Tick what you mean." : "Nothing like that is remembered.";
}

async function forgetChosen() {
  const chosen = Array.from(byId("candidates").querySelectorAll(":checked"), (box) => candidateOf.get(box));
  if (chosen.length === 0) return (byId("forget-status").textContent = "Nothing is ticked yet.");
  const request = { user_id: place.user, chosen };
  if (await confirmAndForget("Forget this?", (dry_run) => memory("Forget", { ...request, dry_run }))) dropCandidates();
}

function entry(user_id, { forgotten, forgotten_at }) {
  const undo = async () => {
    await memory("Unforget", { user_id, forget_id: forgotten.forget_id });
    announce("It is known again.");
    events.dispatchEvent(new Event("change"));
  };
  const [[fact], [sentence]] = [forgotten.facts, forgotten.hidden];
  return el(
    "details.entry",
    {},
    el(
      "summary",
      {},
      el("span.key", {}, forgotten_at ? day(forgotten_at) : "Earlier"),
      el("bdi.value.preview", {}, excerpt(fact ? named(fact) : (sentence?.text ?? "A tool's call"))),
      el("small", {}, amount(forgotten)),
    ),
    hiddenList(forgotten),
    el("div.row", {}, el("button", { onclick: once(undo) }, "Remember again")),
  );
}

export async function showForgotten() {
  const [user_id, list] = [place.user, byId("forgotten")];
  const forgettings = await listAll("ListForgettings", "forgettings", { user_id }, nextSignal());
  const entries = forgettings.length ? forgettings.map((one) => entry(user_id, one)) : [el("p.empty", {}, "Nothing.")];
  keepingFocus(() => list.replaceChildren(...entries), list);
}

onSubmit(byId("forget-form"), findCandidates);
onSubmit(byId("candidates-form"), once(forgetChosen));
byId("drop-candidates").addEventListener("click", dropCandidates);
