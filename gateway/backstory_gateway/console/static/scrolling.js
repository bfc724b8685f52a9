// Where the transcript is scrolled to: the end of the latest answer, or a passage that was sought.

import { byId, el } from "./dom.js";

const SLACK_PX = 72;

const scroller = byId("scroller");
const transcript = byId("transcript");
let following = true;
let lastTop = 0;

/** The end of the transcript, unless a long margin would push the latest text out of view. */
function restingTop() {
  const turn = transcript.lastChild;
  if (!turn) return 0;
  const origin = scroller.getBoundingClientRect().top - scroller.scrollTop;
  const { top, bottom } = turn.firstChild.getBoundingClientRect();
  const wanted = Math.max(top - SLACK_PX, bottom + SLACK_PX - scroller.clientHeight) - origin;
  return Math.min(wanted, scroller.scrollHeight - scroller.clientHeight);
}

function keepUp() {
  if (!following) return;
  scroller.scrollTop = Math.max(restingTop(), scroller.scrollTop);
  lastTop = scroller.scrollTop;
}

/** Keeps the end in view from now on, until the reader scrolls away from it. */
export function followEnd() {
  following = true;
  scroller.scrollTop = 0;
  keepUp();
}

/** Marks a range of an element's characters, one text node at a time. */
function highlight(element, [start, end]) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const ranges = [];
  for (let offset = 0; offset < end && walker.nextNode(); offset += walker.currentNode.length) {
    const [node, range] = [walker.currentNode, new Range()];
    if (offset + node.length <= start) continue;
    range.setStart(node, Math.max(start - offset, 0));
    range.setEnd(node, Math.min(end - offset, node.length));
    ranges.push(range);
  }
  for (const range of ranges) range.surroundContents(el("mark"));
}

/** Scrolls to a message, and to a range of its drawn text unless that is empty. */
export function reveal(message, [start, end]) {
  following = false;
  transcript.querySelector(".target")?.classList.remove("target");
  for (const mark of transcript.querySelectorAll("mark")) mark.replaceWith(...mark.childNodes);
  message.classList.add("target");
  const text = message.querySelector(".text");
  if (start < end) highlight(text, [start, end]);
  const shown = text.querySelector("mark") ?? message;
  shown.scrollIntoView({ block: shown.offsetHeight < scroller.clientHeight ? "center" : "start" });
  message.focus({ preventScroll: true });
}

const resizes = new ResizeObserver(keepUp);
resizes.observe(transcript);
resizes.observe(scroller);
scroller.addEventListener("scroll", () => {
  if (scroller.scrollTop >= restingTop() - 1) following = true;
  else if (scroller.scrollTop < lastTop) following = false;
  lastTop = scroller.scrollTop;
});
// What the reader opens must not slide away from under them.
transcript.addEventListener("click", ({ target }) => {
  if (target.closest("button, summary") && !transcript.querySelector("[aria-busy=true]")) following = false;
});
