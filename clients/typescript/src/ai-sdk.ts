/** Memory for any model of Vercel's AI SDK. */

import type {
  LanguageModelV4CallOptions,
  LanguageModelV4Content,
  LanguageModelV4Message,
  LanguageModelV4Middleware,
  LanguageModelV4Prompt,
  LanguageModelV4StreamPart,
  LanguageModelV4ToolResultOutput,
} from "@ai-sdk/provider";
import { Backstory, retryKey } from "./client.js";
import { type MessageLike, storable } from "./messages.js";
import { recall } from "./recall.js";
import type { Schemas } from "./schemas.js";
import { addTurn, dropTurns, isAway, sendTurns, threadName, type Turn } from "./unsent.js";

export interface MemoryOptions {
  userId: string;
  threadId: string;
  agent?: string;
  /** By default a new one, with a timeout of 5 seconds. */
  client?: Backstory;
  /** The most tokens that memory adds to a prompt; 4,096 by default. */
  tokenBudget?: number;
  /** Collections of documents to recall from too. */
  collections?: string[];
  /** An IANA name, such as `America/Denver`. */
  timeZone?: string;
  /** Told when memory fails, after which the call goes on without it. Throw to fail the call. */
  onError?: (error: unknown) => void;
}

/** Recalls before each call of the model, and stores what is new after it. */
export function memoryMiddleware({
  userId,
  threadId,
  agent,
  client = new Backstory({ timeout: 5000 }),
  tokenBudget,
  collections,
  timeZone,
  onError = (error) => console.warn(`Going on without memory. ${String(error)}`),
}: MemoryOptions): LanguageModelV4Middleware {
  if (!userId || !threadId) throw new TypeError("memoryMiddleware needs a userId and a threadId");

  async function withMemory(params: LanguageModelV4CallOptions): Promise<LanguageModelV4Prompt> {
    const { prompt, tools, abortSignal: signal } = params;
    const at = prompt.findLastIndex(({ role }) => role === "user");
    const question = prompt[at];
    if (question?.role !== "user") return prompt;
    const start = prompt.findIndex(({ role }) => role !== "system");
    const earlier = prompt.slice(start, at);
    const resent = earlier.some(({ role }) => role === "assistant");
    try {
      // The turns that wait belong in what is recalled. If the server is away, one wait is enough.
      await sendTurns(client, userId).catch((error: unknown) => {
        if (isAway(error)) throw error;
      });
      const memory = await recall(
        client,
        userId,
        threadId,
        textOf(question),
        resent ? earlier.map(textOf) : undefined,
        { agent, token_budget: tokenBudget, recall: { collections }, time_zone: timeZone, signal },
      );
      let window = resent ? [] : memory.window;
      if (at < prompt.length - 1) {
        // This is a later step of a tool loop. The first stored the turn's start.
        let end = window.findLastIndex(({ role }) => role === "user");
        while (window[end - 1]?.role === "user") end--;
        window = window.slice(0, Math.max(end, 0));
      }
      const recalled = memory.recalled ? [{ type: "text" as const, text: memory.recalled }] : [];
      return [
        ...withStanding(prompt.slice(0, start), memory.standing),
        ...toPrompt(window, Boolean(tools?.length)),
        ...earlier,
        { ...question, content: [...recalled, ...question.content] },
        ...prompt.slice(at + 1),
      ];
    } catch (error) {
      signal?.throwIfAborted();
      onError(error);
      return prompt;
    }
  }

  async function store(
    prompt: LanguageModelV4Prompt,
    askedAt: Date,
    answer: LanguageModelV4Content[],
    interrupted = false,
  ): Promise<void> {
    const asked = newMessages(prompt).map((one) => ({ ...one, created_at: askedAt }));
    const answered = toAnswer(answer, interrupted).map((one) => ({
      ...one,
      created_at: new Date(),
    }));
    const options = { agent, extract_facts: true, time_zone: timeZone, request_id: retryKey() };
    const digest = await historyDigest(prompt);
    let refusal: Error | undefined;
    let report = (error: Error): void => void (refusal = error);
    const turn: Turn = {
      thread: threadName(agent, threadId),
      characters: JSON.stringify([asked, answered]).length,
      async store() {
        const name = await keyedName(client, userId, digest);
        const named = asked.map((one, index) =>
          name && one.role === "user" ? { ...one, source_id: `${name}-${index}` } : one,
        );
        await client.append(userId, threadId, [...named, ...answered], options);
      },
      onRefused: (error) => report(error),
    };
    try {
      await addTurn(client, userId, turn);
      if (refusal) throw refusal;
    } catch (error) {
      try {
        onError(error);
      } catch (failure) {
        // The call fails, so the program may make it again.
        await dropTurns(client, userId, (one) => one === turn);
        throw failure;
      }
      // From now on there is no call to fail.
      report = (late) => void Promise.resolve(late).then(onError).catch(console.warn);
    }
  }

  // Not in `transformParams`: what is stored must be the prompt as it was before memory was added.
  return {
    specificationVersion: "v4",

    async wrapGenerate({ model, params }) {
      const askedAt = new Date();
      const result = await model.doGenerate({ ...params, prompt: await withMemory(params) });
      await store(params.prompt, askedAt, result.content);
      return result;
    },

    async wrapStream({ model, params }) {
      const askedAt = new Date();
      const result = await model.doStream({ ...params, prompt: await withMemory(params) });
      const stream = recorded(result.stream, (answer, cut) =>
        store(params.prompt, askedAt, answer, cut),
      );
      return { ...result, stream };
    },
  };
}

