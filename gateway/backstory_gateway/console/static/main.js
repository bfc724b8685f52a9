// Starts the console, and shows the view that the URL names.

import { showAdmin } from "./admin.js";
import { loadAgents, server } from "./agents.js";
import { memory } from "./api.js";
import { showChat } from "./chat.js";
import { boundUser, signOutEveryTab, token } from "./credential.js";
import { showData } from "./data.js";
import { showDocuments } from "./documents.js";
import { byId, confirmed, el, notify } from "./dom.js";
import { allDrafts } from "./drafts.js";
import { showFacts } from "./facts.js";
import { announce } from "./forgetting.js";
import { count } from "./format.js";
import { showNotes } from "./notes.js";
import { startRetrying, waiting } from "./outbox.js";
import { go, linkTo, newThreadId, place, readPlace } from "./place.js";
import { showSearch } from "./search.js";
import { Shelf } from "./shelf.js";

const VIEWS = {
  chat: showChat,
  search: showSearch,
  facts: showFacts,
  notes: showNotes,
  documents: showDocuments,
  data: showData,
  admin: showAdmin,
};
const RETRY_MS = 3000;

// The agents of one user's latest threads. A project is among them, though it has no preset.
let used = { agents: [] };

async function showAgents() {
  const isKnown = used.user === place.user;
  if (!isKnown) used = { user: place.user, agents: [] };
  const isPreset = (name) => server.agents.some(({ memory_agent }) => memory_agent === name);
  const names = new Set([...server.agents.map(({ name }) => name), ...used.agents.filter((name) => !isPreset(name)), place.agent]);
  byId("agent").replaceChildren(...Array.from(names, (name) => el("option", { value: name }, name)));
  byId("agent").value = place.agent;
  if (isKnown) return;
  const [asked, request] = [used, { user_id: place.user, page_size: 1000, by_activity: true }];
  // Only a convenience: the view itself reports a server that fails.
  const { threads = [] } = await memory("ListThreads", request).catch(() => ({}));
  asked.agents = threads.map(({ agent }) => agent).sort();
  showAgents();
}

function showIdentity() {
  byId("tenant").textContent = byId("tenant").title = server.tenant;
  byId("user").value = byId("user").title = place.user;
  byId("user").readOnly = Boolean(boundUser);
  showAgents();
  // Ids are compared byte for byte, so the space is pointed out and not removed.
  const trimmed = place.user.trim();
  byId("stray-space").hidden = Boolean(boundUser) || !trimmed || trimmed === place.user;
  byId("trim-user").textContent = `Use “${trimmed}”`;
}

async function signOut() {
  const unsent = [[allDrafts().length, "draft"], [waiting().length, "waiting message"]].filter(([n]) => n);
  const text = `This browser holds ${unsent.map(([n, noun]) => count(n, noun)).join(" and ")}, which will be lost.`;
  if (unsent.length && !(await confirmed("Sign out?", text, "Sign out"))) return;
  new Shelf().delete([]);
  signOutEveryTab();
}

/** The second click of a double click would repeat an action, or hit what has taken its button's place. */
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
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
  announce("");
  VIEWS[place.view]();
}

async function suggestUsers() {
  // Only a convenience: some credentials may not list users.
  const { user_ids = [] } = await memory("ListUsers", {}).catch(() => ({}));
  byId("users").replaceChildren(...user_ids.map((value) => el("option", { value })));
}

function focusField(event) {
  const field = place.view === "chat" ? byId("message") : byId(place.view).querySelector("textarea, input");
  if (event.key !== "/" || event.target.matches("input, textarea, select") || !field) return;
  event.preventDefault();
  field.focus();
}

async function start() {
  try {
    await loadAgents();
  } catch (error) {
    if (error.code === "UNAUTHENTICATED") return;
    setTimeout(start, RETRY_MS);
    throw error;
  }
  document.body.classList.add("started");
  addEventListener("hashchange", show);
  addEventListener("keydown", focusField);
  byId("user").addEventListener("focus", suggestUsers);
  byId("user").addEventListener("change", ({ target }) => {
    if (target.value) go({ user: target.value, thread: newThreadId() });
    else showIdentity();
  });
  byId("trim-user").addEventListener("click", () => {
    go({ user: place.user.trim() });
    byId("user").focus();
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
addEventListener("click", ignoreSecondClick, { capture: true });
byId("account").hidden = !token;
// A JWT is one user's, and may see nothing of the whole tenant.
byId("views").querySelector("[data-view=admin]").hidden = Boolean(boundUser);
byId("sign-out").addEventListener("click", signOut);
byId("notice-close").addEventListener("click", () => notify(""));
start();
