// The margin beside a turn: where the budget went, and what was recalled and why.

import { el, withShare } from "./dom.js";
import { count, pathName, words } from "./format.js";
import { passage } from "./passage.js";

// In the order of the prompt.
const SECTIONS = ["system", "tools", "profile", "notes", "summary", "window", "facts", "recall", "new_turn"];
const PASSAGES_SHOWN = 2;

/** A gauge of the whole budget, whose used part opens out into a bar of the sections. */
function budget(usage) {
  const used = SECTIONS.filter((section) => usage[section] > 0);
  const segments = used.map((section) =>
    withShare(el(`i.${section}`, { title: `${words(section)}: ${usage[section]}` }), usage[section]),
  );
  const legend = used.map((section) =>
    el(`li.${section}`, {}, `${words(section)} `, el("b", {}, usage[section].toLocaleString())),
  );
  const bar = el("div", { ariaHidden: "true" }, el("div.gauge"), el("div.lens"), el("div.bar", {}, segments));
  return el("div.budget", {}, withShare(bar, usage.total / usage.budget), el("ul.legend", {}, legend));
}

const folded = (title, ...content) => el("details.fold", {}, el("summary", {}, title), content);

function leftOut({ omissions, messages_left_out }) {
  const reasons = new Map();
  for (const { reason } of omissions) reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
  const parts = Array.from(reasons, ([reason, n]) => `${n} ${words(reason)}`);
  if (messages_left_out) parts.unshift(`${count(messages_left_out, "message")} before the window`);
  return parts.length > 0 && el("p.aside", {}, `Left out: ${parts.join(", ")}.`);
}

/** Takes a chat's `start` event. */
export function margin({ report, path, degraded, redacted }) {
  if (!report?.usage) return null;
  const { usage, profile, facts, recalled, summary } = report;
  const more = recalled.slice(PASSAGES_SHOWN);
  const redactions = Object.keys(redacted).map(words).join(", ");
  const fact = ({ key, value }) => el("li", {}, el("span", {}, words(key.split(":")[0])), " ", el("bdi", {}, value));
  return el(
    "aside.margin",
    { ariaLabel: "What the model was given" },
    el(
      "p.total",
      {},
      el("span", {}, el("b", {}, usage.total.toLocaleString()), ` of ${count(usage.budget, "token")}`),
      el("span", {}, pathName(path)),
    ),
    budget(usage),
    degraded && el("p.aside.warning", {}, "Part of memory was late or failed, so this may be incomplete."),
    facts.length > 0 && el("ul.known", { ariaLabel: "Facts" }, facts.map(fact)),
    recalled.length > 0 &&
      el("ol", { ariaLabel: "Recalled" }, recalled.slice(0, PASSAGES_SHOWN).map(passage)),
    more.length > 0 && folded(`${more.length} more recalled`, el("ol", {}, more.map(passage))),
    profile.length > 0 && folded("Profile", el("ul", {}, profile.map(({ text }) => el("li", { dir: "auto" }, text)))),
    summary && folded("Summary of earlier messages", el("blockquote", { dir: "auto" }, summary)),
    facts.length + recalled.length === 0 && el("p.aside", {}, "Nothing recalled."),
    leftOut(report),
    redactions && el("p.aside.warning", {}, `Redacted before storage: ${redactions}.`),
  );
}
