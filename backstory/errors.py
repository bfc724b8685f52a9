"""Backstory's errors, and the one place that turns them into statuses and back."""

from typing import Any, ClassVar

import grpc
from google.protobuf import any_pb2
from google.rpc import error_details_pb2, status_pb2

_DOMAIN = "backstory"
_STATUS_KEY = "grpc-status-details-bin"
# gRPC drops trailers at random above 8 KB, and the message travels in them twice.
_MAX_MESSAGE_BYTES = 1500
# Only the operator can mend these, so over HTTP they are a bad gateway and not a bad request.
_OF_THE_UPSTREAM = ("UPSTREAM_REFUSED_KEY", "MODEL_NOT_SERVED", "CONTEXT_WINDOW_UNKNOWN")


class BackstoryError(Exception):
    """A failure with a stable `reason` for programs, and a cause and remedy for people."""

    code: ClassVar[grpc.StatusCode] = grpc.StatusCode.INTERNAL
    http_status: int = 500

    def __init__(self, reason: str, message: str, **details: object) -> None:
        super().__init__(reason, message)
        self.reason = reason
        if reason in _OF_THE_UPSTREAM:
            self.http_status = 502
        # The message may quote input, which may be huge or hold a lone surrogate.
        encoded = message.encode(errors="backslashreplace")
        self.message = encoded[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
        self.details = {key: str(value) for key, value in details.items()}

    def __str__(self) -> str:
        return self.message

    @property
    def retry_after(self) -> float | None:
        """Seconds to wait before trying again, where the server gave a hint."""
        hint = self.details.get("retry_after")
        return float(hint) if hint else None


class InvalidArgument(BackstoryError):
    code, http_status = grpc.StatusCode.INVALID_ARGUMENT, 400


class FailedPrecondition(BackstoryError):
    code, http_status = grpc.StatusCode.FAILED_PRECONDITION, 400


class Unauthenticated(BackstoryError):
    code, http_status = grpc.StatusCode.UNAUTHENTICATED, 401


class PermissionDenied(BackstoryError):
    code, http_status = grpc.StatusCode.PERMISSION_DENIED, 403


class NotFound(BackstoryError):
    code, http_status = grpc.StatusCode.NOT_FOUND, 404


class AlreadyExists(BackstoryError):
    code, http_status = grpc.StatusCode.ALREADY_EXISTS, 409


class Aborted(BackstoryError):
    code, http_status = grpc.StatusCode.ABORTED, 409


class ResourceExhausted(BackstoryError):
    code, http_status = grpc.StatusCode.RESOURCE_EXHAUSTED, 429


class Unavailable(BackstoryError):
    code, http_status = grpc.StatusCode.UNAVAILABLE, 503


class DeadlineExceeded(BackstoryError):
    code, http_status = grpc.StatusCode.DEADLINE_EXCEEDED, 504


def _error_type(code_name: str) -> type[BackstoryError]:
    kinds = BackstoryError.__subclasses__()
    return next((kind for kind in kinds if kind.code.name == code_name), BackstoryError)


def to_trailers(error: BackstoryError) -> tuple[tuple[str, bytes]]:
    """The error as a `google.rpc.Status`, where every gRPC library looks for it."""
    info = any_pb2.Any()
    info.Pack(
        error_details_pb2.ErrorInfo(reason=error.reason, domain=_DOMAIN, metadata=error.details)
    )
    status = status_pb2.Status(code=error.code.value[0], message=error.message, details=[info])
    return ((_STATUS_KEY, status.SerializeToString()),)


def from_rpc_error(failure: Any, peer: str = "the server") -> BackstoryError:
    """The error behind a failed call, synchronous or asynchronous."""
    code = failure.code()
    kind = _error_type(code.name)
    for key, value in failure.trailing_metadata() or ():
        if key == _STATUS_KEY:
            status, info = status_pb2.Status.FromString(value), error_details_pb2.ErrorInfo()
            if any(detail.Unpack(info) for detail in status.details):
                return kind(info.reason, status.message, **info.metadata)
    if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        return Unavailable(
            "UNREACHABLE",
            f"{peer} can't be reached; check that it is running, and retry ({failure.details()})",
        )
    if code is grpc.StatusCode.DEADLINE_EXCEEDED:
        return kind(code.name, f"{peer} didn't answer in time; retry with a longer deadline")
    return kind(code.name, f"{peer} answered: {failure.details()}")


def to_json(error: BackstoryError) -> dict[str, Any]:
    """The body with which a JSON route fails."""
    fields = {"reason": error.reason, "message": error.message, "details": error.details}
    return {"error": {"code": error.code.name, **fields}}


def from_json(body: dict[str, Any]) -> BackstoryError:
    error = body["error"]
    return _error_type(error["code"])(error["reason"], error["message"], **error["details"])
