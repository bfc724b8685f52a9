/** Calls the JSON routes, with a deadline, and with retries where they are safe. */

import {
  BackstoryError,
  DeadlineExceeded,
  fromJson,
  InvalidArgument,
  Unavailable,
} from "./errors.js";
import type { Method, RequestOf, ResponseOf, Schemas } from "./schemas.js";

export interface ClientOptions {
  /** The server's HTTP address. It defaults to `BACKSTORY_URL`, then to this machine. */
  url?: string;
  /** It defaults to `BACKSTORY_API_KEY`. */
  apiKey?: string;
  /** In milliseconds, for each call with its retries; 30,000 by default. */
  timeout?: number;
  /** Takes the place of the runtime's own, for a proxy or a private authority. */
  fetch?: typeof fetch;
}

export interface CallOptions {
  /** In milliseconds. It replaces the client's. */
  timeout?: number;
  /** Ends the call, which then throws the signal's reason. */
  signal?: AbortSignal;
}

// The reads, and the one write that changes nothing when it is sent again.
const REPEATABLE = /^(Assemble|Explain|Fetch|Get|List|Search|PutDocument)/;
const RETRY_PAUSES = [100, 300, 900, 2000];

// A program's own `fetch` may lead to another server, or add a credential.
const fetchNumbers = new WeakMap<object, number>();
let fetches = 0;

export class Connection {
  /** It is the same for connections that reach one server as one caller. */
  readonly destination: string;
  readonly #url: string;
  readonly #headers: Record<string, string> = { "content-type": "application/json" };
  readonly #timeout: number;
  readonly #fetch: typeof fetch;

  constructor(options: ClientOptions) {
    const url = (options.url || variable("BACKSTORY_URL") || "http://127.0.0.1:8080").trim();
    if (!/^https?:\/\/[^\s/@]+(\/|$)/i.test(url)) {
      throw new InvalidArgument(
        "BAD_URL",
        "the server's address must look like http(s)://HOST:PORT; this client uses its HTTP port",
      );
    }
    // People paste the base URL that they gave an OpenAI client.
    this.#url = url.replace(/(\/v1)?\/*$/, "");
    const apiKey = (options.apiKey ?? variable("BACKSTORY_API_KEY") ?? "").trim();
    if (/[^ -~]/.test(apiKey)) {
      throw new InvalidArgument("BAD_API_KEY", "the API key must be one line of ASCII");
    }
    if (apiKey) this.#headers.authorization = `Bearer ${apiKey}`;
    this.#timeout = options.timeout ?? 30_000;
    // A browser's `fetch` refuses to be called as a method of another object.
    this.#fetch = (...call) => (options.fetch ?? fetch)(...call);
    const way = options.fetch ?? globalThis;
    if (!fetchNumbers.has(way)) fetchNumbers.set(way, fetches++);
    this.destination = JSON.stringify([this.#url, apiKey, fetchNumbers.get(way)]);
  }

  async call<M extends Method>(
    method: M,
    request: RequestOf<M>,
    { timeout = this.#timeout, signal }: CallOptions,
  ): Promise<ResponseOf<M>> {
    const deadline = Date.now() + timeout;
    const service = method === "ListAgents" ? "ChatService" : "MemoryService";
    const attempt = () =>
      this.post<ResponseOf<M>>(`/backstory.v1.${service}/${method}`, request, {
        timeout: Math.max(deadline - Date.now(), 1),
        signal,
      });
    // A write whose reply was lost may have happened: only a retry key makes resending safe.
    const safe = REPEATABLE.test(method) || ("request_id" in request && request.request_id);
    for (const pause of safe ? RETRY_PAUSES : []) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof BackstoryError)) throw error;
        const wait = (error.retryAfter ?? 0) * 1000 || pause * (0.75 + Math.random() / 2);
        const passing = error instanceof Unavailable || error.retryAfter;
        if (!passing || Date.now() + wait >= deadline) throw error;
        await sleep(wait, signal);
      }
    }
    return attempt();
  }

  /** One attempt at a call that has one reply. */
  async post<Reply>(
    path: string,
    request: object,
    { timeout = this.#timeout, signal }: CallOptions,
    headers: Record<string, string> = {},
  ): Promise<Reply> {
    for await (const reply of this.stream<Reply>(path, request, { timeout, signal }, headers)) {
      return reply;
    }
    throw this.#unreachable("the reply was empty");
  }

  /** A reply's lines of JSON. There is no deadline unless one is given. */
  async *stream<Reply>(
    path: string,
    request: object,
    { timeout, signal }: CallOptions,
    headers: Record<string, string> = {},
  ): AsyncGenerator<Reply, void> {
    const body = JSON.stringify(request);
    const own = new AbortController();
    const timer = timeout === undefined ? undefined : setTimeout(() => own.abort(), timeout);
    try {
      const response = await this.#fetch(this.#url + path, {
        method: "POST",
        headers: { ...this.#headers, ...headers },
        body,
        signal: signal ? AbortSignal.any([signal, own.signal]) : own.signal,
      });
      if (response.ok && response.body && response.headers.get("content-type")?.includes("jsonl")) {
        for await (const line of linesOf(response.body)) yield this.#decode<Reply>(response, line);
      } else {
        yield this.#decode<Reply>(response, await response.text());
      }
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof BackstoryError) throw error;
      if (own.signal.aborted) {
        const problem = `Backstory at ${this.#url} didn't answer in time; retry with a longer timeout`;
        throw new DeadlineExceeded("DEADLINE_EXCEEDED", problem);
      }
      // Node's own message is always "fetch failed".
      const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
      throw this.#unreachable(String(cause), { cause: error });
    } finally {
      clearTimeout(timer);
      own.abort(); // If the caller left early, hanging up is what stops the server.
    }
  }

  #decode<Reply>(response: Response, text: string): Reply {
    const body = parsed(text) as Partial<Schemas["Error"]> | undefined;
    if (body?.error?.reason) throw fromJson(body.error);
    if (response.ok && body && !body.error) return body as Reply;
    if ([502, 503, 504].includes(response.status)) {
      throw this.#unreachable(`a proxy answered ${response.status}`);
    }
    throw new BackstoryError(
      "UNEXPECTED_REPLY",
      `${this.#url} answered ${response.status}, and not as Backstory does; ` +
        "use the HTTP address that `backstory up` prints",
    );
  }

  #unreachable(cause: string, options?: ErrorOptions): Unavailable {
    const problem =
      `Backstory at ${this.#url} can't be reached; check that \`backstory up\` is running, ` +
      `and that this is its HTTP port. The cause: ${cause}`;
    return new Unavailable("UNREACHABLE", problem, {}, options);
  }
}

async function* linesOf(body: ReadableStream<Uint8Array>): AsyncGenerator<string, void> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unread = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unread + decoder.decode(chunk.value, { stream: true })).split("\n");
    unread = lines.pop() ?? "";
    yield* lines.filter(Boolean);
  }
  if (unread) throw new Error("the reply was cut off");
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Ends early on the signal, which the next attempt then throws. */
function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    signal?.addEventListener("abort", wake);
  });
}

function variable(name: string): string | undefined {
  return (globalThis as { process?: { env?: Record<string, string> } }).process?.env?.[name];
}
