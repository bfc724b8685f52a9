"""Every RPC, route and tool, with a key of each scope."""

import re
import subprocess

import pytest

from backstory.errors import BackstoryError, PermissionDenied, Unauthenticated
from backstory.tools import ALL_TOOLS
from backstory_gateway.access.credentials import CredentialSettings
from backstory_gateway.access.limits import Limits
from backstory_gateway.gateway import Gateway
from backstory_gateway.settings import GatewaySettings
from tests.gateway.talk import said
from tests.gateway.test_credentials import OPEN_ROUTES, PUBLIC_RPCS, bearer
from tests.harness import BACKSTORY, Service, calls, environment, eventually

# Written out, and not taken from the gateway's table. Whatever is in neither set writes.
READS = {
    *("ListMessages", "Search", "AssembleContext", "ExplainAnswer", "ListThreads", "ListBranches"),
    *("FetchContent", "GetDocument", "ListDocuments", "ListCollections", "ListFacts", "GetNotes"),
    *("GetFactHistory", "GetProfile", "ListNotesVersions", "ListFailedJobs", "ListAgents"),
    *("GetUsage", "ListForgettings"),
}
ADMINISTERS = {"ExportUser", "EraseUser", "ApplyRetention", "ListUsers", "ListAuditEvents"}
KEYS = {scope: f"the-key-of-scope-{scope}" for scope in ("read", "write", "admin")}
KEYS["unscoped"] = "as release 0.2: wrote it"
TOO_NARROW = "SCOPE_TOO_NARROW"


def may(scope, rpc):
    return {"read": rpc in READS, "write": rpc not in ADMINISTERS}.get(scope, True)


@pytest.fixture(scope="module")
def keyed(peers, tmp_path_factory):
    file = tmp_path_factory.mktemp("keys") / "keys"
    file.touch()
    entries = [f"scoped:{KEYS[scope]} scope={scope}" for scope in ("read", "write", "admin")]
    entries.append(f"scoped:{KEYS['unscoped']}")
    with Service("gateway", **peers, api_keys=",".join(entries), api_keys_file=file) as service:
        yield service


def fields_for(rpc, user):
    return {"user_id": user} if "user_id" in rpc.input_type.fields_by_name else {}


@pytest.mark.parametrize("scope", KEYS)
def test_every_rpc_keeps_to_the_scope(keyed, scope, user):
    served = set()
    for rpc in PUBLIC_RPCS:
        metadata = list(bearer(KEYS[scope]).items())
        try:
            calls.call_grpc(keyed.channel, rpc, [fields_for(rpc, user)], metadata)
        except BackstoryError as error:
            assert not isinstance(error, Unauthenticated)
            if error.reason == TOO_NARROW:
                continue
        served.add(rpc.name)
    assert served == {rpc.name for rpc in PUBLIC_RPCS if may(scope, rpc.name)}


@pytest.mark.parametrize("scope", KEYS)
async def test_every_route_keeps_to_the_scope(keyed, peers, scope, user):
    # For each, the RPC that it amounts to, and a body.
    requests = {("POST", calls.route(r)): (r.name, fields_for(r, user)) for r in PUBLIC_RPCS} | {
        ("POST", "/v1/chat/completions"): ("Chat", {"user": user, "messages": said("Hi")}),
        ("POST", "/v1/responses"): ("Chat", {"user": user, "input": "Hi"}),
        ("GET", "/v1/models"): ("ListAgents", None),
        ("GET", "/v1/models/{model:path}"): ("ListAgents", None),
        ("GET", "/memories/{user_id:any}"): ("ListFacts", None),
        ("DELETE", "/memories/{fact:any}"): ("DeleteFact", None),
        ("POST", "/mcp"): ("ListAgents", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    }
    routes = Gateway(GatewaySettings(**peers), CredentialSettings(), Limits()).routes
    for route in routes:
        for method in () if OPEN_ROUTES.fullmatch(route.path) else route.methods - {"HEAD"}:
            rpc, body = requests[method, route.path]
            url = re.sub("{.*}", user if method == "GET" else f"{user}/fact/key", route.path)
            response = keyed.http.request(method, url, json=body, headers=bearer(KEYS[scope]))
            assert (response.status_code not in (401, 403)) == may(scope, rpc), route.path


@pytest.mark.parametrize("scope", KEYS)
def test_every_tool_keeps_to_the_scope(keyed, scope, user):
    values = {"action": "set", "text": "I live in Leeds", "key": "home"}
    headers = bearer(KEYS[scope]) | {"x-backstory-user": user}
    headers["accept"] = "application/json, text/event-stream"
    for name, tool in ALL_TOOLS.items():
        given = [
            one.name
            for one in tool.arguments
            if one.required or one.name in ("text", "value", "forget_id")
        ]
        params = {"name": name, "arguments": {one: values.get(one, "Leeds") for one in given}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        result = keyed.http.post("/mcp", json=message, headers=headers).json()["result"]
        is_refused = "needs a key with the scope write" in result["content"][0]["text"]
        assert is_refused == (scope == "read" and not tool.read_only), name


def test_only_an_administrator_finds_users_through_their_failed_jobs(keyed):
    with pytest.raises(PermissionDenied, match="scope admin"):
        keyed.call("ListFailedJobs", api_key=KEYS["write"])
    assert keyed.call("ListFailedJobs", api_key=KEYS["admin"])["jobs"] == []


def make_key(*arguments):
    command = [BACKSTORY, "key", *map(str, arguments)]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


def test_a_command_makes_a_key_that_works_at_once(keyed):
    file = keyed.settings["api_keys_file"]
    file.write_text("# No line break ends this.")
    flags = "--scope", "read", "--tenant", "made", "--expires", "2999-01-01", "--file", file
    key = make_key("support", *flags).stdout.strip()
    assert eventually(lambda: keyed.call("ListAgents", api_key=key))["tenant"] == "made"
    with pytest.raises(PermissionDenied, match="the key 'support' has read"):
        keyed.call("ListUsers", api_key=key)

    file.write_text(file.read_text().replace("2999-01-01", "2001-01-01"))
    eventually(lambda: "expired at 2001" in keyed.http.get("/v1/models", headers=bearer(key)).text)


@pytest.mark.parametrize(
    "flaw", [["a b"], ["ci", "--expires", "2001-01-01"], ["ci", "--tenant", "a:b"]]
)
def test_a_key_that_would_not_work_is_not_made(flaw):
    ended = make_key(*flaw, "--scope", "read")
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr.startswith("backstory key: ")
