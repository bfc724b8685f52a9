"""`/memories`: a user's current facts, as a REST resource."""

from urllib.parse import unquote_to_bytes

from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backstory.errors import InvalidArgument, NotFound
from backstory.serving.call import Call
from backstory.v1.facts_pb2 import DeleteFactRequest, ListFactsRequest
from backstory_gateway.memory_api import MemoryApi
from backstory_gateway.web import proto_json
from backstory_gateway.web.endpoint import Guard, json_response

_PAGE_SIZE = 1000


class _AnyText(PathConvertor):
    # Starlette's own stops at a line break, which an id may hold.
    regex = "(?s:.*)"


register_url_convertor("any", _AnyText())


def memories_routes(guard: Guard, memory: MemoryApi) -> list[Route]:
    async def list_facts(request: Request, _body: bytes, call: Call) -> Response:
        (user_id,) = _ids(request, "user_id")
        query = ListFactsRequest(
            user_id=user_id,
            agent=request.query_params.get("agent"),
            type=request.query_params.get("type"),
            page_size=_PAGE_SIZE,
        )
        facts = []
        while True:
            page = await memory.by_name("ListFacts", query, call)
            facts += [proto_json.as_dict(fact) for fact in page.facts]
            if not page.next_page_token:
                return json_response({"memories": facts})
            query.page_token = page.next_page_token

    async def delete_fact(request: Request, _body: bytes, call: Call) -> Response:
        user_id, fact_type, key = _ids(request, "user_id", "type", "key")
        fact = DeleteFactRequest(
            user_id=user_id, agent=request.query_params.get("agent"), type=fact_type, key=key
        )
        reply = await memory.by_name("DeleteFact", fact, call)
        if not reply.deleted:
            raise NotFound(
                "FACT_NOT_FOUND",
                "the user has no fact of that type and key; "
                "for another agent's project or context fact, add ?agent=NAME",
            )
        return json_response(proto_json.as_dict(reply))

    return [
        guard.route("GET", "/memories/{user_id:any}", list_facts),
        guard.route("DELETE", "/memories/{fact:any}", delete_fact),
    ]


def _ids(request: Request, *names: str) -> list[str]:
    # Split before decoding: afterwards, a slash in an id (%2F) would look like a separator.
    segments = request.scope["raw_path"].split(b"/")[2:]
    try:
        ids = [unquote_to_bytes(segment).decode() for segment in segments]
    except UnicodeDecodeError:
        ids = []
    if len(ids) != len(names):
        pattern = "/".join(f"{{{name}}}" for name in names)
        raise InvalidArgument(
            "BAD_PATH",
            f"use {request.method} /memories/{pattern}, with each part percent-encoded as UTF-8: "
            "a slash is %2F and a percent sign is %25",
        )
    return ids
