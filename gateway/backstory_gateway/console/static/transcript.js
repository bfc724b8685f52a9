// Draws a thread as turns: a user's message, the answers to it, and its margin.

import { byId, el } from "./dom.js";
import { moment } from "./format.js";
import { margin } from "./margin.js";

const TURNS_AT_ONCE = 100;
const FOLLOW_WITHIN_PX = 80;
const MARKUP = /```[^\n`]*\n([^]*?)\n?```\n?|`([^`\n]+)`|\*\*([^*\n]+)\*\*/g;

const scroller = byId("scroller");
const transcript = byId("transcript");
let undrawn = [];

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

function drawMessage({ id, role, name, content, created_at, interrupted, tool_calls = [], parts = [] }) {
  const calls = tool_calls.map(({ function: call }) => el("pre", {}, `${call.name}(${call.arguments})`));
  const node = el(
    `div.message.${role}`,
    {},
    el("p.speaker", {}, el("b", {}, name || role), created_at && el("time", {}, moment(created_at))),
    el("div.text", { dir: "auto" }, role === "assistant" ? prose(content) : content, calls),
    parts.map(({ type }) => el("span.tag", {}, String(type ?? "attachment"))),
    interrupted && el("span.tag", {}, "interrupted"),
  );
  if (id) node.dataset.id = id;
  return node;
}

function drawTurn({ messages, report }) {
  const exchange = el("div.exchange", {}, messages.map(drawMessage));
  return el("article.turn", {}, exchange, report && margin(report));
}

function drawEarlier(turns) {
  transcript.prepend(...undrawn.splice(-turns).map(drawTurn));
  byId("earlier").hidden = undrawn.length === 0;
}

/** Replaces the transcript, and scrolls to `targetId` or to the end. */
export function drawThread(messages, reportOf, targetId) {
  undrawn = [];
  for (const message of messages) {
    if (message.role === "user" || undrawn.length === 0) {
      undrawn.push({ messages: [], report: reportOf(message.id) });
    }
    undrawn.at(-1).messages.push(message);
  }
  const target = undrawn.findIndex((turn) => turn.messages.some(({ id }) => id === targetId));
  transcript.replaceChildren();
  drawEarlier(Math.max(TURNS_AT_ONCE, target < 0 ? 0 : undrawn.length - target));
  scroller.scrollTop = scroller.scrollHeight;
  if (target >= 0) {
    const node = transcript.querySelector(`[data-id="${CSS.escape(targetId)}"]`);
    node.classList.add("target");
    node.scrollIntoView({ block: "center" });
  }
}

/** Keeps the end in view through a change, unless the reader has scrolled away from it. */
function following(change) {
  const { scrollHeight, scrollTop, clientHeight } = scroller;
  change();
  if (scrollHeight - scrollTop - clientHeight < FOLLOW_WITHIN_PX) {
    scroller.scrollTop = scroller.scrollHeight;
  }
}

/** A turn that is still happening, at the end of the transcript. */
export class LiveTurn {
  answer = "";
  #turn;
  #reply;
  #reasoning;

  constructor(content) {
    this.#turn = drawTurn({ messages: [{ role: "user", content, created_at: Date.now() }] });
    transcript.append(this.#turn);
    scroller.scrollTop = scroller.scrollHeight;
  }

  awaitAnswer() {
    this.#reply = drawMessage({ role: "assistant", content: "" });
    this.#reply.ariaBusy = "true";
    following(() => this.#turn.firstChild.append(this.#reply));
  }

  explain(report) {
    following(() => this.#turn.append(margin(report) ?? ""));
  }

  think(text) {
    if (!this.#reasoning) {
      this.#reasoning = el("details.fold.reasoning", {}, el("summary", {}, "Reasoning"));
      this.#reply.firstChild.after(this.#reasoning);
    }
    following(() => this.#reasoning.append(text));
  }

  write(text) {
    this.answer += text;
    following(() => this.#reply.querySelector(".text").replaceChildren(...prose(this.answer)));
  }

  /** Ends the turn, with a remark if it didn't end well. */
  end(remark) {
    if (this.#reply) this.#reply.ariaBusy = "false";
    if (!this.answer) this.#reply?.remove();
    if (remark) following(() => this.#turn.firstChild.lastChild.append(el("span.tag", {}, remark)));
  }

  remove() {
    this.#turn.remove();
  }
}

byId("earlier").addEventListener("click", () => {
  const first = transcript.firstChild;
  drawEarlier(TURNS_AT_ONCE);
  first.scrollIntoView({ block: "center" });
});
