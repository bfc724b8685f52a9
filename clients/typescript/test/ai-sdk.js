import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, stepCountIs, streamText, tool, wrapLanguageModel } from "ai";
import { MockLanguageModelV4, simulateReadableStream } from "ai/test";
import { memoryMiddleware } from "backstory-client/ai-sdk";
import { z } from "zod";
import { all, down, memory, newUser, said, texts } from "./server.js";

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
