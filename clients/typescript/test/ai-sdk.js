import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { generateText, stepCountIs, streamText, tool, wrapLanguageModel } from "ai";
import { MockLanguageModelV4, simulateReadableStream } from "ai/test";
import { memoryMiddleware } from "backstory-client/ai-sdk";
import { z } from "zod";
import { all, down, memory, newUser, said, texts, unreliable } from "./server.js";

const DOG = "My dog is called Biscuit.";
const CALL = { type: "tool-call", toolCallId: "c1", toolName: "vet", input: "{}" };
const usage = { inputTokens: {}, outputTokens: {} };

/** A model that gives these answers and then "Noted.". `shown` gets each prompt, as lines. */
function scripted(options, ...answers) {
  const shown = [];
  function next({ prompt }) {
    const textOf = (part) => part.text ?? part.output?.value ?? part.toolName;
    shown.push(prompt.map(({ content }) => content.map?.(textOf).join("\n") ?? content));
    const part = answers.shift() ?? { type: "text", text: "Noted." };
    const finishReason = { unified: part === CALL ? "tool-calls" : "stop" };
    return { content: [part], finishReason, usage, warnings: [] };
  }
  const model = new MockLanguageModelV4({
    doGenerate: async (call) => next(call),
    async doStream(call) {
      const { content, finishReason } = next(call);
      const text = [
        { type: "text-start", id: "1" },
        { type: "text-delta", id: "1", delta: content[0].text },
        { type: "text-end", id: "1" },
      ];
      const finish = { type: "finish", finishReason, usage };
      const chunks = [...(content[0] === CALL ? content : text), finish];
      return { stream: simulateReadableStream({ chunks }) };
    },
  });
  const middleware = memoryMiddleware({ threadId: "t", client: memory, ...options });
  return { model: wrapLanguageModel({ model, middleware }), shown };
}

for (const ask of [generateText, streamText]) {
  test(`${ask.name} holds a conversation that a new thread recalls`, async () => {
    const userId = newUser();
    const { model, shown } = scripted({ userId }, { type: "text", text: "Nice." }, CALL);
    const tools = { vet: tool({ inputSchema: z.object({}), execute: () => "Tuesday at 9" }) };
    const turns = [DOG, "Nice.", "Book the vet", "", "Tuesday at 9", "Noted.", "yes", "Noted."];
    for (const prompt of [DOG, "Book the vet", "yes", "yes"]) {
      const reply = await ask({ model, prompt, tools, stopWhen: stepCountIs(2) });
      await reply.text;
    }
    assert.deepEqual(await texts(userId, "t"), [...turns, "yes", "Noted."]);
    const ends = (prompt) => prompt.slice(prompt.indexOf(DOG)).map((one) => one.split("\n").pop());
    assert.deepEqual(ends(shown[2]), [DOG, "Nice.", "Book the vet", "vet", "Tuesday at 9"]);
    assert.deepEqual(ends(shown[3]), [...ends(shown[2]), "Noted.", "yes"]);

    for (const user of [userId, newUser()]) {
      const later = scripted({ userId: user, threadId: "next" });
      const prompt = "What is my dog called?";
      const reply = await ask({ model: later.model, instructions: "Be brief.", prompt });
      await reply.text;
      assert.equal(later.shown[0].join().includes("Biscuit"), user === userId);
      assert.match(later.shown[0][0], /^Be brief\./);
      assert.deepEqual(await texts(user, "next"), [prompt, "Noted."]);
    }
  });
}

test("a resent history is shown once and stored once", async () => {
  const userId = newUser();
  const { model, shown } = scripted({ userId });
  const messages = [said("The code word is heron."), { role: "assistant", content: "Noted." }];
  await generateText({ model, messages: messages.slice(0, 1) });
  for (let tries = 0; tries < 2; tries++) {
    await generateText({ model, messages: [...messages, said("Thanks")] });
  }
  assert.equal(shown[1].join().match(/heron/g).length, 1);
  const questions = (await texts(userId, "t")).filter((text) => text !== "Noted.");
  assert.deepEqual(questions, ["The code word is heron.", "Thanks"]);
});

