// The chat view: opens a thread, and offers what can be done with its messages.

import { owner, preset, remembers, server } from "./agents.js";
import { listAll, memory } from "./api.js";
import { draft, giveBack, setAnswering, setDraft, showComposer } from "./composer.js";
import { byId, confirmed, el, latestOnly, notify, once, onSubmit } from "./dom.js";
import { dropDrafts } from "./drafts.js";
import { editButton } from "./editor.js";
import { count, excerpt, timeZone } from "./format.js";
import * as outbox from "./outbox.js";
import { go, newThreadId, place } from "./place.js";
import { followEnd, reveal } from "./scrolling.js";
import { showThreads } from "./threads.js";
import { drawnOffset, drawThread, dropMargins, LiveTurn, messageNode } from "./transcript.js";
import { preview, remarks, runTurn, WAITING } from "./turn.js";

// The server stores an answer that was stopped, or cut by a reload, just after its connection closes.
const CUT_ANSWER_WAITS_MS = [100, 250, 500, 1000, 2000, 4000, 8000];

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
const headOf = (list) => list.find(({ active }) => active)?.head_message_id;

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
  dropDrafts([...editsPath(), id]);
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
    if (!wouldBe) return {};
    if (preset()) return await preview({ ...here(), text: content, time_zone: timeZone });
    const asked = { messages: [{ id, role, content }], time_zone: timeZone, explain: true };
    return await memory("AssembleContext", { ...storedThread(), ...asked });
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
    ? // In this order, a message that arrives between the two is seen to have moved the head.
      [await memory("ListBranches", storedThread(), signal), await listAll("ListMessages", "messages", storedThread(), signal)]
    : [{ branches: [] }, []];
  // Its end loads the thread again.
  if (running?.live) return;
  [{ branches }, messages] = listed;
  drawThread(messages, { actionsOf, remarkOf, explain }, targetId);
  for (const unsent of outbox.stranded()) {
    if (keyOf(unsent) === openThread) new LiveTurn(unsent).end(WAITING);
  }
  showThreadBar();
  byId("welcome").hidden = !remembers(preset());
  const target = messages.find(({ id }) => id === targetId);
  if (target) reveal(messageNode(targetId), place.range.split("-").map((at) => drawnOffset(target, Number(at))));
  else if (targetId) notify("That message is on another branch of this thread, or has been deleted.");
}

async function refresh(targetId) {
  if (place.view !== "chat") return;
  loading = loadThread(targetId);
  await Promise.all([loading, showThreads()]);
}

export async function showChat() {
  const isFirst = openThread === undefined;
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
  if (isFirst && server.has_model && messages.length > 0 && (await cutAnswerArrives())) await refresh();
}

/** Stops the answer in progress, and has the thread drawn anew when it is next shown. */
export function closeThread() {
  running?.abort();
  openThread = null;
}

/** Whether the open thread soon ends in a message that is neither drawn nor `questionId`. */
async function cutAnswerArrives(questionId) {
  const [thread, drawn] = [openThread, branches];
  for (const wait of CUT_ANSWER_WAITS_MS) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (thread !== openThread || drawn !== branches || running) break;
    const listed = await memory("ListBranches", storedThread()).catch(() => ({ branches }));
    if (![headOf(drawn), questionId].includes(headOf(listed.branches))) return true;
  }
  return false;
}

function isBusy() {
  if (running) notify("An answer is still being written. Wait for it, or stop it.");
  return Boolean(running);
}

async function begin(request) {
  if (isBusy()) return;
  const controller = new AbortController();
  running = controller;
  notify("");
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
  if (finish || !live.answer || (await cutAnswerArrives(start.message_id))) await refresh();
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
  await outbox.discardAfter(() => memory("DeleteThread", thread), thread.user_id, thread.thread_id);
  dropDrafts(edits);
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
