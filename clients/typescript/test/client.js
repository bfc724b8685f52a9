import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Backstory,
  DeadlineExceeded,
  InvalidArgument,
  NotFound,
  Unavailable,
} from "backstory-client";
import { all, losing, memory, newUser, said, serving, texts } from "./server.js";

test("what is appended is searched, recalled, profiled and forgotten", async () => {
  const user = newUser();
  await memory.append(user, "monday", [said("I live in Leeds.")]);
  assert.equal((await memory.search(user, "Leeds"))[0].text, "I live in Leeds.");
  assert.match(JSON.stringify(await memory.profile(user)), /Leeds/);
  const context = await memory.context(user, "friday", [said("Where do I live?")]);
  assert.match(JSON.stringify(context.messages), /Leeds/);
  assert.deepEqual(Object.keys(context.messages.at(-1)).sort(), ["content", "role"]);
  assert.match((await memory.runTool(user, "search_memory", { query: "Leeds" })).text, /Leeds/);
  assert.equal((await memory.runTool(user, "search_memory", {})).failed, true);

  assert.equal((await memory.forget(user, "I live in Leeds")).hidden_count, 1);
  assert.deepEqual(await memory.search(user, "Leeds"), []);
  assert.match((await all(memory.exportUser(user))).join(), /Leeds/);
  assert.equal((await memory.eraseUser(user)).messages, 1);
});

test("a description gives candidates, and forgetting the chosen can be undone", async () => {
  const user = newUser();
  await memory.append(user, "t", [said("I live in Leeds."), said("Porto is home as of today.")]);
  const home = (await memory.profile(user)).find(({ key }) => key === "home");
  assert.match(home.later[0].text, /Porto/);
  const { candidates, hidden } = await memory.forget(user, "anything about Leeds");
  assert.deepEqual([candidates[0].text, hidden], ["I live in Leeds.", []]);
  const { forget_id } = await memory.forget(user, "", { chosen: candidates.slice(0, 1) });
  assert.equal((await all(memory.forgettings(user)))[0].forgotten.forget_id, forget_id);
  assert.equal((await memory.unforget(user, forget_id)).hidden_count, 1);
  assert.deepEqual(await all(memory.forgettings(user)), []);
});

test("a reply of OpenAI's is stored as it comes, and a thread is paged", async () => {
  const user = newUser();
  const call = { index: 0, id: "c", type: "function", function: { name: "f", arguments: "{}" } };
  await memory.append(user, "t", [
    { ...said([{ type: "text", text: "Hi" }]), created_at: new Date("2024-05-06") },
    { role: "assistant", content: null, refusal: null, annotations: [], tool_calls: [call] },
    { role: "tool", tool_call_id: "c", content: "7" },
  ]);
  const [first, second, third] = await all(memory.messages(user, "t", { page_size: 2 }));
  assert.deepEqual([first.content, first.created_at], ["Hi", "2024-05-06T00:00:00Z"]);
  assert.deepEqual([second.tool_calls[0].id, third.content], ["c", "7"]);
});

test("a lost reply repeats an append, which is stored once, and no other write", async () => {
  const user = newUser();
  await losing(2).append(user, "t", [said("Once")]);
  assert.deepEqual(await texts(user, "t"), ["Once"]);
  await assert.rejects(losing(1).deleteThread(user, "t"), Unavailable);
});

test("documents are stored, listed, found and deleted", async () => {
  const shelf = newUser().slice(4);
  await memory.putDocument(shelf, "refunds.md", "Refunds take nine days.");
  assert.equal((await all(memory.documents(shelf)))[0].name, "refunds.md");
  const [hit] = await memory.search(newUser(), "refunds", { collections: [shelf] });
  assert.equal(hit.document.name, "refunds.md");
  assert.equal(await memory.deleteDocument(shelf, "refunds.md"), true);
  await assert.rejects(memory.getDocument(shelf, "refunds.md"), NotFound);
  await memory.call("DeleteCollection", { collection: shelf });
});

test("a chat streams its answer", async () => {
  const user = newUser();
  const events = await all(memory.chat(user, "t", "Hello"));
  assert.ok(events[0].start && events.at(-1).finish);
  const answer = events.map(({ text }) => text ?? "").join("");
  assert.deepEqual(await texts(user, "t"), ["Hello", answer]);
});

test("a stream that fails or is cut off throws, and one that is left hangs up", async (t) => {
  const error = { code: "NOT_FOUND", reason: "GONE", message: "gone", details: {} };
  let hungUp;
  const endings = [
    (reply) => reply.end(`${JSON.stringify({ error })}\n`),
    (reply) => reply.end(),
    (reply) => (hungUp = new Promise((resolve) => reply.on("close", resolve))),
  ];
  const url = await serving(t, (_, reply) => {
    reply.writeHead(200, { "content-type": "application/jsonl" }).write('{"text": "a"}\n');
    endings.shift()(reply);
  });
  const chat = () => new Backstory({ url }).chat("ada", "t", "Hello");
  await assert.rejects(all(chat()), { name: "NotFound", reason: "GONE" });
  await assert.rejects(all(chat()), Unavailable);
  for await (const event of chat()) if (event.text) break;
  await hungUp;
});

test("each failure has its type and names its cause", async (t) => {
  await assert.rejects(memory.search("", "x"), { name: "InvalidArgument", message: /user_id/ });
  assert.throws(() => new Backstory({ url: "localhost:50051" }), InvalidArgument);
  const silent = new Backstory({ url: await serving(t, () => {}) });
  await assert.rejects(silent.search("ada", "x", { timeout: 20 }), DeadlineExceeded);
  const signal = globalThis.AbortSignal.timeout(20);
  await assert.rejects(silent.search("ada", "x", { signal }), { name: "TimeoutError" });
  const other = new Backstory({ url: await serving(t, (_, reply) => reply.end("<html>")) });
  await assert.rejects(other.search("ada", "x"), { reason: "UNEXPECTED_REPLY" });
});
