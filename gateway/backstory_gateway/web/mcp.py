"""`/mcp`: the memory tools for MCP clients, for the user of the credential or of a header."""

import asyncio
from functools import partial

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Message

from backstory import tools
from backstory.errors import InvalidArgument
from backstory.mcp_server import HttpEndpoint
from backstory.serving.call import Call
from backstory_gateway.access.credentials import permitted_user
from backstory_gateway.memory_api import MemoryApi
from backstory_gateway.web.bodies import check_message
from backstory_gateway.web.endpoint import Guard
from backstory_gateway.web.headers import header, listed
from backstory_gateway.web.mcp_issuer import McpIssuer


class McpDoor:
    def __init__(self, guard: Guard, memory: MemoryApi, issuer: McpIssuer) -> None:
        self._memory, self._guard = memory, guard
        self.endpoint = HttpEndpoint(self._tool_scope)
        # It keeps no sessions, so there is no stream to GET and nothing to DELETE.
        route = guard.route("POST", "/mcp", self._serve, is_search=True, challenge=issuer.challenge)
        self.routes: list[Route] = [route, *issuer.routes()]

    async def _serve(self, request: Request, body: bytes, call: Call) -> ASGIApp:
        await self._guard.workers.parse(check_message, body, self._guard.limits)
        request.state.call = call
        request.state.user_id = permitted_user(call, header(request, "x-backstory-user"))
        # The MCP SDK reads the body from ASGI, and we have consumed it, so it is replayed.
        again: asyncio.Queue[Message] = asyncio.Queue()
        again.put_nowait({"type": "http.request", "body": body})
        return lambda scope, _receive, send: self.endpoint(scope, again.get, send)

    def _tool_scope(self, request: Request) -> tools.Scope:
        if not request.state.user_id:
            raise InvalidArgument(
                "USER_ID_MISSING",
                "no user is named; set the header X-Backstory-User in this MCP server's "
                "configuration, or use a JWT",
            )
        return tools.Scope(
            partial(self._memory.by_name, call=request.state.call),
            request.state.user_id,
            header(request, "x-backstory-agent"),
            time_zone=header(request, "x-backstory-time-zone"),
            collections=listed(request, "x-backstory-collections"),
        )
