"""API keys, JWTs and TLS, on every door."""

import datetime
import ipaddress
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from backstory.errors import InvalidArgument, PermissionDenied, Unauthenticated, Unavailable
from backstory_gateway.access import tokens
from backstory_gateway.access.api_keys import ApiKeys
from backstory_gateway.access.credentials import Credentials, CredentialSettings
from backstory_gateway.access.limits import Limits
from backstory_gateway.access.scopes import RULES
from backstory_gateway.gateway import Gateway
from backstory_gateway.memory_api import MEMORY_SERVICE
from backstory_gateway.settings import GatewaySettings
from tests.gateway.talk import chat, contents, said
from tests.harness import Service, calls, eventually

SECRET = "a shared secret that is long enough for HS256"
ACME, GLOBEX = "acme-key-0123456", "globex:key-01234"
OLD, NEW = "old-key-01234567", "new-key-01234567"
JWT_SETTINGS = {"jwt_issuer": "https://id.example", "jwt_audience": "backstory"}
PUBLIC_RPCS = [
    method
    for method in calls.METHODS.values()
    if method.containing_service.name in ("MemoryService", "ChatService")
]
OPEN_ROUTES = re.compile(r"/(health|livez|readyz|metrics|openapi\.json|console/.*)?")
MCP_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read_notes"}}


def token(user, key=SECRET, algorithm="HS256", headers=None, **claims):
    usual = {"iss": "https://id.example", "aud": "backstory", "exp": time.time() + 3600}
    claims = usual | {"sub": user, "org": "acme"} | claims
    present = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(present, key, algorithm, headers)


def bearer(credential):
    return {"authorization": f"Bearer {credential}"}


def write_certificate(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(loopback, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, pkcs8, serialization.NoEncryption()))
    return {"tls_cert": folder / "cert.pem", "tls_key": folder / "key.pem"}


@pytest.fixture(scope="module")
def guarded(peers, tmp_path_factory):
    """A gateway with every kind of credential, and TLS on both of its ports."""
    folder = tmp_path_factory.mktemp("secrets")
    (folder / "keys").write_text(f"# Rotated monthly.\ninitech:{OLD}\n")
    with Service(
        "gateway",
        **peers,
        **JWT_SETTINGS,
        **write_certificate(folder),
        api_keys=f"acme:{ACME}, globex:{GLOBEX}",
        api_keys_file=folder / "keys",
        jwt_secret=SECRET,
        jwt_tenant_claim="org",
    ) as service:
        yield service


@pytest.fixture
async def closed_routes(peers):
    """Every method and path that the gateway serves, less the few that are open to all."""
    routes = Gateway(GatewaySettings(**peers), CredentialSettings(), Limits()).routes
    return [
        (method, route.path)
        for route in routes
        if not OPEN_ROUTES.fullmatch(route.path)
        for method in route.methods - {"HEAD"}
    ]


@pytest.mark.parametrize("headers", [{}, bearer("guess"), {"authorization": f"Basic {ACME}"}])
def test_every_rpc_and_route_needs_a_credential(guarded, closed_routes, headers):
    assert len(closed_routes) > len(PUBLIC_RPCS)
    for method, path in closed_routes:
        response = guarded.http.request(method, re.sub("{.*}", "x", path), headers=headers)
        assert response.status_code == 401, path
        assert response.headers["www-authenticate"].split()[0] == "Bearer"
    for rpc in PUBLIC_RPCS:
        with pytest.raises(Unauthenticated):
            calls.call_grpc(guarded.channel, rpc, [{}], list(headers.items()))


def test_no_rpc_or_route_lets_a_token_name_another_user(guarded, closed_routes, user):
    headers = bearer(token(user))
    bodies = {"/v1/chat/completions": {"user": "other", "messages": said("Hi")}, "/mcp": MCP_CALL}
    bodies["/v1/responses"] = {"user": "other", "input": "Hi"}
    about_no_user = ("/v1/models", "/backstory.v1.ChatService/ListAgents")
    for rpc in PUBLIC_RPCS:
        fields = {"user_id": "other"} if "user_id" in rpc.input_type.fields_by_name else {}
        bodies[calls.route(rpc)] = fields
        if not calls.route(rpc).startswith(about_no_user):
            with pytest.raises(PermissionDenied):
                calls.call_grpc(guarded.channel, rpc, [fields], list(headers.items()))

    for method, path in closed_routes:
        if not path.startswith(about_no_user):
            url = re.sub("{.*}", "other" if method == "GET" else "other/fact/key", path)
            named = {"x-backstory-user": "other"} if path == "/mcp" else {}
            response = guarded.http.request(
                method, url, json=bodies.get(path), headers=headers | named
            )
            assert response.status_code == 403, path


