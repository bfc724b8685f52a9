"""Tokens in the shapes that identity providers give them, and an MCP client's way to one."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import AsyncMock, Mock
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from backstory.errors import InvalidArgument, Unauthenticated
from backstory_gateway.access.credentials import Credentials, CredentialSettings
from tests.harness import Service

METADATA = "/.well-known/oauth-protected-resource/mcp"
KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
}
# For each provider: the settings that docs/security.md gives, and the claims of a token.
PROVIDERS = {
    "auth0": (
        {
            "jwt_issuer": "https://shop.eu.auth0.example/",
            "jwt_audience": "https://memory.example",
            "jwt_tenant_claim": "org_id",
            "jwt_collections_claim": "https://shop.example/rights.collections",
        },
        {
            "sub": "google-oauth2|1093",
            "aud": ["https://memory.example", "https://shop.eu.auth0.example/userinfo"],
            "azp": "Zk3c",
            "org_id": "acme",
            "https://shop.example/rights": {"collections": ["help"]},
        },
    ),
    "clerk": (
        {
            "jwt_issuer": "https://clerk.shop.example",
            "jwt_authorized_parties": "https://shop.example,https://admin.shop.example",
            "jwt_tenant_claim": "o.id",
        },
        {
            "sub": "user_2xq",
            "azp": "https://admin.shop.example",
            "sts": "active",
            "o": {"id": "acme", "rol": "admin", "slg": "acme-inc"},
            "backstory_collections": ["help"],
        },
    ),
    "keycloak": (
        {
            "jwt_issuer": "https://id.shop.example/realms/shop",
            "jwt_authorized_parties": "shop",
            "jwt_tenant_claim": "organization",
            "jwt_collections_claim": "resource_access.shop.roles",
        },
        {
            "sub": "5b1e7c1a-0d0c-4f6e-9a55-1f1f6c0f7a10",
            "aud": "account",
            "azp": "shop",
            "organization": ["acme"],
            "resource_access": {"shop": {"roles": ["help"]}, "account": {"roles": ["view"]}},
        },
    ),
    "supabase": (
        {
            "jwt_issuer": "https://abc.supabase.example/auth/v1",
            "jwt_audience": "authenticated",
            "jwt_tenant_claim": "app_metadata.tenant",
            "jwt_collections_claim": "app_metadata.collections",
        },
        {
            "sub": "0f6d2a3e-77aa-4c1b-8d9e-3c2b1a0f9e8d",
            "aud": "authenticated",
            "app_metadata": {"provider": "email", "tenant": "acme", "collections": ["help"]},
            "user_metadata": {"tenant": "globex"},
        },
    ),
}


def signed(claims, algorithm="RS256"):
    present = {name: value for name, value in claims.items() if value is not None}
    lifetime = {"iat": int(time.time()), "exp": int(time.time()) + 600}
    return jwt.encode(present | lifetime, KEYS[algorithm], algorithm, {"kid": algorithm})


def published_keys():
    keys = [
        jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), as_dict=True)
        | {"kid": name, "alg": name, "use": "sig"}
        for name, key in KEYS.items()
    ]
    # Keycloak also publishes a key for encryption.
    return [keys[0] | {"kid": "other", "alg": "RSA-OAEP", "use": "enc"}, *keys]


class Issuer(BaseHTTPRequestHandler):
    """It registers any client, and takes the code that it is given as the user's name."""

    def do_GET(self):
        url = self.server.url
        described = {"issuer": url, "response_types_supported": ["code"]}
        described |= {"code_challenge_methods_supported": ["S256"]}
        for step in ("authorization", "token", "registration"):
            described[f"{step}_endpoint"] = f"{url}/{step}"
        self.reply({"keys": published_keys()} if self.path == "/keys" else described)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/registration":
            return self.reply(json.loads(body) | {"client_id": "connector"})
        asked = dict(parse_qsl(body))
        token = signed({"iss": self.server.url, "sub": asked["code"], "aud": asked["resource"]})
        return self.reply({"access_token": token, "token_type": "Bearer"})

    def reply(self, body):
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def issuer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.url
        server.shutdown()


async def sign_in(issuer, provider, **changes):
    settings, claims = PROVIDERS[provider]
    credentials = Credentials(CredentialSettings(jwt_jwks_url=f"{issuer}/keys", **settings), Mock())
    algorithm = "ES256" if provider == "supabase" else "RS256"
    token = signed({"iss": settings["jwt_issuer"]} | claims | changes, algorithm)
    return await credentials.authenticate({"authorization": f"Bearer {token}"})


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_providers_token_gives_its_user_tenant_and_collections(issuer, provider):
    call = await sign_in(issuer, provider)
    assert (call.tenant, call.collections) == ("acme", {"help"})
    assert call.bound_user == PROVIDERS[provider][1]["sub"]


