/** The client's methods. Their options and results have the contract's own field names. */

import { type CallOptions, type ClientOptions, Connection } from "./connection.js";
import { Unavailable } from "./errors.js";
import { type MessageLike, type PromptMessage, toMessage } from "./messages.js";
import type { Method, RequestOf, ResponseOf, Schemas } from "./schemas.js";
import { destinations, dropTurns, sendTurns, threadName } from "./unsent.js";

/** A request's fields, less those that the method takes as arguments. */
export type Options<M extends Method, Taken extends string = never> = CallOptions &
  Omit<RequestOf<M>, "user_id" | "page_token" | Taken>;

/** A prompt that fits its budget. */
export interface Context extends Omit<
  ResponseOf<"AssembleContext">,
  "messages" | "openai_messages" | "report"
> {
  /** In OpenAI's shape, ready for a model. */
  messages: PromptMessage[];
  report: Schemas["ContextReport"];
}

type Paged = Extract<Method, `List${string}`>;

// The largest document has twenty thousand passages to store.
const PUT_TIMEOUT = 300_000;

/** Failures are `BackstoryError`. One client can serve any number of users and calls. */
export class Backstory {
  readonly #connection: Connection;

  constructor(options: ClientOptions = {}) {
    this.#connection = new Connection(options);
    destinations.set(this, this.#connection.destination);
  }

  /** Calls any RPC that has one request and one reply. */
  async call<M extends Method>(
    method: M,
    request: RequestOf<M> & CallOptions,
  ): Promise<ResponseOf<M>> {
    const { timeout, signal, ...fields } = request;
    if (method === "EraseUser" || method === "DeleteThread") {
      // Sent later, a waiting turn would bring them back.
      const { user_id = "", agent, thread_id } = request as RequestOf<"DeleteThread">;
      const thread = threadName(agent, thread_id);
      await dropTurns(this, user_id, (turn) => method === "EraseUser" || turn.thread === thread);
    }
    return this.#connection.call(method, fields as RequestOf<M>, { timeout, signal });
  }

  /** Stores messages at the end of a thread, all or none, and returns their ids. */
  async append(
    user_id: string,
    thread_id: string,
    messages: readonly MessageLike[],
    options: Options<"AppendMessages", "thread_id" | "messages"> = {},
  ): Promise<string[]> {
    const reply = await this.call("AppendMessages", {
      ...options,
      ...{ user_id, thread_id, messages: messages.map(toMessage) },
      request_id: options.request_id || retryKey(),
    });
    return reply.message_ids;
  }

  /** Stores the turns that the AI SDK's middleware has waiting for this server, or throws. */
  flush(): Promise<void> {
    return sendTurns(this);
  }

  /** Builds the prompt for a new turn, `messages`. Stores nothing. */
  async context(
    user_id: string,
    thread_id: string,
    messages: readonly MessageLike[],
    options: Options<"AssembleContext", "thread_id" | "messages" | "openai_shape"> = {},
  ): Promise<Context> {
    const { openai_messages, ...reply } = await this.call("AssembleContext", {
      ...options,
      ...{ user_id, thread_id, messages: messages.map(toMessage), openai_shape: true },
    });
    return { ...reply, messages: openai_messages } as Context;
  }

  /** Finds messages across the user's threads, and passages of `collections`, best first. */
  async search(
    user_id: string,
    query: string,
    options: Options<"Search", "query"> = {},
  ): Promise<Schemas["Hit"][]> {
    return (await this.call("Search", { ...options, user_id, query })).hits;
  }

  /** A thread, oldest message first. */
  async *messages(
    user_id: string,
    thread_id: string,
    options: Options<"ListMessages", "thread_id"> = {},
  ): AsyncGenerator<Schemas["Message"], void> {
    const request = { page_size: 500, ...options, user_id, thread_id };
    for await (const page of this.#pages("ListMessages", request)) yield* page.messages;
  }

  /** A user's threads, newest first. */
  async *threads(
    user_id: string,
    options: Options<"ListThreads"> = {},
  ): AsyncGenerator<Schemas["Thread"], void> {
    for await (const page of this.#pages("ListThreads", { ...options, user_id })) {
      yield* page.threads;
    }
  }

  /** The ids of the tenant's users. */
  async *users(options: Options<"ListUsers"> = {}): AsyncGenerator<string, void> {
    for await (const page of this.#pages("ListUsers", options)) yield* page.user_ids;
  }

  /** The facts that hold now, or held at `as_of`. */
  async *facts(
    user_id: string,
    options: Options<"ListFacts"> = {},
  ): AsyncGenerator<Schemas["Fact"], void> {
    for await (const page of this.#pages("ListFacts", { ...options, user_id })) yield* page.facts;
  }

  /** States a fact. Its earlier value stays as history. */
  async putFact(
    user_id: string,
    type: string,
    key: string,
    value: string,
    options: Options<"PutFact", "type" | "key" | "value"> = {},
  ): Promise<Schemas["Fact"]> {
    return (await this.call("PutFact", { ...options, user_id, type, key, value })).fact!;
  }

  /** The standing profile, each line with its sources and any later words. */
  async profile(
    user_id: string,
    options: Options<"GetProfile"> = {},
  ): Promise<Schemas["ProfileLine"][]> {
    return (await this.call("GetProfile", { ...options, user_id })).lines;
  }

  /** Corrects, adds, pins or removes a line, and returns the profile. */
  async editProfile(
    user_id: string,
    key: string,
    edit: Options<"EditProfile", "key">,
  ): Promise<Schemas["ProfileLine"][]> {
    return (await this.call("EditProfile", { ...edit, user_id, key })).lines;
  }

  /** Hides a statement with its repeats and echoes. Its `candidates` can then be `chosen`. */
  forget(
    user_id: string,
    text: string,
    options: Options<"Forget", "text"> = {},
  ): Promise<ResponseOf<"Forget">> {
    return this.call("Forget", { ...options, user_id, text });
  }

  /** Undoes one forgetting, and lists what is known again. */
  async unforget(
    user_id: string,
    forget_id: string,
    options: CallOptions = {},
  ): Promise<ResponseOf<"Forget">> {
    return (await this.call("Unforget", { ...options, user_id, forget_id })).restored!;
  }

  /** What is forgotten, the latest first. */
  async *forgettings(
    user_id: string,
    options: Options<"ListForgettings"> = {},
  ): AsyncGenerator<Schemas["Forgetting"], void> {
    for await (const page of this.#pages("ListForgettings", { ...options, user_id })) {
      yield* page.forgettings;
    }
  }

  /** Deletes a message and all that derives from it, and says whether there was one. */
  async deleteMessage(
    user_id: string,
    message_id: string,
    options: CallOptions = {},
  ): Promise<boolean> {
    return (await this.call("DeleteMessage", { ...options, user_id, message_id })).messages > 0;
  }

  /** Deletes a thread and all that derives from it, and counts its messages. */
  async deleteThread(
    user_id: string,
    thread_id: string,
    options: Options<"DeleteThread", "thread_id"> = {},
  ): Promise<number> {
    return (await this.call("DeleteThread", { ...options, user_id, thread_id })).messages;
  }

  /** Removes every record of a user, and counts them. */
  eraseUser(user_id: string, options: CallOptions = {}): Promise<ResponseOf<"EraseUser">> {
    return this.call("EraseUser", { ...options, user_id });
  }

  /** Everything about a user, as lines of JSON without their line endings. */
  async *exportUser(user_id: string, options: CallOptions = {}): AsyncGenerator<string, void> {
    const path = "/backstory.v1.MemoryService/ExportUser";
    const pieces = this.#connection.stream<Schemas["ExportUserResponse"]>(
      path,
      { user_id },
      options,
    );
    for await (const piece of pieces) yield* piece.lines;
  }

  /** Stores text or Markdown for the whole tenant, replacing a document of the same name. */
  putDocument(
    collection: string,
    name: string,
    content: string,
    options: Options<"PutDocument", "collection" | "name" | "content"> = {},
  ): Promise<ResponseOf<"PutDocument">> {
    const document = { collection, name, content };
    return this.call("PutDocument", { timeout: PUT_TIMEOUT, ...options, ...document });
  }

  /** A document's description and its content. */
  getDocument(
    collection: string,
    name: string,
    options: CallOptions = {},
  ): Promise<ResponseOf<"GetDocument">> {
    return this.call("GetDocument", { ...options, collection, name });
  }

  /** A collection's documents, by name. */
  async *documents(
    collection: string,
    options: Options<"ListDocuments", "collection"> = {},
  ): AsyncGenerator<Schemas["Document"], void> {
    for await (const page of this.#pages("ListDocuments", { ...options, collection })) {
      yield* page.documents;
    }
  }

  /** Deletes a document, and says whether there was one. */
  async deleteDocument(
    collection: string,
    name: string,
    options: CallOptions = {},
  ): Promise<boolean> {
    return (await this.call("DeleteDocument", { ...options, collection, name })).deleted;
  }

  /** The tenant's collections, by name. */
  async *collections(
    options: Options<"ListCollections"> = {},
  ): AsyncGenerator<Schemas["Collection"], void> {
    for await (const page of this.#pages("ListCollections", options)) yield* page.collections;
  }

  /** Streams a turn with the server's own model. Leaving the loop stops the answer. */
  async *chat(
    user_id: string,
    thread_id: string,
    text: string,
    options: CallOptions & Omit<Schemas["ChatRequest"], "user_id" | "thread_id" | "text"> = {},
  ): AsyncGenerator<Schemas["ChatResponse"], void> {
    const { timeout, signal, ...fields } = options;
    const events = this.#connection.stream<Schemas["ChatResponse"]>(
      "/backstory.v1.ChatService/Chat",
      { ...fields, user_id, thread_id, text },
      { timeout, signal },
    );
    let finished = options.archive_only;
    for await (const event of events) {
      finished ||= Boolean(event.finish);
      yield event;
    }
    if (!finished) throw new Unavailable("UNREACHABLE", "the answer was cut off; ask again");
  }

  /** Runs a memory tool on a model's arguments. After a failure, `text` says what to change. */
  async runTool(
    user_id: string,
    name: string,
    args: object,
    { agent = "", ...options }: CallOptions & { agent?: string } = {},
  ): Promise<{ text: string; failed: boolean }> {
    const { result } = await this.#connection.post<{
      result: { content: { text: string }[]; isError?: boolean };
    }>(
      "/mcp",
      { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } },
      options,
      {
        accept: "application/json, text/event-stream",
        "x-backstory-user": asHeader(user_id),
        "x-backstory-agent": asHeader(agent),
      },
    );
    return { text: result.content.map(({ text }) => text).join("\n"), failed: !!result.isError };
  }

  async *#pages<M extends Paged>(
    method: M,
    request: RequestOf<M> & CallOptions,
  ): AsyncGenerator<ResponseOf<M>, void> {
    let page_token = "";
    do {
      const page = await this.call<M>(method, Object.assign({}, request, { page_token }));
      yield page;
      page_token = "next_page_token" in page ? page.next_page_token : "";
    } while (page_token);
  }
}

/** Not `randomUUID`, which a page that is served over plain HTTP lacks. */
export function retryKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** `fetch` sends each character as one byte, and the server reads the bytes as UTF-8. */
function asHeader(text: string): string {
  return String.fromCharCode(...new TextEncoder().encode(text));
}
