/** The context engine. OpenClaw keeps the conversation and compacts it, and this adds memory. */

import type { Backstory } from "../client.js";
import { BackstoryError, InvalidArgument } from "../errors.js";
import { type MessageLike, toMessage } from "../messages.js";
import { recall } from "../recall.js";
import { type HostMessage, ownWords, textOf, toStored } from "./messages.js";
import { userOf } from "./sessions.js";

export const AGENT = "openclaw";
const MOST_TOKENS = 4096;
const LEAST_TOKENS = 256;
const BATCH_MESSAGES = 200;

interface Turn {
  sessionId: string;
  sessionKey?: string;
  messages: HostMessage[];
}

/** No method throws, since OpenClaw would then turn the engine off until it is restarted. */
export function createEngine(
  client: Backstory,
  owner: string | undefined,
  warn: (problem: string) => void,
) {
  // For each user, the cause that they were last told of.
  const told = new Map<string, string>();

  async function assemble(turn: Turn & { prompt?: string; tokenBudget?: number }) {
    const { sessionId, messages, tokenBudget = Infinity } = turn;
    const user = userOf(turn.sessionKey, owner);
    const inView = messages.map(textOf);
    const used = tokensOf(JSON.stringify(inView));
    const token_budget = Math.min(MOST_TOKENS, Math.floor(tokenBudget - used));
    const unchanged = { messages, estimatedTokens: used };
    if (!user || token_budget < LEAST_TOKENS) return unchanged;
    try {
      const question = ownWords(turn.prompt ?? "");
      const options = { agent: AGENT, token_budget };
      const { standing, recalled } = await recall(
        client,
        user,
        sessionId,
        question,
        inView,
        options,
      );
      told.delete(user);
      // In the system prompt, text that differs with each turn would void the provider's cache.
      const quoted = recalled ? [{ role: "user", content: recalled, timestamp: Date.now() }] : [];
      return {
        messages: [...messages, ...quoted],
        estimatedTokens: used + tokensOf(standing + recalled),
        systemPromptAddition: standing,
      };
    } catch (error) {
      const cause = error instanceof BackstoryError ? error.reason : "INTERNAL";
      if (told.get(user) === cause) return unchanged;
      told.set(user, cause);
      warn(`going on without memory. ${String(error)}`);
      const notice = `Your long-term memory (Backstory) is not working: ${cause}. Tell the user so.`;
      return { ...unchanged, systemPromptAddition: notice };
    }
  }

  async function commitTurn(turn: Turn & { advancementKey: string; isHeartbeat?: boolean }) {
    const user = userOf(turn.sessionKey, owner);
    // Stored after the forgetting, a request to forget would make its subject known again.
    const forgets = turn.messages.some(({ toolName }) => toolName === "backstory_forget");
    if (!user || turn.isHeartbeat || forgets) return { status: "committed" };
    const inGroup = /:(group|channel):/.test(turn.sessionKey ?? "");
    const messages = turn.messages.flatMap((message, index) => {
      const stored = toStored(message, inGroup);
      return stored ? { ...stored, source_id: `${turn.advancementKey}-${index}` } : [];
    });
    try {
      let stored = 0;
      for (let start = 0; start < messages.length; start += BATCH_MESSAGES) {
        stored += await store(user, turn.sessionId, messages.slice(start, start + BATCH_MESSAGES));
      }
      return { status: stored || !messages.length ? "committed" : "duplicate" };
    } catch (error) {
      // On any other status OpenClaw logs it, keeps the turn, and offers it again before the next.
      return { status: `not stored yet. ${String(error)}` };
    }
  }

  /** Counts the new messages. One that is refused is left out, or it would hold up all later ones. */
  async function store(user_id: string, thread_id: string, batch: MessageLike[]): Promise<number> {
    try {
      const messages = batch.map(toMessage);
      const request = { user_id, thread_id, agent: AGENT, messages, extract_facts: true };
      return (await client.call("AppendMessages", request)).stored;
    } catch (error) {
      if (!(error instanceof InvalidArgument)) throw error;
      if (batch.length === 1) {
        warn(`a message was left out. ${String(error)}`);
        return 0;
      }
      const half = Math.floor(batch.length / 2);
      const first = await store(user_id, thread_id, batch.slice(0, half));
      return first + (await store(user_id, thread_id, batch.slice(half)));
    }
  }

  return {
    info: {
      id: "backstory",
      name: "Backstory",
      ownsCompaction: false,
      transcriptSemantics: {
        currentTurnFence: "before-current-turn-entry-v1",
        turnAdvancementIdempotency: "atomic-idempotent-v1",
      },
    },
    assemble,
    commitTurn,
    // A turn is stored when it is committed, and so only once.
    ingest: () => Promise.resolve({ ingested: false }),
  };
}

function tokensOf(text: string): number {
  return Math.ceil(text.length / 4);
}
