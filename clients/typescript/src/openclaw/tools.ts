/** The server's memory tools. OpenClaw needs their descriptions before it could ask for them. */

import type { Backstory } from "../client.js";
import { AGENT } from "./engine.js";

interface Description {
  description: string;
  required?: Record<string, string>;
  optional?: Record<string, string>;
}

export const TOOLS: Record<string, Description> = {
  search_memory: {
    description: "Search the user's earlier conversations.",
    required: { query: "What to look for, in plain words" },
  },
  fetch_reference: {
    description: "Read the text behind a [MemoryRef: key - summary], or the whole of a search hit.",
    required: { key: "The reference's key, or the hit's id" },
    optional: { offset: "The character to start at" },
  },
  remember: {
    description:
      "Store something that the user didn't say here. The conversation itself is stored.",
    required: { text: "A statement that stands alone, as the user would say it" },
  },
  forget: {
    description: "Forget something that the user said, when they ask. Then tell them what went.",
    optional: {
      text: "The statement in their words; or a description, to get candidates",
      id: "A candidate's or a hit's id. Alone, all of that message",
    },
  },
  unforget: {
    description: "Undo a forgetting, when the user asks you to.",
    optional: { forget_id: "The id that forget gave. Without it, the latest" },
  },
  get_profile: {
    description:
      "Read who the user is, their close people and their instructions, with any later words.",
  },
  edit_profile: {
    description: "Correct, pin or remove a line of the user's profile, when they ask for it.",
    required: { key: "The line's key", action: "set, pin, unpin or remove" },
    optional: { value: "For set: the right value" },
  },
};

/** The tools of one session. The model can't name another user. */
export function toolsFor(client: Backstory, user: string) {
  return Object.entries(TOOLS).map(([name, { description, required = {}, optional }]) => ({
    name: `backstory_${name}`,
    label: `Backstory: ${name.replace("_", " ")}`,
    description,
    parameters: {
      type: "object",
      properties: Object.fromEntries(
        Object.entries({ ...required, ...optional }).map(([argument, description]) => [
          argument,
          { type: argument === "offset" ? "integer" : "string", description },
        ]),
      ),
      required: Object.keys(required),
    },
    async execute(_callId: string, args: object, signal?: AbortSignal) {
      const { text, failed } = await client.runTool(user, name, args, { agent: AGENT, signal });
      if (failed) throw new Error(text);
      return { content: [{ type: "text", text }], details: {} };
    },
  }));
}
