// Runs one chat turn, from the outbox to the last word of its answer.

import { server } from "./agents.js";
import { stream } from "./api.js";
import { giveBack } from "./composer.js";
import { byId, notify } from "./dom.js";
import * as outbox from "./outbox.js";
import { Shelf } from "./shelf.js";
import { CUT_SHORT } from "./transcript.js";

export const WAITING = "waiting to be archived";

const TOO_LONG = "cut short at the length limit";

// By user and message id, the endings that the server doesn't mark: an answer that reached its
// limit, and one that was stopped before its first word.
export const remarks = new Shelf("remark");

/** Without a model, a turn only stores its message. */
async function* archiveOnly(request, options) {
  yield { start: await outbox.archive(request, options) };
  yield { finish: {} };
}

/** Shows the turn in `live`. Returns its `start` and `finish` events, as far as it got. */
export async function runTurn(request, live, signal) {
  const { user_id, request_id } = request;
  let start, finish;
  try {
    // Earlier messages go first, so that the thread keeps the order in which they were typed.
    await outbox.flush();
    if (server.has_model) live.awaitAnswer();
    const events = server.has_model
      ? stream("ChatService/Chat", { ...request, explain: true }, { signal })
      : archiveOnly(request, { signal });
    for await (const event of events) {
      if (event.start) {
        start = event.start;
        outbox.settle(request);
        // From now, since a closing tab can't be relied on to do it.
        if (start.message_id) remarks.set([user_id, start.message_id], CUT_SHORT);
        live.begin(start);
      }
      if (event.reasoning) live.think(event.reasoning);
      if (event.text) live.write(event.text);
      finish = event.finish;
    }
  } catch (error) {
    if (!signal.aborted) notify(error.message);
    else if (!start && request_id && server.has_model) remarks.set([user_id, request_id], CUT_SHORT);
    // Without a retry key it is not in the outbox, and can't wait.
    if (!start && (error.refused || !request_id)) {
      outbox.settle(request);
      if (request_id || !request.replaces_message_id) giveBack(request);
      live.remove();
    }
  }
  outbox.release(request);
  const tooLong = finish?.reason === "length";
  if (finish) remarks.delete([user_id, start.message_id]);
  if (tooLong && finish.message_id) remarks.set([user_id, finish.message_id], TOO_LONG);
  live.end(finish ? tooLong && TOO_LONG : start ? CUT_SHORT : WAITING);
  byId("spoken").textContent = live.answer;
  return { start, finish };
}

// A turn that was stopped before its message had an id.
outbox.events.addEventListener("stored", ({ detail: { request, start } }) => {
  const path = [request.user_id, request.request_id];
  if (remarks.get(path)) remarks.set([request.user_id, start.message_id], CUT_SHORT);
  remarks.delete(path);
});
