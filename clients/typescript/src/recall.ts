/** A context in its parts, for a host that lays out the prompt itself. */

import type { Backstory, Options } from "./client.js";
import { storable } from "./messages.js";
import type { Schemas } from "./schemas.js";

export interface Recall {
  /** The profile and the notes. They seldom change, so they belong in the system prompt. */
  standing: string;
  /** The thread's latest messages. */
  window: Schemas["Message"][];
  /** What was found for this question. It belongs just before it. */
  recalled: string;
}

export type RecallOptions = Options<"AssembleContext", "thread_id" | "messages" | "openai_shape">;

// A pasted log is asked about in its first and last lines.
const END_CHARACTERS = 2000;

/** `inView` is the text of the thread that the host shows itself, which is then not recalled. */
export async function recall(
  client: Backstory,
  user_id: string,
  thread_id: string,
  question: string,
  inView: readonly string[] | undefined,
  { token_budget = 4096, ...options }: RecallOptions,
): Promise<Recall> {
  const content = storable(
    question.length > 2 * END_CHARACTERS
      ? `${question.slice(0, END_CHARACTERS)}\n${question.slice(-END_CHARACTERS)}`
      : question,
  );
  const { messages } = await client.call("AssembleContext", {
    ...{ user_id, thread_id, messages: [{ role: "user", content }] },
    // The question comes on top of the budget. No token is shorter than a byte.
    token_budget: token_budget + new TextEncoder().encode(content).length,
    // This errs low. At worst a message that is in view is recalled too.
    max_window_tokens: inView && Math.ceil((inView.join("").length + 1) / 4),
    ...options,
  });
  const standing = messages[0]?.role === "system" ? messages.shift()!.content : "";
  const asked = messages.pop()?.content ?? "";
  const recalled = asked.endsWith(content) ? asked.slice(0, asked.length - content.length) : "";
  return { standing, window: messages, recalled: recalled.trim() };
}
