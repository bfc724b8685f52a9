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

export async function showSearch() {
  const signal = nextSignal();
  const query = (byId("query").value = queries.get([place.user]) ?? "");
  byId("hits").replaceChildren();
  byId("search-status").textContent = "";
  if (!query) return;

  const began = performance.now();
  const request = { user_id: place.user, query, limit: LIMIT, min_score: LEAST_SCORE, time_zone: timeZone, explain: true };
  const { hits, path, degraded_reason } = await memory("Search", request, signal);
  const took = `${Math.round(performance.now() - began)} ms`;
  byId("search-status").textContent = dotted(count(hits.length, "hit"), took, pathName(path), degraded_reason);
  byId("hits").replaceChildren(...passages(hits));
}

onSubmit(byId("search-form"), () => {
  queries.set([place.user], byId("query").value.trim());
  return showSearch();
});
