// The server's presets. Threads and notes belong to a memory agent, which several presets may
// share, and which may have no preset at all: an import's, or a project's.

import { call } from "./api.js";
import { setTenant } from "./credential.js";
import { linkTo, place } from "./place.js";

export const server = { agents: [], has_model: false };

export async function loadAgents() {
  Object.assign(server, await call("ChatService/ListAgents", {}));
  setTenant(server.tenant);
}

export const preset = () => server.agents.find(({ name }) => name === place.agent);
export const remembers = (agent) => agent?.memory_policy !== "none";

/** The request fields that name the current user's threads and notes. */
export const owner = () => ({ user_id: place.user, agent: preset()?.memory_agent || place.agent });

/** A link to a thread, under a preset that can continue it if there is one. */
export function threadLink({ agent, thread_id, message_id = "", start, finish }) {
  const continues = (other) => other?.memory_agent === agent && remembers(other);
  const name = [preset(), ...server.agents].find(continues)?.name ?? agent;
  return linkTo({ view: "chat", agent: name, thread: thread_id, message: message_id, range: finish && `${start}-${finish}` });
}