async def test_a_tenant_may_be_a_number_or_come_with_its_attributes(issuer):
    mapped = await sign_in(issuer, "keycloak", organization={"acme": {"id": "42c3"}})
    numbered = await sign_in(issuer, "supabase", app_metadata={"tenant": 42})
    assert (mapped.tenant, numbered.tenant, numbered.collections) == ("acme", "42", set())


@pytest.mark.parametrize(
    ("provider", "flaw", "named"),
    [
        ("auth0", {"iss": "https://shop.eu.auth0.example"}, "BACKSTORY_JWT_ISSUER"),
        ("auth0", {"aud": ["https://other.example"]}, "BACKSTORY_JWT_AUDIENCE"),
        ("auth0", {"aud": None}, '"aud" is missing'),
        ("clerk", {"azp": "https://shop.example.other"}, "BACKSTORY_JWT_AUTHORIZED_PARTIES"),
        ("clerk", {"azp": None}, '"azp" is missing'),
        ("clerk", {"o": None}, "o.id"),
        ("clerk", {"o": "acme"}, "o.id"),
        ("clerk", {"sts": "pending"}, "not finished signing in"),
        ("keycloak", {"azp": "another-app"}, "BACKSTORY_JWT_AUTHORIZED_PARTIES"),
        ("keycloak", {"organization": ["acme", "globex"]}, "one id"),
        ("keycloak", {"organization": {"acme": {}, "globex": {}}}, "one id"),
        ("keycloak", {"organization": {"id": "acme"}}, "one id"),
        ("supabase", {"aud": "anon"}, "BACKSTORY_JWT_AUDIENCE"),
        ("supabase", {"app_metadata": {"tenant": True}}, "one id"),
        ("supabase", {"app_metadata": {"tenant": "acme", "collections": "help"}}, "a list"),
    ],
)
async def test_a_token_for_something_else_is_refused_with_the_cause(issuer, provider, flaw, named):
    with pytest.raises(Unauthenticated, match=named):
        await sign_in(issuer, provider, **flaw)


@pytest.mark.parametrize("name", ["TENANT", "COLLECTIONS"])
def test_a_claim_that_users_can_edit_stops_the_start(monkeypatch, name):
    monkeypatch.setenv(f"BACKSTORY_JWT_{name}_CLAIM", "user_metadata.team")
    with pytest.raises(InvalidArgument, match=f"JWT_{name}_CLAIM: .*users can edit"):
        CredentialSettings.load()


def gateway_for(peers, issuer, **settings):
    return Service("gateway", **peers, jwt_issuer=issuer, jwt_jwks_url=f"{issuer}/keys", **settings)


async def test_an_mcp_client_finds_the_issuer_and_signs_its_user_in(peers, issuer, memory, user):
    visited = {}

    async def open_browser(url):
        visited.update(parse_qsl(urlsplit(url).query))

    async def come_back():
        return AuthorizationCodeResult(code=user, state=visited["state"])

    service = gateway_for(peers, issuer, mcp_scopes="openid,organization")
    url = service.settings["jwt_audience"] = f"{service.http_url}/mcp"
    storage = AsyncMock(**{"get_tokens.return_value": None, "get_client_info.return_value": None})
    about = OAuthClientMetadata(redirect_uris=[f"{issuer}/back"], token_endpoint_auth_method="none")
    oauth = OAuthClientProvider(url, about, storage, open_browser, come_back)
    with service:
        async with (
            httpx2.AsyncClient(auth=oauth, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            await client.call_tool("add_note", {"text": "Call her Captain"})
        # The audience is the public URL, whatever a proxy makes of the request.
        proxied = service.http.get(METADATA, headers={"host": "gateway:8080"})
        assert proxied.json()["resource"] == url

    assert (visited["resource"], visited["scope"]) == (url, "openid organization")
    assert memory.call("GetNotes", user_id=user)["notes"]["content"] == "Call her Captain"


def test_with_another_audience_the_resource_is_the_url_that_was_asked(peers, issuer):
    proxied = {"host": "memory.example", "x-forwarded-proto": "https"}
    with gateway_for(peers, issuer, jwt_audience="authenticated") as service:
        challenge = service.http.post("/mcp", headers=proxied).headers["www-authenticate"]
        assert challenge == f'Bearer resource_metadata="https://memory.example{METADATA}"'
        for path in (METADATA, METADATA.removesuffix("/mcp")):
            metadata = service.http.get(path, headers=proxied).json()
            assert metadata["resource"] == "https://memory.example/mcp"
            assert metadata["authorization_servers"] == [issuer]


def test_without_an_issuer_nothing_is_published(gateway):
    assert gateway.http.get(METADATA).status_code == 404
