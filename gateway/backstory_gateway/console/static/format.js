// Numbers, dates and names, as people read them.

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const PATHS = { PATH_FAST: "fast path", PATH_SLOW: "slow path", PATH_DEGRADED: "degraded" };
const EXCERPT_LENGTH = 200;

// A browser that can't name its zone gives "Etc/Unknown" or an offset, which the server refuses.
export const timeZone = MOMENT.resolvedOptions().timeZone?.replace(/^([+-].*|Etc\/Unknown)$/, "");

export const day = (time) => DAY.format(new Date(time));
export const moment = (time) => MOMENT.format(new Date(time));
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const words = (identifier) => identifier.replaceAll("_", " ");
export const pathName = (path) => PATHS[path] ?? "recall off";
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export function excerpt(text) {
  const characters = Array.from(text.trim().slice(0, 2 * EXCERPT_LENGTH + 1));
  return characters.slice(0, EXCERPT_LENGTH).join("") + (characters.length > EXCERPT_LENGTH ? "…" : "");
}

/** Without the differences that the server overlooks in a value: case, spacing, an article, a full stop. */
export const folded = (text) =>
  text.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ").replace(/^(a|an|the) (?=\w{3})|[.!]+$/g, "");
