/** Messages in OpenAI's shape, to and from the contract's. */

import type { Schemas } from "./schemas.js";

type Stored = Schemas["MessageInput"];
type Call = { id: string; type: "function"; function: { name: string; arguments: string } };

/** A message in OpenAI's shape or the contract's. Fields that the contract lacks are dropped. */
export interface MessageLike extends Omit<Stored, "content" | "tool_calls" | "created_at"> {
  role: string;
  content?: string | readonly object[] | null;
  tool_calls?: readonly (Schemas["ToolCallInput"] & { extra_content?: unknown })[] | null;
  created_at?: string | Date;
  reasoning_content?: unknown;
  reasoning_details?: unknown;
}

type UserPart = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

/** A message that a chat completions route takes as it is. */
export type PromptMessage =
  | { role: "system"; content: string }
  | { role: "user"; content: string | UserPart[]; name?: string }
  | { role: "assistant"; content: string; name?: string; tool_calls?: Call[] }
  | { role: "tool"; content: string; tool_call_id: string };

export function toMessage(given: MessageLike): Stored {
  const { id, name, tool_call_id, metadata, importance, pinned, interrupted, source_id } = given;
  const { content, created_at, reasoning_content, reasoning_details } = given;
  const parts = (
    typeof content === "string" ? [{ text: content }] : (content ?? [])
  ) as readonly Record<string, unknown>[];
  return {
    ...{ id, name, tool_call_id, metadata, importance, pinned, interrupted, source_id },
    role: given.role === "developer" ? "system" : given.role,
    content: parts.flatMap(({ text }) => (typeof text === "string" ? text : [])).join("\n"),
    parts: [...(given.parts ?? []), ...parts.filter(({ text }) => typeof text !== "string")],
    created_at: created_at instanceof Date ? created_at.toISOString() : created_at,
    // Some providers refuse a tool loop unless their own fields come back with the calls.
    tool_calls: given.tool_calls?.map(({ extra_content, ...call }, index) => ({
      id: call.id,
      type: call.type,
      function: { name: call.function?.name, arguments: call.function?.arguments },
      provider_fields: extra_content ? { extra_content } : call.provider_fields,
      provider_message_fields:
        !index && (reasoning_content || reasoning_details)
          ? { reasoning_content, reasoning_details }
          : call.provider_message_fields,
    })),
  };
}

/** Postgres can't hold U+0000, and UTF-8 can't hold half a surrogate pair. */
export function storable(text: string): string {
  return text.replace(/[\0\p{Surrogate}]/gu, "\ufffd");
}
