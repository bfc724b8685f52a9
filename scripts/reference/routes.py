"""OpenAPI for the JSON routes that are not RPCs. A test checks that none is missing."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from backstory_gateway.openai.completion import CompletionRequest
from backstory_gateway.openai.response import ResponseRequest

Json = dict[str, Any]

TEXT, _FLAG, _COUNT = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}
_OBJECT = {"type": "object", "additionalProperties": True}


def ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def record(**fields: Json) -> Json:
    return {"type": "object", "required": list(fields), "properties": fields}


def body(schema: Json, is_stream: bool = False) -> Json:
    return {"application/jsonl" if is_stream else "application/json": {"schema": schema}}


def operation(
    name: str, tag: str, does: str, reply: Json, request: Json | None = None, error: str = "Error"
) -> Json:
    return {
        "operationId": name,
        "tags": [tag],
        "description": does,
        **({"requestBody": {"required": True, "content": request}} if request else {}),
        "responses": {
            "200": {"description": "Done.", "content": reply},
            "default": {"description": "Failed.", "content": body(ref(error))},
        },
    }


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _parameters(place: str, *names: str) -> list[Json]:
    return [{"name": n, "in": place, "required": place == "path", "schema": TEXT} for n in names]


class _OpenAISchemas(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        return "OpenAI." + super().normalize_name(name)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Json:
        """Generators make a field with a default a required one, and here a preset decides many."""
        return self.generate_inner(schema["schema"])


def _answer(**fields: Json) -> Json:
    """OpenAI's own fields, then what memory did."""
    schema = record(
        id=TEXT,
        object=TEXT,
        model=TEXT,
        **fields,
        thread_id=TEXT,
        message_id=TEXT,
        used_memories=_list(TEXT),
        sources=_list(record(collection=TEXT, name=TEXT, heading=TEXT, metadata=_OBJECT)),
        summary_excerpt=TEXT,
        context_usage={"type": "number"},
        compressed_this_turn=_FLAG,
        degraded=_FLAG,
        redacted={"type": "object", "additionalProperties": _COUNT},
    )
    schema["properties"]["report"] = ref("ContextReport") | {"description": "With `explain`."}
    return schema | {"additionalProperties": True}


def _openai() -> tuple[Json, Json]:
    _, made = models_json_schema(
        [(CompletionRequest, "validation"), (ResponseRequest, "validation")],
        ref_template=ref("{model}")["$ref"],
        schema_generator=_OpenAISchemas,
    )
    schemas = made["$defs"]
    text = {"type": ["string", "null"]}
    message = record(role=TEXT, content=text) | {"additionalProperties": True}
    choice = record(index=_COUNT, message=message, finish_reason=TEXT)
    schemas |= {
        "OpenAI.Completion": _answer(choices=_list(choice), usage=_OBJECT),
        "OpenAI.Response": _answer(status=TEXT, output=_list(_OBJECT), usage=_OBJECT),
        "OpenAI.Model": record(id=TEXT, object=TEXT, created=_COUNT, owned_by=TEXT),
        "OpenAI.Error": record(error=record(message=TEXT, type=TEXT, param=text, code=TEXT)),
    }

    def route(name: str, does: str, reply: Json, request: Json | None = None) -> Json:
        return operation(name, "OpenAI", does, reply, request, error="OpenAI.Error")

    def turn(kind: str, does: str) -> Json:
        # Some of OpenAI's other parameters are accepted and ignored.
        del schemas[f"OpenAI.{kind}Request"]["additionalProperties"]
        reply = body(ref(f"OpenAI.{kind}")) | {"text/event-stream": {"schema": TEXT}}
        headers = _parameters("header", "X-Backstory-User", "X-Backstory-Thread")
        request = body(ref(f"OpenAI.{kind}Request"))
        return {"post": route(f"Create{kind}", does, reply, request), "parameters": headers}

    model = ref("OpenAI.Model")
    models = body(record(object=TEXT, data=_list(model)))
    return {
        "/v1/chat/completions": turn("Completion", "A chat turn. `model` names an agent."),
        "/v1/responses": turn("Response", "A chat turn, in the Responses API's shape."),
        "/v1/models": {"get": route("ListModels", "Lists the agents as models.", models)},
        "/v1/models/{model}": {"get": route("GetModel", "One agent, as a model.", body(model))},
    }, schemas


def other_routes() -> tuple[Json, Json]:
    """The paths, and the schemas that they add."""
    paths, schemas = _openai()
    schemas["Health"] = record(status=TEXT)
    schemas["Health"]["properties"]["parts"] = {"type": "object", "additionalProperties": TEXT}
    schemas["Health"]["properties"]["faults"] = _list(TEXT)
    for path, name, does in (
        ("/health", "GetHealth", "Whether every part is ready; 503 if not."),
        ("/readyz", "GetReadiness", "Whether memory can be read; 503 if not."),
        ("/livez", "GetLiveness", "Whether the process runs."),
    ):
        probe = operation(name, "Server", does, body(ref("Health")), error="Health")
        paths[path] = {"get": probe | {"security": []}}
    itself = operation("GetOpenApi", "Server", "This document.", body(_OBJECT))
    facts, deleted = body(record(memories=_list(ref("Fact")))), body(ref("DeleteFactResponse"))
    paths |= {
        "/openapi.json": {"get": itself | {"security": []}},
        "/memories/{user_id}": {
            "get": operation("ListMemories", "Memories", "A user's current facts.", facts),
            "parameters": _parameters("query", "agent", "type"),
        },
        "/memories/{user_id}/{type}/{key}": {
            "delete": operation("DeleteMemory", "Memories", "Forgets a fact.", deleted),
            "parameters": _parameters("query", "agent"),
        },
        "/mcp": {
            "post": operation(
                "CallMcp", "MCP", "One JSON-RPC message of MCP.", body(_OBJECT), body(_OBJECT)
            ),
            "parameters": _parameters("header", "X-Backstory-User", "X-Backstory-Agent"),
        },
    }
    for path, item in paths.items():
        if names := re.findall(r"{(\w+)}", path):
            item["parameters"] = _parameters("path", *names) + item.get("parameters", [])
    return paths, schemas
