/** Whose memory a session of OpenClaw is. Its key says who can read the conversation. */

// Incognito threads promise to store nothing, and no person speaks in the others.
const UNREMEMBERED = /^(cron|hook|subagent|acp|internal-session-effects):|^dashboard:incognito-/;
const OPERATORS = /^(main$|explicit:|dashboard:|tui-)/;

/** Undefined for a session that has no memory. `owner` names the main agent's operator. */
export function userOf(sessionKey: string | undefined, owner?: string): string | undefined {
  const [, agent, rest] = /^agent:([^:]+):(.+)$/s.exec(sessionKey ?? "") ?? [];
  if (!agent || !rest || UNREMEMBERED.test(rest)) return undefined;
  // A thread is read by the same people as the chat that it is in.
  const chat = rest.replace(/:(thread|topic):[^:]+$/, "");
  if (!OPERATORS.test(chat)) return `openclaw:${agent}:${chat}`;
  return (agent === "main" && owner) || `openclaw:${agent}:main`;
}
