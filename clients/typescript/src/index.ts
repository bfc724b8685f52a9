export { Backstory, type Context, type Options } from "./client.js";
export type { CallOptions, ClientOptions } from "./connection.js";
export {
  Aborted,
  AlreadyExists,
  BackstoryError,
  DeadlineExceeded,
  FailedPrecondition,
  InvalidArgument,
  NotFound,
  PermissionDenied,
  ResourceExhausted,
  Unauthenticated,
  Unavailable,
} from "./errors.js";
export type { MessageLike, PromptMessage } from "./messages.js";
export type { Method, RequestOf, ResponseOf, Schemas } from "./schemas.js";