def test_a_token_cannot_reach_the_whole_tenant_or_erase_by_omission(guarded, user):
    everyone = {"user_id": user, "all_users": True, "max_age_days": 1, "dry_run": True}
    with pytest.raises(PermissionDenied):
        guarded.call("ApplyRetention", api_key=token(user), **everyone)
    for method in ("ListUsers", "ListFailedJobs", "RetryFailedJobs", "EraseUser", "DeleteThread"):
        with pytest.raises(PermissionDenied):
            guarded.call(method, api_key=token(user))
    assert guarded.call("ListFailedJobs", api_key=token(user), user_id=user)["jobs"] == []


def test_every_memory_rpc_declares_what_it_asks_of_a_credential():
    assert set(RULES) == set(MEMORY_SERVICE.methods_by_name)


def test_an_import_cannot_change_user_in_mid_stream(guarded, user):
    with pytest.raises(PermissionDenied):
        guarded.call("ImportUser", [{"user_id": user}, {"user_id": "other"}], api_key=token(user))


def test_a_token_supplies_its_user_and_its_tenant(guarded, model, user):
    chat(guarded, "", "Hi", api_key=token(user))
    assert contents(guarded, user, api_key=ACME) == ["Hi", "Noted."]
    assert model.tenants[user] == "acme"

    guarded.call("EditNotes", api_key=token(user), edit="NOTES_EDIT_APPEND", content="Mine")
    accept = {"accept": "application/json, text/event-stream"}
    for credential, sees in [(token(user), True), (token(user, org="globex"), False)]:
        reply = guarded.http.post("/mcp", json=MCP_CALL, headers=bearer(credential) | accept)
        assert ("Mine" in reply.json()["result"]["content"][0]["text"]) == sees


def test_tenants_do_not_see_each_other(guarded, gateway, user):
    chat(guarded, user, "Hi", api_key=ACME)
    assert not contents(guarded, user, api_key=GLOBEX)
    assert not contents(gateway, user)
    claiming = bearer(GLOBEX) | {"backstory-tenant-bin": b"acme"}
    rpc, fields = calls.METHODS["ListThreads"], {"user_id": user}
    assert not calls.call_grpc(guarded.channel, rpc, [fields], list(claiming.items()))["threads"]


@pytest.mark.parametrize(
    "flaw",
    [
        {"exp": 1},
        {"exp": None},
        {"iss": "https://other.example"},
        {"aud": "other"},
        {"sub": None},
        {"sub": ""},
        {"org": None},
        {"org": ["acme", "globex"]},
        {"key": SECRET[::-1]},
        {"key": None, "algorithm": "none"},
    ],
)
def test_a_flawed_token_is_refused_and_not_logged(guarded, flaw):
    flawed = token("ada", **flaw)
    with pytest.raises(Unauthenticated):
        guarded.call("ListAgents", api_key=flawed)
    assert not any(secret in guarded.logs() for secret in (flawed, SECRET, ACME))


@pytest.mark.parametrize(
    "mistake",
    [
        b"half-written-secret",
        b"initech:secret",
        b"initech:half-written-secret name=ci",
        b"initech:half-written-secret scope=raed",
        b"init\xe9ch:half-written-secret",
    ],
)
def test_a_removed_key_is_dead_whatever_else_the_file_says(guarded, mistake):
    file = guarded.settings["api_keys_file"]

    def works(key):
        return guarded.http.get("/v1/models", headers=bearer(key)).status_code == 200

    def replace(content):
        file.with_suffix(".new").write_bytes(content)
        file.with_suffix(".new").replace(file)

    replace(f"initech:{OLD}\n".encode())
    eventually(lambda: works(OLD))
    assert "faults" not in guarded.http.get("/health").json()

    replace(f"\ufeffinitech:{NEW}\r\n".encode() + mistake)
    eventually(lambda: works(NEW))
    assert works(ACME) and not works(OLD) and not works("half-written-secret")
    health = guarded.http.get("/health")
    assert health.status_code == 200
    assert health.json()["faults"][0].startswith("BACKSTORY_API_KEYS_FILE, line 2: ")
    assert guarded.metric("backstory_gateway_api_key_faults") == 1
    assert "half-written-secret" not in guarded.logs() + health.text


