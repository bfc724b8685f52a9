// The conversation of ../test_sdks.py, held by Vercel's SDK. It prints the first answer.
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [baseURL, user, way, opening, result, question] = process.argv.slice(2);
const settings = {
  model: createOpenAI({ baseURL, apiKey: "unused" })("default"),
  providerOptions: { openai: { user } },
  tools: { look_up: tool({ inputSchema: z.object({}), execute: () => result }) },
  stopWhen: stepCountIs(3),
};

async function say(history, content) {
  history.push({ role: "user", content });
  const reply = await { generateText, streamText }[way]({ ...settings, messages: history });
  history.push(...(await reply.response).messages);
  return reply.text;
}

const history = [];
console.log(await say(history, opening));
await say(history, "Thanks");
await say([], question);
