// Starts the console, and shows the view that the URL names.

import { loadAgents, server } from "./agents.js";
import { memory } from "./api.js";
import { showChat } from "./chat.js";
import { boundUser } from "./credential.js";
import { showData } from "./data.js";
import { showDocuments } from "./documents.js";
import { byId, el, notify } from "./dom.js";
import { showFacts } from "./facts.js";
import { showNotes } from "./notes.js";
import { startRetrying } from "./outbox.js";
import { go, linkTo, newThreadId, place, readPlace } from "./place.js";
import { showSearch } from "./search.js";

const VIEWS = {
  chat: showChat,
  search: showSearch,
  facts: showFacts,
  notes: showNotes,
  documents: showDocuments,
  data: showData,
};
const RETRY_MS = 3000;

function showIdentity() {
  byId("user").value = place.user;
  byId("user").readOnly = Boolean(boundUser());
  const names = new Set([...server.agents.map(({ name }) => name), place.agent]);
  byId("agent").replaceChildren(...Array.from(names, (name) => el("option", { value: name }, name)));
  byId("agent").value = place.agent;
}

function show() {
  readPlace();
  if (!Object.hasOwn(VIEWS, place.view)) place.view = "chat";
  showIdentity();
  for (const link of byId("views").children) {
    const current = link.dataset.view === place.view;
    link.href = linkTo({ view: link.dataset.view });
    link.ariaCurrent = current ? "page" : null;
    byId(link.dataset.view).hidden = !current;
    if (current) document.title = `${link.textContent} · Backstory`;
  }
  notify("");
  VIEWS[place.view]();
}

async function suggestUsers() {
  // Only a convenience: some credentials may not list users.
  const { user_ids = [] } = await memory("ListUsers", {}).catch(() => ({}));
  byId("users").replaceChildren(...user_ids.map((value) => el("option", { value })));
}

function focusField(event) {
  const field = document.querySelector("main > :not([hidden]) :is(textarea, input)");
  if (event.key !== "/" || event.target.matches("input, textarea, select") || !field) return;
  event.preventDefault();
  field.focus();
}

async function start() {
  try {
    await loadAgents();
  } catch (error) {
    if (error.code !== "UNAUTHENTICATED") setTimeout(start, RETRY_MS);
    throw error;
  }
  addEventListener("hashchange", show);
  addEventListener("keydown", focusField);
  byId("user").addEventListener("focus", suggestUsers);
  byId("user").addEventListener("change", ({ target }) => {
    if (target.value) go({ user: target.value, thread: newThreadId() });
    else showIdentity();
  });
  byId("agent").addEventListener("change", ({ target }) => go({ agent: target.value, thread: newThreadId() }));
  show();
  startRetrying();
  // On a phone this would raise the keyboard over the thread.
  if (matchMedia("(hover: hover)").matches) byId("message").focus();
}

// The one place where a failed action is reported. An abort only means that a newer one began.
addEventListener("unhandledrejection", (event) => {
  if (event.reason.name === "AbortError") event.preventDefault();
  else notify(event.reason.message);
});
byId("notice-close").addEventListener("click", () => notify(""));
start();
