// JSON values in the browser's storage, kept apart by purpose and by account.

import { account } from "./credential.js";

export class Shelf {
  #storage;
  #prefix;

  constructor(storage, name) {
    this.#storage = storage;
    this.#prefix = `backstory.${account()}.${name}.`;
  }

  get(key) {
    return JSON.parse(this.#storage.getItem(this.#prefix + key));
  }

  /** Returns false if the storage is full. */
  set(key, value) {
    try {
      this.#storage.setItem(this.#prefix + key, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }

  delete(key) {
    this.#storage.removeItem(this.#prefix + key);
  }

  keys() {
    return Object.keys(this.#storage)
      .filter((key) => key.startsWith(this.#prefix))
      .map((key) => key.slice(this.#prefix.length));
  }

  clear() {
    for (const key of this.keys()) this.delete(key);
  }
}
