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
      el("b", {}, score < 0.005 ? "<0.01" : score.toFixed(2)),
      leading.length > 0 && ` for ${leading.map(([name]) => words(name)).join(" and ")}`,
    ),
    el("dl", {}, rows),
  );
}

function passage(hit, corrections = []) {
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
      corrections.length > 0 ? el("span.tag", {}, "corrected") : hit.outdated && el("span.tag", {}, "outdated"),
    ),
    why(hit),
    corrections.length > 0 && el("ol.corrections", { ariaLabel: "Said later" }, corrections.map((one) => passage(one))),
  );
}

/** List items for hits. A correction stands under the first hit that it corrects. */
export function passages(hits) {
  const corrects = (later, hit) => later.message_id !== hit.message_id && hit.corrected_by.includes(later.message_id);
  const earliest = hits.filter((later) => !hits.some((hit) => corrects(later, hit)));
  const placed = new Set(earliest);
  const after = (hit) =>
    hits.flatMap((later) => {
      if (placed.has(later) || !corrects(later, hit)) return [];
      placed.add(later);
      return [later, ...after(later)];
    });
  const items = earliest.map((hit) => passage(hit, after(hit)));
  // Messages with several hits each can correct one another in a circle.
  return [...items, ...hits.filter((hit) => !placed.has(hit)).map((hit) => passage(hit))];
}
