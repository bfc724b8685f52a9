"""What the replies of the two routes have in common: errors, and what memory did."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from starlette.responses import Response

from backstory.errors import BackstoryError
from backstory.v1.chat_pb2 import ChatResponse
from backstory.v1.search_pb2 import Hit
from backstory_gateway.web import proto_json
from backstory_gateway.web.endpoint import error_response

# OpenAI's SDKs retry a 409 or a 5xx unless told not to. After these, that would store a turn twice,
# or store the history of a user who has just been erased.
_FINAL = {"ANSWER_PENDING", "USER_BEING_ERASED", "REQUEST_ID_REUSED", "TURN_ALREADY_TAKEN"}
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def memory_fields(
    start: ChatResponse.Start, finish: ChatResponse.Finish, explain: bool
) -> dict[str, Any]:
    return {
        "thread_id": start.thread_id,
        "message_id": finish.message_id,
        "used_memories": list(start.used_memories),
        "sources": [_source(hit) for hit in start.report.recalled if hit.HasField("document")],
        "summary_excerpt": start.summary_excerpt,
        "context_usage": round(start.context_usage, 4),
        "compressed_this_turn": start.compressed_this_turn,
        "degraded": start.degraded,
        "redacted": dict(start.redacted),
        **({"report": proto_json.as_dict(start.report)} if explain else {}),
    }


def failure(error: BackstoryError) -> Response:
    response = error_response(error, {"error": error_fields(error)})
    if error.reason in _FINAL:
        response.headers["x-should-retry"] = "false"
    return response


def error_fields(error: BackstoryError) -> dict[str, Any]:
    usual = "server_error" if error.http_status >= 500 else "invalid_request_error"
    return {
        "message": error.message,
        "type": _ERROR_TYPES.get(error.http_status, usual),
        "param": error.details.get("param"),
        "code": error.reason.lower(),
    }


def _source(hit: Hit) -> dict[str, Any]:
    return {
        "collection": hit.document.collection,
        "name": hit.document.name,
        "heading": hit.document.heading,
        "metadata": MessageToDict(hit.metadata),
    }
