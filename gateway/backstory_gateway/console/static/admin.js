// The admin view: what the tenant holds and spends, and its audit log.

import { memory } from "./api.js";
import { byId, el, latestOnly, once, onSubmit } from "./dom.js";
import { dotted, moment, words } from "./format.js";

const PAGE_SIZE = 50;
const USAGE_DAYS = 30;
const FIGURES = {
  users: "Users",
  messages: "Messages",
  bytes: "Bytes of text, compressed",
  chat_tokens_in: "Tokens that chats sent to the model",
  chat_tokens_out: "Tokens that it answered with",
  job_tokens: "Tokens for background work",
};

const log = byId("audit-log");
const nextSignal = latestOnly();
let nextPage;

async function showUsage() {
  const usage = await memory("GetUsage", { days: USAGE_DAYS });
  const figure = ([field, label]) => el("div", {}, el("dt", {}, label), el("dd.value", {}, Number(usage[field]).toLocaleString()));
  byId("usage").replaceChildren(...Object.entries(FIGURES).map(figure));
}

function entry({ time, actor, action, user_id, target, outcome, count }) {
  const ids = Object.entries({ user: user_id, ...target }).filter(([, id]) => id);
  const remark = outcome ? outcome !== "OK" && words(outcome.toLowerCase()) : "unfinished";
  return el(
    "li.event",
    { tabIndex: -1 },
    el("time.key", {}, moment(time)),
    el(
      "div",
      {},
      // An action is named as its RPC is: `EraseUser`.
      el("p", {}, el("span.value", {}, action.replace(/\B[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`)), remark && el("span.tag", {}, remark)),
      el("p.source", {}, dotted(actor && `by ${actor}`, ...ids.map(([name, id]) => `${words(name)} “${id}”`), count > 1 && `${count} times`)),
    ),
  );
}

/** `request` is for the first page of the log, or for a later one. */
async function showLog(request) {
  const signal = nextSignal();
  if (!request.page_token) log.replaceChildren();
  byId("older-events").hidden = true;
  try {
    const { events, next_page_token } = await memory("ListAuditEvents", { ...request, page_size: PAGE_SIZE }, signal);
    const entries = events.map(entry);
    log.append(...entries);
    if (request.page_token) entries[0]?.focus();
    if (log.children.length === 0) log.append(el("li.empty", {}, "Nothing is logged."));
    nextPage = { ...request, page_token: next_page_token };
    byId("older-events").hidden = !next_page_token;
  } catch (error) {
    if (error.code !== "PERMISSION_DENIED") throw error;
    log.append(el("li.empty", {}, "Only an admin's key may read the log."));
  }
}

const showFirstPage = () => showLog({ user_id: byId("audit-user").value });

export const showAdmin = () => Promise.all([showUsage(), showFirstPage()]);

byId("usage-days").textContent = USAGE_DAYS;
onSubmit(byId("audit-form"), showFirstPage);
byId("older-events").addEventListener("click", once(() => showLog(nextPage)));
