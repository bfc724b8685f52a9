// The chat view: opens a thread, and runs one turn at a time.

import { owner, preset, remembers, server } from "./agents.js";
import { listAll, memory, stream } from "./api.js";
import { draft, giveBack, setAnswering, setDraft, showComposer } from "./composer.js";
import { byId, latestOnly, notify, onSubmit } from "./dom.js";
import * as outbox from "./outbox.js";
import { place } from "./place.js";
import { Shelf } from "./shelf.js";
import { showThreads } from "./threads.js";
import { drawThread, LiveTurn } from "./transcript.js";

const WAITING = "waiting to be archived";

// The server keeps no report of past turns. These quote other messages, so they end with the tab.
const reportsOf = (user) => new Shelf(sessionStorage, `report.${JSON.stringify(user)}`);
const nextSignal = latestOnly();
let openThread;
let loading;
// The controller of the turn in progress, if there is one.
let running;

const here = () => ({ user_id: place.user, agent: place.agent, thread_id: place.thread });
const keyOf = ({ user_id, agent, thread_id }) => JSON.stringify([user_id, agent, thread_id]);

function composerState() {
  const agent = preset();
  if (!agent) {
    return { enabled: false, hint: `No preset is named “${place.agent}”, so this thread is read-only.` };
  }
  if (!remembers(agent)) {
    const hint = "This agent reads and stores nothing.";
    return { enabled: server.has_model, hint: server.has_model ? hint : `${hint} There is no model.` };
  }
  const hint = server.has_model
    ? "Enter sends · Shift+Enter adds a line · Esc stops"
    : "No model is running. Messages are stored, and the margin shows what a model would be given.";
  return { enabled: true, hint };
}

async function loadThread() {
  const signal = nextSignal();
  const request = { ...owner(), thread_id: place.thread };
  const messages = remembers(preset()) ? await listAll("ListMessages", "messages", request, signal) : [];
  const reports = reportsOf(place.user);
  drawThread(messages, (id) => reports.get(id), place.message);
  for (const unsent of outbox.waiting()) {
    const carried = unsent.request_id === running?.requestId;
    if (keyOf(unsent) === openThread && !carried) new LiveTurn(unsent.text).end(WAITING);
  }
  byId("welcome").hidden = !remembers(preset());
}

export async function showChat() {
  showComposer(composerState());
  if (openThread !== keyOf(here())) {
    openThread = keyOf(here());
    running?.abort();
    running = null;
    setAnswering(false);
    drawThread([]);
    byId("welcome").hidden = true;
  }
  if (!running) loading = loadThread();
  await Promise.all([loading, showThreads()]);
}

/** Drops all that this browser holds of a user. */
export async function forgetLocally(user) {
  running?.abort();
  openThread = null;
  setDraft("", user);
  reportsOf(user).clear();
  await outbox.discard(user);
}

/** Without a model: the context that one would be given, as a chat's events. */
async function* rehearse(request, { signal }) {
  const messages = [{ role: "user", content: request.text }];
  const question = { ...owner(), thread_id: request.thread_id, messages, explain: true };
  // A message too long for any context can still be stored.
  const { report, path, degraded } = await memory("AssembleContext", question, signal).catch(() => ({}));
  yield { start: { ...(await outbox.archive(request, { signal })), report, path, degraded } };
  yield { finish: {} };
}

async function runTurn(request, turn, signal) {
  let stored = false;
  let remark = "interrupted";
  try {
    // Earlier messages go first, so that the thread keeps the order in which they were typed.
    await outbox.flush();
    if (server.has_model) turn.awaitAnswer();
    const events = server.has_model
      ? stream("ChatService/Chat", { ...request, explain: true }, { signal })
      : rehearse(request, { signal });
    for await (const { start, text, reasoning, finish } of events) {
      if (start) {
        stored = true;
        outbox.settle(request);
        if (start.message_id) reportsOf(request.user_id).set(start.message_id, start);
        turn.explain(start);
      }
      if (reasoning) turn.think(reasoning);
      if (text) turn.write(text);
      if (finish) remark = finish.reason === "length" ? "reached the length limit" : "";
    }
  } catch (error) {
    if (!signal.aborted) notify(error.message);
    // An agent without memory has no outbox to fall back on.
    if (!stored && (error.refused || !request.request_id)) {
      outbox.settle(request);
      giveBack(request);
      turn.remove();
    }
  }
  outbox.release(request);
  turn.end(stored ? remark : WAITING);
  byId("spoken").textContent = turn.answer;
  return stored;
}

async function send() {
  const fields = { ...here(), text: draft() };
  if (running || !fields.text.trim()) return;
  const request = remembers(preset()) ? outbox.hold(fields) : fields;
  if (!request) return notify("This browser has no room to keep the message safe. Shorten it.");
  setDraft("");
  const controller = Object.assign(new AbortController(), { requestId: request.request_id });
  running = controller;
  setAnswering(true);
  await loading?.catch(() => {});
  if (running !== controller) return outbox.release(request);

  const stored = await runTurn(request, new LiveTurn(request.text), controller.signal);
  if (running === controller) {
    running = null;
    setAnswering(false);
    if (controller.stale) refresh();
  }
  if (stored) await showThreads();
}

function refresh() {
  if (running) running.stale = true;
  else if (place.view === "chat") showChat();
}

onSubmit(byId("composer"), send);
byId("stop").addEventListener("click", () => running?.abort());
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && place.view === "chat") running?.abort();
});
outbox.events.addEventListener("archived", () => {
  notify("");
  refresh();
});
outbox.events.addEventListener("refused", ({ detail: { request, error } }) => {
  giveBack(request);
  notify(`A waiting message was refused, and is back in the message box: ${error.message}`);
  refresh();
});
