// JSON values in the browser's storage, kept apart by account and by purpose.

import { account } from "./credential.js";

/** A value's path is an array of strings. The start of a path names all that is under it. */
export class Shelf {
  #root;
  #storage;

  /** Without a name, it holds all of the account's shelves. In `sessionStorage` it is this tab's alone. */
  constructor(name, storage = localStorage) {
    this.#root = name ? [name] : [];
    this.#storage = storage;
  }

  #key(path) {
    return `backstory.${JSON.stringify([account, ...this.#root, ...path])}`;
  }

  #keysUnder(path) {
    const prefix = this.#key(path).slice(0, -1);
    return Object.keys(this.#storage).filter((key) => key.startsWith(prefix));
  }

  get(path) {
    return JSON.parse(this.#storage.getItem(this.#key(path)));
  }

  /** Returns false if the storage is full. */
  set(path, value) {
    try {
      this.#storage.setItem(this.#key(path), JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }

  delete(path) {
    for (const key of this.#keysUnder(path)) this.#storage.removeItem(key);
  }

  /** In the order of their paths. */
  values() {
    return this.#keysUnder([]).sort().map((key) => JSON.parse(this.#storage.getItem(key)));
  }
}
