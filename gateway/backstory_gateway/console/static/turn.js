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

// By user and message id, the answers that reached their limit, which the server doesn't mark.
export const remarks = new Shelf("remark");

/** Gives the `start` event that a chat request would get. Nothing is stored. */
export async function preview(request, options) {
  const asked = { ...request, request_id: "", dry_run: true, explain: true };
  for await (const { start } of stream("ChatService/Chat", asked, options)) return start;
}

/** Without a model, a turn only stores its message. */
async function* archiveOnly(request, options) {
  // An agent whose collection is missing is refused, as it would be with a model.
  await preview(request, options).catch((error) => {
    if (error.reason === "COLLECTION_NOT_FOUND") throw error;
  });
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
        live.begin(start);
      }
      if (event.reasoning) live.think(event.reasoning);
      if (event.text) live.write(event.text);
      finish = event.finish;
    }
  } catch (error) {
    // The second means that another tab has archived the message, which the retry will find.
    if (!signal.aborted && error.reason !== "TURN_ALREADY_TAKEN") notify(error.message);
    // Without a retry key it is not in the outbox, and can't wait.
    if (!start && (error.refused || !request_id)) {
      outbox.settle(request);
      if (request_id || !request.replaces_message_id) giveBack(request);
      live.remove();
    }
  }
  outbox.release(request);
  const tooLong = finish?.reason === "length";
  if (tooLong && finish.message_id) remarks.set([user_id, finish.message_id], TOO_LONG);
  live.end(finish ? tooLong && TOO_LONG : start ? live.answer && CUT_SHORT : WAITING);
  byId("spoken").textContent = live.answer;
  return { start, finish };
}
