// The engine and the tools, called as OpenClaw calls them. tests/client/test_hosts.py runs the host.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createEngine } from "../node_modules/backstory-client/dist/openclaw/engine.js";
import { userOf } from "../node_modules/backstory-client/dist/openclaw/sessions.js";
import { toolsFor } from "../node_modules/backstory-client/dist/openclaw/tools.js";
import { all, down, memory, newUser, said, texts, unreliable } from "./server.js";

const MAIN = "agent:main:main";
const WORD = "The gate's code word is heron.";
const answer = { role: "assistant", content: [{ type: "text", text: "Noted." }] };
const turn = (...messages) => ({ sessionId: "1", sessionKey: MAIN, advancementKey: "a", messages });
const asking = { sessionId: "2", sessionKey: MAIN, messages: [], prompt: "What is the code word?" };

test("a turn is stored once, without injected text, and the next session recalls it", async () => {
  const user = newUser();
  const engine = createEngine(memory, user, assert.fail);
  const injected = 'Sender: ⟦openclaw:ctx⟧\n```json\n{"id": 1}\n```\n\n';
  const first = turn(
    said(`[Mon 2026-03-02 10:00 UTC] ${injected}${WORD}\n\nContext: ⟦openclaw:ctx⟧\nInjected`),
    { ...said("Injected"), provenance: { kind: "inter_session" } },
    answer,
  );
  assert.equal((await engine.commitTurn(first)).status, "committed");
  assert.equal((await engine.commitTurn(first)).status, "duplicate");
  await engine.commitTurn({ ...turn(said("Injected")), advancementKey: "b", isHeartbeat: true });
  assert.deepEqual(await texts(user, "1", "openclaw"), [WORD, "Noted."]);

  assert.match(JSON.stringify(await engine.assemble(asking)), /heron/);
  for (const other of [{ sessionKey: `agent:main:slack:channel:${user}` }, { tokenBudget: 100 }]) {
    assert.doesNotMatch(JSON.stringify(await engine.assemble({ ...asking, ...other })), /heron/);
  }
});

test("each person, group and agent has a memory, and a thread has its chat's", () => {
  const chats = ["main", "slack:direct:u1", "slack:direct:u2", "irc:direct:u1", "slack:channel:u1"];
  const keys = ["main", "mia"].flatMap((agent) => chats.map((chat) => `agent:${agent}:${chat}`));
  assert.equal(new Set(keys.map((key) => userOf(key, "me"))).size, keys.length);
  assert.equal(userOf(`${keys[4]}:thread:17.5`), userOf(keys[4]));
  for (const key of ["cron:1", "subagent:1", "dashboard:incognito-1"]) {
    assert.equal(userOf(`agent:main:${key}`, "me"), undefined);
  }
});

test("a refused message is left out alone", async () => {
  const user = newUser();
  const warnings = [];
  const engine = createEngine(memory, user, (text) => warnings.push(text));
  await engine.commitTurn(turn({ ...said("Too old"), timestamp: Date.UTC(900) }, answer));
  assert.deepEqual([await texts(user, "1", "openclaw"), warnings.length], [["Noted."], 1]);
});

test("the manifest's tools run, and a turn that forgets is not stored", async () => {
  const user = newUser();
  const tools = Object.fromEntries(toolsFor(memory, user).map((one) => [one.name, one]));
  const manifest = readFileSync("node_modules/backstory-client/openclaw.plugin.json");
  assert.deepEqual(Object.keys(tools), JSON.parse(manifest).contracts.tools);
  const run = async (name, args) =>
    (await tools[`backstory_${name}`].execute("c", args)).content[0].text;

  await run("remember", { text: WORD });
  const [, key] = /\[id (\S+),/.exec(await run("search_memory", { query: "heron" }));
  assert.match(await run("fetch_reference", { key, offset: 4 }), /^gate/);
  await run("edit_profile", { key: "home", action: "set", value: "Leeds" });
  assert.match(await run("get_profile", {}), /Leeds/);
  await run("forget", { text: WORD, id: key });
  const result = { role: "toolResult", toolName: "backstory_forget", toolCallId: "c" };
  await createEngine(memory, user, assert.fail).commitTurn(turn(said(`Forget: ${WORD}`), result));
  assert.doesNotMatch(await run("search_memory", { query: "heron" }), /heron/);
  await run("unforget", {});
  assert.match(await run("search_memory", { query: "heron" }), /heron/);
});

test("without Backstory the agent goes on, is told once, and the turn waits", async () => {
  const warnings = [];
  const engine = createEngine(down, "ada", (text) => warnings.push(text));
  assert.match((await engine.assemble(asking)).systemPromptAddition, /not working/);
  assert.deepEqual((await engine.assemble(asking)).messages, []);
  assert.equal(warnings.length, 1);
  assert.match((await engine.commitTurn(turn(said(WORD)))).status, /^not stored yet/);
});

test("a turn that is offered again after an outage is stored once, with its own time", async () => {
  const [user, { line, connect }] = [newUser(), unreliable()];
  const engine = createEngine(connect(), user, assert.fail);
  const waiting = turn({ ...said(WORD), timestamp: Date.UTC(2025, 2, 4) });
  const statuses = [];
  for (line.state of ["down", "mute", "up"]) {
    statuses.push((await engine.commitTurn(waiting)).status.split(".")[0]);
  }
  assert.deepEqual(statuses, ["not stored yet", "not stored yet", "duplicate"]);
  const stored = await all(memory.messages(user, "1", { agent: "openclaw" }));
  assert.deepEqual(
    stored.map(({ created_at }) => created_at),
    ["2025-03-04T00:00:00Z"],
  );
});
