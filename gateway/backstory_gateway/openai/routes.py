"""`/v1/chat/completions`, `/v1/responses` and `/v1/models`, where a model is an agent."""

import time

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp

from backstory.serving.call import Call
from backstory_gateway.agents.catalogue import Catalogue
from backstory_gateway.chat.turn import Turns
from backstory_gateway.openai.completion import parse_completion
from backstory_gateway.openai.completion_reply import CompletionReply, failure_in_stream
from backstory_gateway.openai.replies import failure
from backstory_gateway.openai.response import parse_response
from backstory_gateway.openai.response_reply import ResponseReply
from backstory_gateway.openai.retries import noting_refusals
from backstory_gateway.openai.translate import to_turn
from backstory_gateway.web.endpoint import Guard, Stream, json_response


def openai_routes(guard: Guard, agents: Catalogue, turns: Turns) -> list[Route]:
    loaded_at = int(time.time())

    async def complete(request: Request, body: bytes, call: Call) -> ASGIApp:
        asked = await guard.workers.parse(parse_completion, body, guard.limits)
        options = asked.options
        agent = agents.find(options.model)
        turn = to_turn(asked, request, agent, call, is_response=False)
        name = options.model or agent.name
        reply = CompletionReply(turns.run(turn, call), name, call.run_id, turn.explain)
        if options.stream:
            chunks = reply.chunks(bool(options.stream_options.include_usage))
            return Stream(chunks, "text/event-stream", failure_in_stream)
        return json_response(await reply.completion())

    async def respond(request: Request, body: bytes, call: Call) -> ASGIApp:
        asked = await guard.workers.parse(parse_response, body, guard.limits)
        turn = to_turn(asked, request, agents.find(asked.options.model), call, is_response=True)
        reply = ResponseReply(turns.run(turn, call), turn, asked.options)
        if asked.options.stream:
            return Stream(reply.chunks(), "text/event-stream", reply.failure_in_stream)
        return json_response(await reply.response())

    def model(name: str) -> dict[str, object]:
        return {"id": name, "object": "model", "created": loaded_at, "owned_by": "backstory"}

    async def list_models(request: Request, _body: bytes, call: Call) -> ASGIApp:
        return json_response({"object": "list", "data": [model(name) for name in agents.by_name]})

    async def get_model(request: Request, _body: bytes, call: Call) -> ASGIApp:
        agents.find(name := request.path_params["model"])
        return json_response(model(name))

    return [
        noting_refusals(guard.route("POST", "/v1/chat/completions", complete, fail=failure)),
        noting_refusals(guard.route("POST", "/v1/responses", respond, fail=failure)),
        guard.route("GET", "/v1/models", list_models, fail=failure),
        guard.route("GET", "/v1/models/{model:path}", get_model, fail=failure),
    ]
