// The official OpenAI client, with a new base URL, a user and a thread.
import OpenAI from "openai";

const url = process.env.BACKSTORY_URL ?? "http://127.0.0.1:8080";
const user = process.env.BACKSTORY_USER ?? "ada";
const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: process.env.BACKSTORY_API_KEY ?? "none" });

const ask = (thread_id, content) => ({
  model: "default",
  messages: [{ role: "user", content }],
  max_tokens: 40,
  user_id: user,
  thread_id,
});

await openai.chat.completions.create(ask("node-monday", "My dog is called Biscuit."));

const stream = openai.chat.completions.stream(ask("node-friday", "What is my dog called?"));
stream.on("content", (text) => process.stdout.write(text));
await stream.finalChatCompletion();
console.log();