def test_the_keys_of_a_file_that_is_gone_are_dead(guarded):
    file = guarded.settings["api_keys_file"]
    file.write_text(f"initech:{OLD}")
    eventually(lambda: guarded.call("ListAgents", api_key=OLD))
    file.unlink()
    eventually(lambda: "can't be read" in guarded.http.get("/health").text)
    with pytest.raises(Unauthenticated):
        guarded.call("ListAgents", api_key=OLD)


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ("no-tenant", "tenant:key"),
        ("a:", "tenant:key"),
        ("default:a", "too short"),
        (f"a:{ACME},b:{ACME}", "list it once"),
        (f"a:{ACME},a:{ACME} scope=read", "list it once"),
        (f"a:{ACME} scpoe=read", "only name=, scope= and expires="),
        (f"a:{ACME} scope=read expires=1/2/27", "2027-06-30"),
    ],
)
def test_bad_api_keys_stop_the_start(keys, remedy):
    with pytest.raises(InvalidArgument, match=f"BACKSTORY_API_KEYS, entry .*{remedy}"):
        ApiKeys(keys, None)


def test_a_jwt_secret_alone_stops_the_start():
    with pytest.raises(ValueError, match="BACKSTORY_JWT_AUDIENCE"):
        CredentialSettings(jwt_secret=SECRET)


async def test_published_keys_are_followed_through_a_rotation(monkeypatch):
    monkeypatch.setattr(tokens, "_KEYS_MIN_AGE_SECONDS", -1)
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("old", "new")}
    published = []

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if published else 503)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": published}).encode())

    def publish(name):
        jwk = jwt.algorithms.ECAlgorithm.to_jwk(keys[name].public_key(), as_dict=True)
        published[:] = [jwk | {"kid": name}]

    async def sign_in(name, key=None, algorithm="ES256"):
        signed = token("ada", key or keys[name], algorithm, {"kid": name})
        call = await credentials.authenticate(bearer(signed))
        return call.tenant, call.bound_user

    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{provider.server_port}/keys"
        credentials = Credentials(CredentialSettings(jwt_jwks_url=url, **JWT_SETTINGS), Mock())
        with pytest.raises(Unavailable):
            await sign_in("old")
        publish("old")
        assert await sign_in("old") == ("default", "ada")
        publish("new")
        assert await sign_in("new") == ("default", "ada")
        for refused in [("old",), ("new", keys["old"]), ("new", SECRET, "HS256")]:
            with pytest.raises(Unauthenticated):
                await sign_in(*refused)
        provider.shutdown()


async def test_listening_beyond_loopback_takes_a_credential_or_the_flag(peers):
    def configured(credentials, **flags):
        return Gateway(GatewaySettings(host="0.0.0.0", **peers, **flags), credentials, Limits())

    with pytest.raises(InvalidArgument, match="BACKSTORY_ALLOW_ANONYMOUS"):
        configured(CredentialSettings())
    assert configured(CredentialSettings(), allow_anonymous=True).routes
    assert configured(CredentialSettings(api_keys=f"a:{ACME}")).routes


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
        {"host": "127.0.0.1.rebound.example"},
    ],
)
def test_without_credentials_no_route_serves_a_foreign_page(gateway, closed_routes, headers):
    for method, path in closed_routes:
        response = gateway.http.request(method, re.sub("{.*}", "x", path), headers=headers)
        assert response.status_code == 403, path


def test_the_servers_own_page_and_allowed_origins_are_served(gateway):
    for headers in ({"origin": gateway.http_url}, {"host": "localhost:80"}, {"host": "[::1]:80"}):
        assert gateway.http.get("/v1/models", headers=headers).status_code == 200
    response = gateway.http.get("/v1/models", headers={"origin": "https://app.example"})
    assert response.status_code == 200
    assert response.headers["access-control-allow-origin"] == "https://app.example"
