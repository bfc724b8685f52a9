/** The entry that OpenClaw loads. */

import { delegateCompactionToRuntime } from "openclaw/plugin-sdk/core";
import { Backstory } from "../client.js";
import { createEngine } from "./engine.js";
import { userOf } from "./sessions.js";
import { TOOLS, toolsFor } from "./tools.js";

interface PluginApi {
  pluginConfig?: { url?: string; apiKey?: string; user?: string };
  logger: { warn(message: string): void };
  registerContextEngine(id: string, create: () => object): void;
  registerTool(
    create: (session: { sessionKey?: string }) => object[] | null,
    options: { names: string[] },
  ): void;
}

export default {
  id: "backstory",
  name: "Backstory",
  register(api: PluginApi): void {
    const { url, apiKey, user: owner } = api.pluginConfig ?? {};
    const client = new Backstory({ url, apiKey, timeout: 5000 });
    const engine = createEngine(client, owner, (text) => api.logger.warn(`Backstory: ${text}`));
    api.registerContextEngine("backstory", () => ({
      ...engine,
      compact: delegateCompactionToRuntime,
    }));
    api.registerTool(
      ({ sessionKey }) => {
        const user = userOf(sessionKey, owner);
        return user ? toolsFor(client, user) : null;
      },
      { names: Object.keys(TOOLS).map((name) => `backstory_${name}`) },
    );
  },
};