/** Many chat templates refuse a second system message. */
function withStanding(system: LanguageModelV4Prompt, standing: string): LanguageModelV4Prompt {
  const last = system.at(-1);
  if (!standing) return system;
  if (last?.role !== "system") return [{ role: "system", content: standing }];
  return [...system.slice(0, -1), { ...last, content: `${last.content}\n\n${standing}` }];
}

/** Some providers refuse earlier calls in a request that offers no tools. */
function toPrompt(window: Schemas["Message"][], hasTools: boolean): LanguageModelV4Prompt {
  const calls = window.flatMap((message) => message.tool_calls);
  return window.flatMap(({ role, content, tool_calls, tool_call_id }): LanguageModelV4Message[] => {
    const text = content ? [{ type: "text" as const, text: content }] : [];
    if (role === "user" && content) return [{ role, content: text }];
    if (role === "assistant") {
      const made = (hasTools ? tool_calls : []).map((call) => ({
        type: "tool-call" as const,
        toolCallId: call.id,
        toolName: call.function?.name ?? "",
        input: toInput(call.function?.arguments ?? ""),
      }));
      return text.length || made.length ? [{ role, content: [...text, ...made] }] : [];
    }
    if (role !== "tool" || !hasTools) return [];
    const toolName = calls.find(({ id }) => id === tool_call_id)?.function?.name ?? "";
    const output = { type: "text" as const, value: content };
    return [
      { role, content: [{ type: "tool-result", toolCallId: tool_call_id, toolName, output }] },
    ];
  });
}

function toInput(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return {}; // The model wrote broken JSON, and the call's result says so.
  }
}

/** What follows the last answer: a question, or the results of that answer's calls. */
function newMessages(prompt: LanguageModelV4Prompt): MessageLike[] {
  const said = prompt.filter(({ role }) => role !== "system");
  const start = said.findLastIndex(({ role }) => role === "assistant") + 1;
  return said.slice(start).flatMap((message): MessageLike[] => {
    if (message.role !== "tool") {
      return textOf(message) ? [{ role: "user", content: storable(textOf(message)) }] : [];
    }
    return message.content
      .filter((part) => part.type === "tool-result")
      .map(({ toolCallId, output }) => ({
        role: "tool",
        tool_call_id: toolCallId,
        content: storable(outputText(output)),
      }));
  });
}

/** In a resent history a question is known by all before it, so a regeneration stores it once. */
async function historyDigest(prompt: LanguageModelV4Prompt): Promise<ArrayBuffer | undefined> {
  const said = prompt.filter(({ role }) => role !== "system");
  const start = said.findLastIndex(({ role }) => role === "assistant") + 1;
  if (!start || !said.slice(start).some(({ role }) => role === "user")) return undefined;
  const history = JSON.stringify([said.slice(0, start).map(textOf), newMessages(prompt)]);
  return crypto.subtle.digest("SHA-256", new TextEncoder().encode(history));
}

/** The name outlives earlier messages. Without the user's key, their text could be guessed from it. */
async function keyedName(client: Backstory, user_id: string, digest?: ArrayBuffer) {
  if (!digest) return "";
  const { key } = await client.call("GetImportKey", { user_id });
  const [secret, hmac] = [new TextEncoder().encode(key), { name: "HMAC", hash: "SHA-256" }];
  const signer = await crypto.subtle.importKey("raw", secret, hmac, false, ["sign"]);
  return new Uint32Array(await crypto.subtle.sign("HMAC", signer, digest), 0, 3).join("-");
}

function toAnswer(parts: LanguageModelV4Content[], interrupted: boolean): MessageLike[] {
  const content = storable(parts.map((part) => (part.type === "text" ? part.text : "")).join(""));
  const tool_calls = parts
    .filter((part) => part.type === "tool-call")
    .filter((call) => !call.providerExecuted)
    .map(({ toolCallId, toolName, input }) => ({
      id: toolCallId,
      function: { name: toolName, arguments: storable(input) },
    }));
  if (!content && !tool_calls.length) return [];
  return [{ role: "assistant", content, tool_calls, interrupted }];
}

/** Passes a stream on. Its answer is stored before its end is seen, or when it is cut off. */
function recorded(
  stream: ReadableStream<LanguageModelV4StreamPart>,
  store: (answer: LanguageModelV4Content[], interrupted: boolean) => Promise<void>,
): ReadableStream<LanguageModelV4StreamPart> {
  const reader = stream.getReader();
  const answer: LanguageModelV4Content[] = [];
  let stored: Promise<void> | undefined;
  // A call that failed before any answer will be made again, with the same question.
  const end = (cut: boolean) => (stored ??= cut && !answer.length ? undefined : store(answer, cut));
  return new ReadableStream({
    async pull(controller) {
      const { done, value: part } = await reader.read().catch(async (error: unknown) => {
        await end(true);
        throw error;
      });
      if (done) {
        await end(true);
        return controller.close();
      }
      if (part.type === "text-delta") answer.push({ type: "text", text: part.delta });
      if (part.type === "tool-call") answer.push(part);
      if (part.type === "finish") await end(part.finishReason.unified === "error");
      controller.enqueue(part);
    },
    async cancel(reason) {
      await Promise.all([end(true), reader.cancel(reason)]);
    },
  });
}

function textOf({ content }: LanguageModelV4Message): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

function outputText(output: LanguageModelV4ToolResultOutput): string {
  switch (output.type) {
    case "text":
    case "error-text":
      return output.value;
    case "content":
      return output.value.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
    case "execution-denied":
      return `The call was denied. ${output.reason ?? ""}`.trim();
    default:
      return JSON.stringify(output.value);
  }
}
