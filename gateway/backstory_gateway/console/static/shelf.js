// JSON values in the browser's local storage, kept apart by account and by purpose.

import { account } from "./credential.js";

/** A value's path is an array of strings. The start of a path names all that is under it. */
export class Shelf {
  #root;

  /** Without a name, it holds all of the account's shelves. */
  constructor(...name) {
    this.#root = name;
  }

  #key(path) {
    return `backstory.${JSON.stringify([account(), ...this.#root, ...path])}`;
  }

  #keysUnder(path) {
    const prefix = this.#key(path).slice(0, -1);
    return Object.keys(localStorage).filter((key) => key.startsWith(prefix));
  }

  get(path) {
    return JSON.parse(localStorage.getItem(this.#key(path)));
  }

  /** Returns false if the storage is full. */
  set(path, value) {
    try {
      localStorage.setItem(this.#key(path), JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }

  delete(path) {
    for (const key of this.#keysUnder(path)) localStorage.removeItem(key);
  }

  /** In the order of their paths. */
  values() {
    return this.#keysUnder([]).sort().map((key) => JSON.parse(localStorage.getItem(key)));
  }
}
