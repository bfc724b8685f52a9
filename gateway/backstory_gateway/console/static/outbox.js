// Archives every sent message exactly once.
//
// At least once: a message is written to local storage before it is sent, and stays there until
// the server confirms it. At most once: the chat call and every later attempt carry the same retry
// key, so it doesn't matter which of them arrive, in what order, or from how many tabs.

import { randomId, stream } from "./api.js";
import { Shelf } from "./shelf.js";

const RETRY_MS = 5000;
const ATTEMPT_MS = 30000;
// How long other tabs leave a message to the one that sent it, which may have crashed.
const CLAIM_MS = 120000;

// A key for each message: tabs that shared one list could overwrite each other's.
const shelf = new Shelf("outbox");
// Messages are left to the chat calls that carry them: in this tab, and by their claims in the others.
const inFlight = new Set();
const claims = new Shelf("claim");

/** Fires `refused` for a message, with a `detail`, and `archived` after a round. */
export const events = new EventTarget();

/** The unconfirmed chat requests, oldest first. */
export const waiting = () => shelf.values().filter(Boolean);

/** Those that no tab's chat call is carrying. */
export const stranded = () =>
  waiting().filter(({ request_id }) => !inFlight.has(request_id) && claims.get([request_id]) < Date.now());

/** Keeps a chat request, and returns it with its retry key; or null if there is no room. */
export function hold(fields) {
  const request = { ...fields, request_id: `${Date.now()}-${randomId(12)}` };
  inFlight.add(request.request_id);
  claims.set([request.request_id], Date.now() + CLAIM_MS);
  if (shelf.set([request.request_id], request)) return request;
  release(request);
  return null;
}

/** The server has stored the message, or refused it. */
export function settle({ request_id }) {
  shelf.delete([request_id]);
  release({ request_id });
}

/** Its chat call is over. If that settled nothing, the retries take over. */
export function release({ request_id }) {
  inFlight.delete(request_id);
  claims.delete([request_id]);
}

/** Stores a message without asking for an answer, and returns the server's `start` event. */
export async function archive(request, options) {
  const replies = stream("ChatService/Chat", { ...request, archive_only: true }, options);
  let start;
  for await (const reply of replies) start ??= reply.start;
  if (!start) throw new Error("The connection closed before the server confirmed the message.");
  settle(request);
  return start;
}

async function archiveWaiting() {
  let archived = false;
  try {
    for (let [request] = stranded(); request; [request] = stranded()) {
      try {
        await archive(request, { signal: AbortSignal.timeout(ATTEMPT_MS) });
        archived = true;
      } catch (error) {
        if (!error.refused) throw error;
        settle(request);
        events.dispatchEvent(new CustomEvent("refused", { detail: { request, error } }));
      }
    }
  } finally {
    if (archived) events.dispatchEvent(new Event("archived"));
  }
}

let flushing;

/** Archives what is waiting, in order. Rejects at the first message that must wait longer. */
export function flush() {
  flushing ??= archiveWaiting().finally(() => (flushing = null));
  return flushing;
}

/**
 * Runs `deletion`, and if it succeeds drops the waiting messages of the user, or of one thread.
 * Nothing is archived meanwhile, so that no message arrives after its deletion.
 */
export async function discardAfter(deletion, user, thread) {
  while (flushing) await flushing.catch(() => {});
  const isDeleted = ({ user_id, thread_id }) => user_id === user && (!thread || thread_id === thread);
  flushing = deletion().finally(() => (flushing = null));
  const reply = await flushing;
  waiting().filter(isDeleted).forEach(settle);
  return reply;
}

export function startRetrying() {
  const retry = () => flush().catch(() => {});
  retry();
  setInterval(retry, RETRY_MS);
  addEventListener("online", retry);
  // `keepalive` outlives the tab and, unlike a beacon, can carry the token. Nobody is left to see
  // the reply, so the next visit sends the message once more, to no effect.
  addEventListener("pagehide", () => {
    for (const request_id of inFlight) release({ request_id });
    for (const request of stranded()) archive(request, { keepalive: true }).catch(() => {});
  });
}
