// The JSON routes, with types generated from the server's /openapi.json: `npm install && npm start`.
import createClient from "openapi-fetch";
import type { paths } from "./backstory.js";

const { BACKSTORY_URL, BACKSTORY_API_KEY, BACKSTORY_USER } = process.env;
const user_id = BACKSTORY_USER ?? "ada";
const backstory = createClient<paths>({
  baseUrl: BACKSTORY_URL ?? "http://127.0.0.1:8080",
  headers: BACKSTORY_API_KEY ? { Authorization: `Bearer ${BACKSTORY_API_KEY}` } : {},
});

const stored = await backstory.POST("/backstory.v1.MemoryService/AppendMessages", {
  body: {
    user_id,
    thread_id: "monday",
    messages: [{ role: "user", content: "My dog is called Biscuit." }],
  },
});
if (stored.error) throw new Error(stored.error.error.message);

const { data: context, error } = await backstory.POST("/backstory.v1.MemoryService/AssembleContext", {
  body: {
    user_id,
    thread_id: "friday",
    messages: [{ role: "user", content: "What is my dog called?" }],
    token_budget: 512,
  },
});
if (error) throw new Error(error.error.message);

for (const hit of context.report?.recalled ?? []) console.log(`Recalled: ${hit.text}`);
console.log(`The prompt has ${context.messages.length} messages and ${context.token_count} tokens.`);