test("an answer that is cut off is kept and marked", async () => {
  const userId = newUser();
  const { stream } = await scripted({ userId }).model.doStream({
    prompt: [said([{ type: "text", text: "Hello" }])],
  });
  for await (const part of stream) if (part.type === "text-delta") break;
  const [, answer] = await all(memory.messages(userId, "t"));
  assert.deepEqual([answer.content, answer.interrupted], ["Noted.", true]);
});

test("without Backstory the model still answers, and the program is told", async () => {
  const errors = [];
  const options = { userId: "ada", client: down, onError: (one) => errors.push(one) };
  const { text } = await generateText({ model: scripted(options).model, prompt: "Hello" });
  assert.deepEqual([text, errors.length], ["Noted.", 2]);
});

/** Asks through a middleware and a client of its own, as a web server would for each request. */
function asker(connect, userId, errors = []) {
  return async (prompt, options) => {
    const onError = (error) => errors.push(error);
    const { model, shown } = scripted({ userId, client: connect(), onError, ...options });
    await generateText({ model, prompt });
    return shown[0];
  };
}

test("the turns of an outage are stored once, in order, with their own times", async () => {
  const [userId, { line, connect }, errors] = [newUser(), unreliable(), []];
  const ask = asker(connect, userId, errors);
  line.state = "mute";
  await ask(DOG);
  line.state = "down";
  await ask("x".repeat(5_000_000));
  await ask([said(DOG), { role: "assistant", content: "Noted." }, said("yes")]);
  await ask("yes");
  const back = Date.now();
  line.state = "up";
  assert.match((await ask("What is my dog called?")).join(), /Biscuit.*yes.*yes/s);
  const stored = await all(memory.messages(userId, "t"));
  assert.deepEqual(
    stored.map(({ content }) => content),
    [DOG, "yes", "yes", "What is my dog called?"].flatMap((text) => [text, "Noted."]),
  );
  assert.ok(stored.slice(0, 6).every(({ created_at }) => Date.parse(created_at) <= back));
  assert.deepEqual([errors.length, errors.at(-1).name], [9, "InvalidArgument"]);
});

test("a waiting turn is sent without a further call", async () => {
  const [userId, { line, connect }] = [newUser(), unreliable()];
  await asker(connect, userId)(DOG);
  line.state = "up";
  for (let tries = 0; tries < 120 && !(await texts(userId, "t")).length; tries++) await sleep(250);
  assert.deepEqual(await texts(userId, "t"), [DOG, "Noted."]);
});

test("no turn waits for an erased user, a deleted thread or a call that failed", async () => {
  const [userId, erased, { line, connect }] = [newUser(), newUser(), unreliable()];
  const ask = asker(connect, userId);
  await asker(connect, erased)(DOG);
  await ask(DOG, { threadId: "deleted" });
  let failures = 0;
  await assert.rejects(ask("Failed", { onError: (error) => failures++ && assert.fail(error) }));
  await ask("Kept");
  await assert.rejects(connect().flush(), { reason: "UNREACHABLE" });
  line.state = "up";
  await Promise.all([connect().eraseUser(erased), connect().deleteThread(userId, "deleted")]);
  await connect().flush();
  assert.deepEqual([await texts(erased, "t"), await texts(userId, "deleted")], [[], []]);
  assert.deepEqual(await texts(userId, "t"), ["Kept", "Noted."]);
});

test("a turn past the bound is reported as lost", async () => {
  const errors = [];
  const [userId, { line, connect }] = [newUser(), unreliable()];
  const ask = asker(connect, userId, errors);
  for (let turn = 0; turn < 2; turn++) await ask("x".repeat(11_000_000));
  assert.deepEqual([errors[1].reason, errors[3].reason], ["UNREACHABLE", "TOO_MANY_UNSENT"]);
  line.state = "up";
  await connect().eraseUser(userId);
});

test("a message's id can't be made from a guess at the history", async () => {
  const ids = [];
  for (const userId of [newUser(), newUser()]) {
    const history = [said("My PIN is 4417"), { role: "assistant", content: "Noted." }, said("Ok")];
    await asker(() => memory, userId)(history);
    ids.push((await all(memory.messages(userId, "t")))[0].source_id);
  }
  assert.notEqual(ids[0], ids[1]);
});
