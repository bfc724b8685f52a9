import type { Schemas } from "./schemas.js";

/** A failure with a stable `reason` for programs, and a cause and remedy for people. */
export class BackstoryError extends Error {
  override readonly name: string = "BackstoryError";

  constructor(
    readonly reason: string,
    message: string,
    readonly details: Record<string, string> = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  /** Seconds to wait before trying again, where the server gave a hint. */
  get retryAfter(): number | undefined {
    return this.details.retry_after ? Number(this.details.retry_after) : undefined;
  }
}

export class InvalidArgument extends BackstoryError {
  override readonly name = "InvalidArgument";
}
export class FailedPrecondition extends BackstoryError {
  override readonly name = "FailedPrecondition";
}
export class Unauthenticated extends BackstoryError {
  override readonly name = "Unauthenticated";
}
export class PermissionDenied extends BackstoryError {
  override readonly name = "PermissionDenied";
}
export class NotFound extends BackstoryError {
  override readonly name = "NotFound";
}
export class AlreadyExists extends BackstoryError {
  override readonly name = "AlreadyExists";
}
export class Aborted extends BackstoryError {
  override readonly name = "Aborted";
}
export class ResourceExhausted extends BackstoryError {
  override readonly name = "ResourceExhausted";
}
export class Unavailable extends BackstoryError {
  override readonly name = "Unavailable";
}
export class DeadlineExceeded extends BackstoryError {
  override readonly name = "DeadlineExceeded";
}

const BY_CODE: Record<string, typeof BackstoryError> = {
  INVALID_ARGUMENT: InvalidArgument,
  FAILED_PRECONDITION: FailedPrecondition,
  UNAUTHENTICATED: Unauthenticated,
  PERMISSION_DENIED: PermissionDenied,
  NOT_FOUND: NotFound,
  ALREADY_EXISTS: AlreadyExists,
  ABORTED: Aborted,
  RESOURCE_EXHAUSTED: ResourceExhausted,
  UNAVAILABLE: Unavailable,
  DEADLINE_EXCEEDED: DeadlineExceeded,
};

/** The error that the body of a failed call describes. */
export function fromJson(error: Schemas["Error"]["error"]): BackstoryError {
  return new (BY_CODE[error.code] ?? BackstoryError)(error.reason, error.message, error.details);
}
