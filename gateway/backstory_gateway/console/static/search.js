// The search view.

import { memory } from "./api.js";
import { byId, latestOnly, onSubmit } from "./dom.js";
import { count, dotted, pathName } from "./format.js";
import { passage } from "./passage.js";
import { place } from "./place.js";

const LIMIT = 20;

const nextSignal = latestOnly();

export async function showSearch() {
  const signal = nextSignal();
  const query = byId("query").value.trim();
  byId("hits").replaceChildren();
  byId("search-status").textContent = "";
  if (!query) return;

  const began = performance.now();
  const request = { user_id: place.user, query, limit: LIMIT, explain: true };
  const { hits, path, degraded_reason } = await memory("Search", request, signal);
  const took = `${Math.round(performance.now() - began)} ms`;
  byId("search-status").textContent = dotted(count(hits.length, "hit"), took, pathName(path), degraded_reason);
  byId("hits").replaceChildren(...hits.map(passage));
}

onSubmit(byId("search-form"), showSearch);
