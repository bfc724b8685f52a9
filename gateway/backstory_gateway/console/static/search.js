// The search view.

import { memory } from "./api.js";
import { byId, latestOnly, onSubmit } from "./dom.js";
import { count, dotted, pathName, timeZone } from "./format.js";
import { passages } from "./passage.js";
import { place } from "./place.js";
import { Shelf } from "./shelf.js";

const LIMIT = 20;
// Anything less would be shown as 0.00.
const LEAST_SCORE = 0.0051;

// By user. It outlasts a reload, but stays out of the URL, which the history keeps after a sign-out.
export const queries = new Shelf("query", sessionStorage);

const nextSignal = latestOnly();

/** Adds a page of hits to those that were `found` before it. */
async function showPage(request, found) {
  const began = performance.now();
  const { hits, path, degraded_reason, next_page_token } = await memory("Search", request, nextSignal());
  const took = `${Math.round(performance.now() - began)} ms`;
  byId("search-status").textContent = dotted(count(found + hits.length, "hit"), took, pathName(path), degraded_reason);
  const items = passages(hits);
  byId("hits").append(...items);
  if (request.page_token) (items[0] ?? byId("hits").lastChild)?.querySelector("a, summary").focus();
  byId("more-hits").hidden = !next_page_token;
  byId("more-hits").onclick = () => showPage({ ...request, page_token: next_page_token }, found + hits.length);
}

export async function showSearch() {
  nextSignal();
  const query = (byId("query").value = queries.get([place.user]) ?? "");
  byId("hits").replaceChildren();
  byId("search-status").textContent = "";
  byId("more-hits").hidden = true;
  const request = { user_id: place.user, query, limit: LIMIT, min_score: LEAST_SCORE, time_zone: timeZone, explain: true };
  if (query) await showPage(request, 0);
}

onSubmit(byId("search-form"), () => {
  queries.set([place.user], byId("query").value.trim());
  return showSearch();
});
