/** Reads OpenClaw's messages, without the text that it puts among a person's words. */

import { type MessageLike, storable } from "../messages.js";

export interface HostMessage {
  role: string;
  content?: string | Block[];
  timestamp?: number;
  toolCallId?: string;
  toolName?: string;
  display?: boolean;
  provenance?: { kind: string };
  __openclaw?: { senderName?: string; senderId?: string };
}

interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  arguments?: unknown;
}

const INJECTED = [
  /^\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]]*\] */,
  /^Context:\n<active_memory_plugin>\n[^]*?^<\/active_memory_plugin>$/gm,
  /^Context: ⟦openclaw:ctx⟧$[^]*/m,
  // A marked heading, and then fenced JSON or a paragraph.
  /^.+ ⟦openclaw:ctx⟧(\n```json\n[^]*?^```$|(\n.+)*)/gm,
];

export function ownWords(text: string): string {
  return INJECTED.reduce((rest, pattern) => rest.replace(pattern, ""), text).trim();
}

export function textOf({ content = "" }: HostMessage): string {
  if (typeof content === "string") return content;
  return content.flatMap((block) => (block.type === "text" ? (block.text ?? []) : [])).join("\n");
}

/** The message as it is stored, unless no person, model or tool said it. */
export function toStored(message: HostMessage, inGroup: boolean): MessageLike | undefined {
  const text = storable(textOf(message));
  const created_at = message.timestamp ? new Date(message.timestamp) : undefined;
  if (message.role === "user") {
    const content = ownWords(text);
    const origin = message.provenance?.kind ?? "external_user";
    if (!content || origin !== "external_user" || message.display === false) return undefined;
    const { senderName, senderId } = message.__openclaw ?? {};
    return { role: "user", content, created_at, name: inGroup ? senderName || senderId : "" };
  }
  if (message.role === "toolResult") {
    // What memory returned is stored already, and a copy would outlive its forgetting.
    const content = message.toolName?.startsWith("backstory_") ? "[left out]" : text;
    return { role: "tool", content, created_at, tool_call_id: message.toolCallId };
  }
  if (message.role !== "assistant") return undefined;
  const tool_calls = (Array.isArray(message.content) ? message.content : [])
    .filter(({ type }) => type === "toolCall")
    .map(({ id, name, arguments: given }) => ({
      id,
      function: { name, arguments: name?.startsWith("backstory_") ? "{}" : JSON.stringify(given) },
    }));
  if (!tool_calls.length && ["", "NO_REPLY"].includes(text.trim())) return undefined;
  return { role: "assistant", content: text, created_at, tool_calls };
}
