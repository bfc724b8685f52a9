// What the tests share. tests/client/test_typescript.py starts Backstory and runs them.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { Backstory } from "backstory-client";

export const memory = new Backstory();
export const newUser = () => `Zoë ${randomUUID()}`;
export const said = (content) => ({ role: "user", content });

export async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

export async function texts(user, thread, agent) {
  return (await all(memory.messages(user, thread, { agent }))).map(({ content }) => content);
}

/** The address of a server of the test's own, which lasts as long as the test. */
export async function serving(test, handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  test.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Backstory takes every call, and the replies to the first few are lost. */
export function losing(replies) {
  return new Backstory({
    async fetch(...call) {
      const response = await globalThis.fetch(...call);
      if (replies-- > 0) throw new TypeError("the connection was reset");
      return response;
    },
  });
}

/** A client whose `line.state` is "up", "down", or "mute": Backstory then acts, and no reply comes. */
export function unreliable() {
  const line = { state: "down" };
  const options = {
    timeout: 20_000,
    async fetch(...call) {
      const response = line.state !== "down" && (await globalThis.fetch(...call));
      if (line.state === "up") return response;
      // The hint is longer than the timeout, so the client gives up at once.
      const details = { retry_after: "60" };
      return globalThis.Response.json({
        error: { code: "UNAVAILABLE", reason: "UNREACHABLE", details },
      });
    },
  };
  return { line, connect: () => new Backstory(options) };
}

/** It reaches no server, and has no time to try again. */
export const down = new Backstory({ timeout: 50, fetch: () => Promise.reject(new Error("down")) });
