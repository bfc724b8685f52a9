"""`/openapi.json` against the gateway's routes and its real replies."""

import pytest
from jsonschema import Draft202012Validator

from tests.harness import ROOT

MEMORY = "/backstory.v1.MemoryService/"


@pytest.fixture(scope="module")
def document(gateway):
    return gateway.http.get("/openapi.json").raise_for_status().json()


def test_every_json_route_is_described(document):
    recorded = (ROOT / "tests/release/surface.txt").read_text().splitlines()
    routes = {line.removeprefix("route ") for line in recorded if line.startswith("route ")}
    described = {
        f"{method.upper()} {path.replace('{user_id}/{type}/{key}', '{fact}')}"
        for path, item in document["paths"].items()
        for method in item.keys() - {"parameters"}
    }
    assert described == routes - {"GET /", "GET /metrics"}


def test_the_protos_comments_describe_rpcs_and_fields(document):
    assert "token budget" in document["paths"][f"{MEMORY}AssembleContext"]["post"]["description"]
    role = document["components"]["schemas"]["MessageInput"]["properties"]["role"]
    assert "`assistant`" in role["description"]


def test_real_requests_and_replies_fit_their_schemas(gateway, document, user):
    def check(value, content):
        schema = content["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": document["components"]}).validate(value)

    said = [{"role": "user", "content": "I live in Leeds.", "metadata": {"n": 1}}]
    asked = {"user_id": user, "messages": [{"role": "user", "content": "Where do I live?"}]}
    fact = {"type": "preference", "key": "tea", "value": "green"}
    for status, method, path, body in [
        (200, "post", f"{MEMORY}AppendMessages", asked | {"thread_id": "a", "messages": said}),
        (200, "post", f"{MEMORY}AssembleContext", asked | {"explain": True}),
        (200, "post", f"{MEMORY}PutFact", {"user_id": user, **fact}),
        (200, "post", f"{MEMORY}ListThreads", {"user_id": user}),
        (400, "post", f"{MEMORY}Search", {}),
        (200, "post", "/v1/chat/completions", asked | {"thread_id": "b", "explain": True}),
        (200, "post", "/v1/responses", {"user": user, "input": "Hello"}),
        (404, "post", "/v1/responses", {"user": user, "input": "Hello", "model": "nobody"}),
        (200, "get", "/v1/models", None),
        (200, "get", "/memories/{user_id}", None),
        (200, "delete", "/memories/{user_id}/{type}/{key}", None),
        (200, "get", "/readyz", None),
    ]:
        operation = document["paths"][path][method]
        reply = gateway.http.request(method, path.format(user_id=user, **fact), json=body)
        assert reply.status_code == status, reply.text
        check(reply.json(), operation["responses"]["200" if status == 200 else "default"])
        if body is not None:
            check(body, operation["requestBody"])
