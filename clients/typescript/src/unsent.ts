/** Turns that wait in this process until the server has them. */

import { DeadlineExceeded, InvalidArgument, ResourceExhausted, Unavailable } from "./errors.js";

const MOST_CHARACTERS = 20_000_000;
const RETRY_PAUSE = 5000;

export interface Turn {
  /** From `threadName`. */
  thread: string;
  characters: number;
  /** It may be called again after a failure, and must then store nothing twice. */
  store: () => Promise<void>;
  /** Told if the server refuses the turn, which is then dropped. */
  onRefused: (error: InvalidArgument) => void;
}

/** One user's turns. They go in order, and a failure holds up no other user's. */
interface Queue {
  destination: string;
  user: string;
  turns: Turn[];
  sending?: Promise<void>;
  timer?: ReturnType<typeof setTimeout>;
}

// A program may make a client for each request, so the turns belong to none of them.
const queues = new Map<string, Queue>();
let characters = 0;

/** For each client, its `Connection.destination`. */
export const destinations = new WeakMap<object, string>();

/** Stores a turn after those that wait. If this throws, the turn waits too, as room allows. */
export async function addTurn(client: object, user: string, turn: Turn): Promise<void> {
  const destination = destinations.get(client)!;
  const queue = queueOf(client, user) ?? { destination, user, turns: [] };
  queues.set(destination + user, queue);
  queue.turns.push(turn);
  characters += turn.characters;
  try {
    while (queue.turns.includes(turn)) await send(queue);
  } catch (cause) {
    if (!queue.turns.includes(turn)) return; // A later turn failed.
    if (characters <= MOST_CHARACTERS) throw cause;
    drop(queue, (one) => one === turn);
    const problem = `too many turns wait for Backstory, so this one is lost. ${String(cause)}`;
    throw new ResourceExhausted("TOO_MANY_UNSENT", problem, {}, { cause });
  }
}

/** Stores what waits for one user, or for all, or throws. */
export async function sendTurns(client: object, user?: string): Promise<void> {
  const waiting = user === undefined ? [...queues.values()] : [queueOf(client, user)];
  const failures = [];
  for (const queue of waiting) {
    try {
      if (queue && queue.destination === destinations.get(client)) await send(queue);
    } catch (error) {
      if (isAway(error)) throw error;
      failures.push(error);
    }
  }
  if (failures.length) throw failures[0];
}

/** Resolves once none of them can arrive any more. */
export async function dropTurns(client: object, user: string, matches: (turn: Turn) => boolean) {
  const queue = queueOf(client, user);
  if (!queue) return;
  drop(queue, matches);
  await queue.sending?.catch(() => undefined);
}

export function threadName(agent = "", threadId = ""): string {
  return JSON.stringify([agent || "default", threadId]);
}

export function isAway(error: unknown): boolean {
  return error instanceof Unavailable || error instanceof DeadlineExceeded;
}

function queueOf(client: object, user: string): Queue | undefined {
  return queues.get(destinations.get(client)! + user);
}

function send(queue: Queue): Promise<void> {
  return (queue.sending ??= sendInOrder(queue).finally(() => (queue.sending = undefined)));
}

async function sendInOrder(queue: Queue): Promise<void> {
  clearTimeout(queue.timer);
  while (queue.turns[0]) {
    const turn = queue.turns[0];
    try {
      await turn.store();
    } catch (error) {
      if (!(error instanceof InvalidArgument)) {
        // Whoever adds a turn is told of the failure, so the retry is silent.
        queue.timer = setTimeout(() => void send(queue).catch(() => undefined), RETRY_PAUSE);
        // Waiting turns must not keep a program from ending.
        (queue.timer as { unref?: () => void }).unref?.();
        throw error;
      }
      turn.onRefused(error);
    }
    drop(queue, (one) => one === turn);
  }
}

function drop(queue: Queue, matches: (turn: Turn) => boolean): void {
  for (const turn of queue.turns.filter(matches)) characters -= turn.characters;
  queue.turns = queue.turns.filter((turn) => !matches(turn));
  const name = queue.destination + queue.user;
  if (!queue.turns.length && queues.get(name) === queue) queues.delete(name);
}
