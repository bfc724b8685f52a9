// Numbers, dates and names, as people read them.

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const PATHS = { PATH_FAST: "fast path", PATH_SLOW: "slow path", PATH_DEGRADED: "degraded" };

export const day = (time) => DAY.format(new Date(time));
export const moment = (time) => MOMENT.format(new Date(time));
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const words = (identifier) => identifier.replaceAll("_", " ");
export const pathName = (path) => PATHS[path] ?? "recall off";
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
