// Draws a thread as turns: a user's message, the answers to it, and its margin.

import { byId, el, keepingFocus, whenSeen } from "./dom.js";
import { moment } from "./format.js";
import { margin } from "./margin.js";
import { followEnd } from "./scrolling.js";

export const CUT_SHORT = "cut short";

const TURNS_AT_ONCE = 100;
const MARKUP = /```[^\n`]*\n([^]*?)\n?```\n?|`([^`\n]+)`|\*\*([^*\n]+)\*\*/g;
const REDACTED = /\[REDACTED_[A-Z_]+\]/;

const transcript = byId("transcript");
// The turns that are not on the page yet, and how to draw one.
let undrawn = [];
let drawTurn;

export const messageNode = (id) => transcript.querySelector(`.message[data-id="${CSS.escape(id)}"]`);

/** Code and bold text, the Markdown that is hard to read raw. The rest stays as it was written. */
function prose(text) {
  const nodes = [];
  let end = 0;
  for (const { 0: whole, 1: block, 2: code, 3: bold, index } of text.matchAll(MARKUP)) {
    const tag = bold ? "strong" : code ? "code" : "pre";
    nodes.push(text.slice(end, index), el(tag, {}, bold ?? code ?? block));
    end = index + whole.length;
  }
  return [...nodes, text.slice(end)];
}

/** Where a code point of a message stands in its drawn text, which lacks the marks that `prose` takes out. */
export function drawnOffset({ role, content }, codePoint) {
  const at = Array.from(content).slice(0, codePoint).join("").length;
  let dropped = 0;
  for (const { 0: whole, 1: block, 2: code, 3: bold, index } of role === "assistant" ? content.matchAll(MARKUP) : []) {
    if (index >= at) break;
    const kept = bold ?? code ?? block;
    const opening = bold ? 2 : code ? 1 : whole.indexOf("\n") + 1;
    const passed = Math.min(at - index, whole.length);
    dropped += passed - Math.min(Math.max(passed - opening, 0), kept.length);
  }
  return at - dropped;
}

/** The pictures that a part holds, in OpenAI's or Anthropic's shape. One at an address is never fetched. */
function picturesOf({ image_url, source, content }) {
  if (Array.isArray(content)) return content.filter(Boolean).flatMap(picturesOf);
  const src = String(image_url?.url ?? image_url ?? `data:${source?.media_type};base64,${source?.data}`);
  return src.startsWith("data:image/") ? [el("img", { src, alt: "An attached picture" })] : [];
}

function drawMessage({ id, role, name, content, created_at, interrupted, tool_calls = [], parts = [] }, remark) {
  const calls = tool_calls.map(({ function: call }) => el("pre", {}, `${call.name}(${call.arguments})`));
  const pictures = parts.map(picturesOf);
  const tags = [
    ...parts.filter((_, at) => pictures[at].length === 0).map(({ type }) => String(type ?? "attachment")),
    id && REDACTED.test(content) && "stored redacted",
    interrupted ? CUT_SHORT : remark,
  ];
  const node = el(
    `div.message.${role}`,
    { tabIndex: -1 },
    el("p.speaker", {}, el("b", {}, name || role), created_at && el("time", {}, moment(created_at))),
    el("div.text", { dir: "auto" }, role === "assistant" ? prose(content) : content, calls),
    pictures.flat(),
    tags.filter(Boolean).map((tag) => el("span.tag", {}, tag)),
  );
  if (id) node.dataset.id = id;
  return node;
}

const emptyTurn = () => el("article.turn", {}, el("div.exchange"));

function showMargin(turn, explanation) {
  const [old, fresh] = [turn.querySelector(".margin"), margin(explanation)];
  if (!fresh || old?.textContent === fresh.textContent) return;
  if (!old) return turn.append(fresh);
  fresh.firstChild.open = old.firstChild.open;
  keepingFocus(() => old.replaceWith(fresh), fresh.querySelector("summary"));
}

/** For when something that they quote may be gone. The next `drawThread` asks for them again. */
export function dropMargins() {
  for (const node of transcript.querySelectorAll(".margin")) node.remove();
}

function fillTurn(turn, messages, { remarkOf, actionsOf, explain }) {
  const drawn = messages.map(({ id }) => id).join();
  if (turn.dataset.drawn !== drawn) {
    const nodes = messages.map((message) => {
      const node = drawMessage(message, remarkOf(message, messages));
      node.firstChild.append(el("span.actions", {}, actionsOf(message, messages, node)));
      return node;
    });
    // Reasoning isn't stored, so it is taken over from the turn as it ran.
    nodes.at(-1).firstChild.after(...turn.querySelectorAll(".reasoning"));
    turn.firstChild.replaceChildren(...nodes);
  }
  Object.assign(turn.dataset, { drawn, id: messages[0].id });
  turn.hidden = false;
  whenSeen(turn, async () => showMargin(turn, await explain(messages)));
  return turn;
}

function drawEarlier(count) {
  transcript.prepend(...undrawn.splice(-count).map(drawTurn));
  byId("earlier").hidden = undrawn.length === 0;
}

/**
 * Brings the transcript up to date, at least as far back as `targetId`. A turn that is on the page
 * stays as the reader left it. `thread` gives each message's remark and actions, and each margin.
 */
export function drawThread(messages, thread, targetId) {
  const shown = new Map(Array.from(transcript.children, (turn) => [turn.dataset.id, turn]));
  drawTurn = (turn) => fillTurn(shown.get(turn[0].id) ?? emptyTurn(), turn, thread);
  undrawn = [];
  for (const message of messages) {
    // Where the message before it was deleted, an answer must not seem to belong to an earlier question.
    if (message.role === "user" || message.parent_id !== undrawn.at(-1)?.at(-1).id) undrawn.push([]);
    undrawn.at(-1).push(message);
  }
  const target = undrawn.findIndex((turn) => turn.some(({ id }) => id === targetId));
  keepingFocus(() => {
    transcript.replaceChildren();
    drawEarlier(Math.max(TURNS_AT_ONCE, shown.size, target < 0 ? 0 : undrawn.length - target));
  }, byId("message"));
}

/** A turn that is still happening, at the end of the transcript. */
export class LiveTurn {
  answer = "";
  #turn = emptyTurn();
  #replaced = [];
  #reply;
  #reasoning;

  /** Takes a chat request. */
  constructor({ text, replaces_message_id = "" }) {
    for (let old = messageNode(replaces_message_id)?.closest(".turn"); old; old = old.nextSibling) {
      this.#replaced.push(Object.assign(old, { hidden: true }));
    }
    this.#turn.firstChild.append(drawMessage({ role: "user", content: text, created_at: Date.now() }));
    transcript.append(this.#turn);
    followEnd();
  }

  awaitAnswer() {
    this.#reply = drawMessage({ role: "assistant", content: "" });
    this.#reply.ariaBusy = "true";
    this.#turn.firstChild.append(this.#reply);
  }

  /** Takes a chat's `start` event. */
  begin(start) {
    this.#turn.dataset.id = start.message_id;
    showMargin(this.#turn, start);
  }

  think(text) {
    if (!this.#reasoning) {
      this.#reasoning = el("details.fold.reasoning", {}, el("summary", {}, "Reasoning"));
      this.#reply.firstChild.after(this.#reasoning);
    }
    this.#reasoning.append(text);
  }

  write(text) {
    this.answer += text;
    this.#reply.querySelector(".text").replaceChildren(...prose(this.answer));
  }

  /** Ends the turn, with a remark if it didn't end well. */
  end(remark) {
    if (this.#reply) this.#reply.ariaBusy = "false";
    if (!this.answer) this.#reply?.remove();
    if (remark) this.#turn.firstChild.lastChild.append(el("span.tag", {}, remark));
  }

  /** Takes back a turn that didn't happen. */
  remove() {
    this.#turn.remove();
    for (const old of this.#replaced) old.hidden = false;
  }
}

byId("earlier").addEventListener("click", () => {
  const first = transcript.querySelector(".message");
  drawEarlier(TURNS_AT_ONCE);
  first.scrollIntoView({ block: "center" });
  first.focus({ preventScroll: true });
});
