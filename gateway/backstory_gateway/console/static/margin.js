// The margin beside a turn: where the budget went, and what was recalled and why.

import { el, withShare } from "./dom.js";
import { count, pathName, words } from "./format.js";
import { passages } from "./passage.js";

// In the order of the prompt.
const SECTIONS = ["system", "tools", "profile", "notes", "summary", "window", "facts", "recall", "new_turn"];
const PASSAGES_SHOWN = 2;
// Where the margin stands under its turn, as in chat.css.
const NARROW = matchMedia("(max-width: 68rem)");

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

/** Takes a chat's `start` event, or a reply of `ExplainAnswer` or `AssembleContext`. */
export function margin({ report, path, degraded, gone, on_other_branches }) {
  if (!report?.usage) return null;
  const { usage, profile, facts, statements, summary } = report;
  const recalled = passages(report.recalled);
  const more = recalled.splice(PASSAGES_SHOWN);
  const fact = ({ key, value }) => el("li", {}, el("span", {}, words(key.split(":")[0])), " ", el("bdi", {}, value));
  const known = [...facts.map(fact), ...statements.map(({ text }) => el("li", {}, el("q", { dir: "auto" }, text)))];
  const total = el(
    "summary.total",
    {},
    el("b", {}, usage.total.toLocaleString()),
    ` of ${count(usage.budget, "token")} · ${known.length + report.recalled.length || "nothing"} recalled`,
    el("span", {}, pathName(path)),
  );
  const body = el(
    "div",
    {},
    budget(usage),
    degraded && el("p.aside.warning", {}, "Part of memory was late or failed, so this may be incomplete."),
    known.length > 0 && el("ul.known", { ariaLabel: "Known about the user" }, known),
    recalled.length > 0 && el("ol", { ariaLabel: "Recalled" }, recalled),
    more.length > 0 && folded(`${more.length} more recalled`, el("ol", {}, more)),
    profile.length > 0 && folded("Profile", el("ul.lines", {}, profile.map(({ text }) => el("li", { dir: "auto" }, text)))),
    summary && folded("Summary of earlier messages", el("blockquote", { dir: "auto" }, summary)),
    gone > 0 && el("p.aside", {}, `Not shown: ${count(gone, "item")} since deleted or forgotten.`),
    on_other_branches > 0 && el("p.aside", {}, `Now on another branch: ${count(on_other_branches, "statement")}.`),
    leftOut(report),
  );
  return el("aside.margin", { ariaLabel: "What the model was given" }, el("details", { open: !NARROW.matches }, total, body));
}
