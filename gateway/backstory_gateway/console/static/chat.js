// The chat view: opens a thread, and offers what can be done with its messages.

import { owner, preset, remembers, server } from "./agents.js";
import { listAll, memory } from "./api.js";
import { draft, giveBack, setAnswering, setDraft, showComposer } from "./composer.js";
import { byId, confirmed, el, latestOnly, notify, once, onSubmit } from "./dom.js";
import { drafts } from "./drafts.js";
import { editButton } from "./editor.js";
import { count, excerpt, timeZone } from "./format.js";
import * as outbox from "./outbox.js";
import { soughtIn } from "./passage.js";
import { go, newThreadId, place } from "./place.js";
import { followEnd, reveal } from "./scrolling.js";
import { showThreads } from "./threads.js";
import { drawThread, dropMargins, LiveTurn, messageNode } from "./transcript.js";
import { remarks, runTurn, WAITING } from "./turn.js";

// The server stores a stopped answer just after the connection closes.
const STOPPED_POLLS = 20;
const STOPPED_POLL_MS = 250;

const nextSignal = latestOnly();
let openThread;
let loading;
let messages = [];
let branches = [];
// The controller of the turn in progress, if there is one. It has `live` once that is on the page.
let running;

const here = () => ({ user_id: place.user, agent: place.agent, thread_id: place.thread });
const keyOf = ({ user_id, agent, thread_id }) => JSON.stringify([user_id, agent, thread_id]);
const storedThread = () => ({ ...owner(), thread_id: place.thread });
const editsPath = () => [place.user, "message", owner().agent, place.thread];
const listMessages = (signal) => listAll("ListMessages", "messages", storedThread(), signal);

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

async function deleteMessage({ id, role, content }) {
  if (isBusy()) return;
  const answer = role === "user" ? " An answer to it stays, and can be deleted too." : "";
  const text = `“${excerpt(content)}” goes for good, with all that was learnt from it.${answer}`;
  if (!(await confirmed("Delete this message?", text, "Delete"))) return;
  await memory("DeleteMessage", { user_id: place.user, message_id: id });
  drafts.delete([...editsPath(), id]);
  dropMargins();
  await refresh();
}

function actionsOf(message, turn, node) {
  const action = (verb, noun, run) =>
    el("button.quiet", { name: verb + message.id, ariaLabel: `${verb} ${noun}`, onclick: once(run) }, verb);
  const [{ id, role, content, parts }] = turn;
  // A chat request carries only text, so attachments would be lost.
  const canResend = preset() && role === "user" && content.trim() && parts.length === 0;
  const edit = { path: [...editsPath(), id], label: "message", text: content, save: (text) => send(text, id) };
  const again = () => begin({ ...here(), text: content, replaces_message_id: id, time_zone: timeZone });
  return [
    canResend && message.id === id && editButton(node, edit),
    canResend && server.has_model && message === turn.at(-1) &&
      (message.id === id ? action("Answer", "message", again) : action("Regenerate", "answer", again)),
    action("Delete", message.role === "assistant" ? "answer" : "message", () => deleteMessage(message)),
  ];
}

const remarkOf = (message, turn) => message === turn.at(-1) && remarks.get([place.user, message.id]);

/** What a turn's model was given. Without a model, what one would be given for the last message. */
async function explain(turn) {
  const { id, role, content } = turn.at(-1);
  const wouldBe = !server.has_model && role === "user" && id === messages.at(-1)?.id;
  try {
    if (role === "assistant") return await memory("ExplainAnswer", { user_id: place.user, message_id: id });
    const asked = { messages: [{ id, role, content }], time_zone: timeZone, explain: true };
    return wouldBe ? await memory("AssembleContext", { ...storedThread(), ...asked }) : {};
  } catch {
    return {}; // The thread can be read without it, and a message may be too long for any context.
  }
}

function showThreadBar() {
  const at = branches.findIndex(({ active }) => active);
  byId("thread-bar").hidden = branches.length === 0;
  byId("branches").hidden = branches.length < 2;
  byId("branch").textContent = `Branch ${at + 1} of ${branches.length}`;
}

