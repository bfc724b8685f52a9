// A recalled passage or a search hit: its text, its source, and why it scored as it did.

import { threadLink } from "./agents.js";
import { el, withShare } from "./dom.js";
import { day, dotted, words } from "./format.js";

function why({ score, score_terms }) {
  const terms = Object.entries(score_terms)
    .filter(([, weight]) => Math.abs(weight) >= 0.005)
    .sort(([, a], [, b]) => b - a);
  const largest = Math.max(...terms.map(([, weight]) => Math.abs(weight)));
  const leading = terms.filter(([, weight]) => weight > 0).slice(0, 2);
  const rows = terms.flatMap(([name, weight]) => [
    el("dt", {}, words(name)),
    withShare(
      el(weight < 0 ? "dd.against" : "dd", {}, (weight < 0 ? "−" : "+") + Math.abs(weight).toFixed(2)),
      Math.abs(weight) / largest,
    ),
  ]);
  return el(
    "details.why",
    {},
    el(
      "summary",
      { title: "The score, term by term" },
      el("b", {}, score.toFixed(2)),
      leading.length > 0 && ` for ${leading.map(([name]) => words(name)).join(" and ")}`,
    ),
    el("dl", {}, rows),
  );
}

export function passage(hit) {
  const source = hit.document
    ? dotted(hit.document.name, hit.document.heading)
    : dotted(hit.name || hit.role, day(hit.created_at));
  return el(
    "li.passage",
    {},
    el("blockquote", { dir: "auto" }, hit.text),
    el(
      "p.source",
      {},
      // A document or stored content belongs to no thread.
      hit.thread_id ? el("a", { href: threadLink(hit), title: "Open in its thread" }, source) : source,
      hit.outdated && el("span.tag", {}, "outdated"),
    ),
    why(hit),
  );
}
