// The gateway's JSON routes. Paths are relative, so the console works under a proxy's prefix.

import { askForToken, token } from "./credential.js";
import { notify } from "./dom.js";
import { words } from "./format.js";

const REFUSALS = ["INVALID_ARGUMENT", "FAILED_PRECONDITION", "PERMISSION_DENIED", "NOT_FOUND"];

// A setting's name; and, in a remedy, that of an RPC or a request's field.
const SETTING = /BACKSTORY_/;
const FOR_PROGRAMS = /BACKSTORY_|\b[A-Z][a-z]+[A-Z][a-z]|[a-z]_[a-z]/;

/** The server writes "cause; remedy". This leaves out what can't be acted on from the console. */
function plain(reason, message) {
  if (reason === "SCOPE_TOO_NARROW") return "This key isn't allowed to do that. Ask the server's operator for one that is.";
  const [cause, ...remedies] = message.split(/(?=; |, or |\. [A-Z])/);
  const kept = remedies.filter((remedy) => !FOR_PROGRAMS.test(remedy)).join("").replace(/^, or/, ";");
  return (SETTING.test(cause) ? "This server isn't set up for that" : cause) + kept;
}

export class ApiError extends Error {
  constructor({ code, reason, message }) {
    super(plain(reason, message), { cause: message });
    this.name = "ApiError";
    Object.assign(this, { code, reason });
    /** The server stored nothing, and would answer the same again. */
    this.refused = REFUSALS.includes(code);
  }
}

/** Awaits a step of a fetch, and names the failure of the network as the server would. */
async function overNetwork(step) {
  try {
    return await step;
  } catch (error) {
    if (error.name === "AbortError") throw error;
    const message = "The server can't be reached. Check your connection.";
    throw new ApiError({ code: "UNAVAILABLE", message });
  }
}

async function post(method, request, options) {
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const body = JSON.stringify(request);
  const response = await overNetwork(
    fetch(`backstory.v1.${method}`, { method: "POST", headers, body, ...options }),
  );
  if (response.ok) return response;

  // A proxy's error page is not JSON.
  const { error } = await response.json().catch(() => ({}));
  const code = response.status === 413 ? "INVALID_ARGUMENT" : error?.code;
  const message = error?.message ?? `The server answered ${response.status}.`;
  if (response.status === 401) askForToken(message);
  throw new ApiError({ code, reason: error?.reason, message });
}

export async function call(method, request, signal) {
  const response = await post(method, request, { signal });
  return overNetwork(response.json());
}

/** Calls the memory service, and tells the user if it stored less than they typed. */
export async function memory(method, request, signal) {
  const reply = await call(`MemoryService/${method}`, request, signal);
  const kinds = Object.keys(reply.redacted ?? {}).map(words);
  if (kinds.length && !request.dry_run) notify(`Stored redacted: this server doesn't keep ${kinds.join(" or ")}.`);
  return reply;
}

/** Every page of a list, as one array. */
export async function listAll(method, field, request, signal) {
  const items = [];
  let page_token = "";
  do {
    const page = await memory(method, { ...request, page_size: 1000, page_token }, signal);
    items.push(...page[field]);
    page_token = page.next_page_token;
  } while (page_token);
  return items;
}

/** Yields each response of a streaming call. `options` go to `fetch`. */
export async function* stream(method, request, options) {
  const response = await post(method, request, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await overNetwork(reader.read());
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter(Boolean)) {
      const event = JSON.parse(line);
      if (event.error) throw new ApiError(event.error);
      yield event;
    }
  }
}

/** `crypto.randomUUID` is missing on plain HTTP away from localhost. */
export function randomId(bytes) {
  const random = crypto.getRandomValues(new Uint8Array(bytes));
  return Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