async function loadThread(targetId) {
  const signal = nextSignal();
  const listed = remembers(preset())
    ? await Promise.all([listMessages(signal), memory("ListBranches", storedThread(), signal)])
    : [[], { branches: [] }];
  // Its end loads the thread again.
  if (running?.live) return;
  [messages, { branches }] = listed;
  drawThread(messages, { actionsOf, remarkOf, explain }, targetId);
  for (const unsent of outbox.waiting()) {
    const carried = unsent.request_id === running?.requestId;
    if (keyOf(unsent) === openThread && !carried) new LiveTurn(unsent).end(WAITING);
  }
  showThreadBar();
  byId("welcome").hidden = !remembers(preset());
  const target = targetId && messageNode(targetId);
  if (target) reveal(target, soughtIn(targetId));
}

async function refresh(targetId) {
  if (place.view !== "chat") return;
  loading = loadThread(targetId);
  await Promise.all([loading, showThreads()]);
}

export async function showChat() {
  showComposer(composerState());
  if (openThread !== keyOf(here())) {
    openThread = keyOf(here());
    running?.abort();
    running = null;
    setAnswering(false);
    drawThread((messages = []));
    byId("welcome").hidden = byId("thread-bar").hidden = true;
  }
  dropMargins();
  followEnd();
  await refresh(place.message);
}

/** Drops all that this browser holds of a user. */
export async function forgetLocally(user) {
  running?.abort();
  openThread = null;
  drafts.delete([user]);
  remarks.delete([user]);
  await outbox.discard(user);
}

/** Whether a stopped answer has joined the open thread. */
async function stoppedAnswerArrives() {
  const [thread, known] = [openThread, new Set(messages.map(({ id }) => id))];
  for (let poll = 0; poll < STOPPED_POLLS && thread === openThread && !running; poll++) {
    const last = (await listMessages()).at(-1);
    if (last?.role === "assistant" && !known.has(last.id)) return true;
    await new Promise((resolve) => setTimeout(resolve, STOPPED_POLL_MS));
  }
  return false;
}

function isBusy() {
  if (running) notify("An answer is still being written. Wait for it, or stop it.");
  return Boolean(running);
}

async function begin(request) {
  if (isBusy()) return;
  const controller = Object.assign(new AbortController(), { requestId: request.request_id });
  running = controller;
  setAnswering(true);
  await loading?.catch(() => {});
  if (running !== controller) return outbox.release(request);

  if (request.replaces_message_id) byId("message").focus();
  const live = (controller.live = new LiveTurn(request));
  const { start, finish } = await runTurn(request, live, controller.signal);
  if (running === controller) {
    running = null;
    setAnswering(false);
  }
  // An agent without memory has nothing to load, and a message that waits can't be.
  if (!start?.message_id) return;
  if (finish || !live.answer || (await stoppedAnswerArrives())) await refresh();
  else await showThreads();
}

/** Returns whether the text is taken care of. */
function send(text, replaces_message_id) {
  if (isBusy()) return false;
  const fields = { ...here(), text, replaces_message_id, time_zone: timeZone };
  const request = remembers(preset()) ? outbox.hold(fields) : fields;
  if (request) begin(request);
  else notify("This browser has no room to keep the message safe. Shorten it.");
  return Boolean(request);
}

const switchBranch = once(async (step) => {
  if (isBusy()) return;
  const { head_message_id } = branches.at((branches.findIndex(({ active }) => active) + step) % branches.length);
  await memory("SwitchBranch", { ...storedThread(), head_message_id });
  dropMargins();
  await refresh();
  followEnd();
});

async function deleteThread() {
  if (isBusy()) return;
  const others = branches.length > 1 ? " and its other branches" : "";
  const text = `Its ${count(messages.length, "message")}${others} will go for good, with all that was learnt from them.`;
  if (!(await confirmed("Delete this thread?", text, "Delete"))) return;
  const [thread, edits] = [storedThread(), editsPath()];
  await outbox.discard(place.user, place.thread);
  await memory("DeleteThread", thread);
  drafts.delete(edits);
  go({ thread: newThreadId() });
  byId("message").focus();
}

onSubmit(byId("composer"), () => draft().trim() && send(draft()) && setDraft(""));
byId("stop").addEventListener("click", () => running?.abort());
byId("previous-branch").addEventListener("click", () => switchBranch(-1));
byId("next-branch").addEventListener("click", () => switchBranch(1));
byId("delete-thread").addEventListener("click", once(deleteThread));
addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && place.view === "chat" && !target.closest("dialog")) running?.abort();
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
