"""Tells an MCP client where its user can sign in, by the resource metadata of RFC 9728."""

from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backstory_gateway.access.credentials import CredentialSettings
from backstory_gateway.web.endpoint import json_response

_WELL_KNOWN = "/.well-known/oauth-protected-resource"
_SCHEMES = ("https://", "http://")


class McpIssuer:
    def __init__(self, settings: CredentialSettings) -> None:
        self._settings = settings
        # An app that signs its own tokens may give its issuer any name, which leads nowhere.
        self._is_published = settings.jwt_issuer.startswith(_SCHEMES)

    def routes(self) -> list[Route]:
        """Clients try the first, and older ones only the second."""
        paths = (f"{_WELL_KNOWN}/mcp", _WELL_KNOWN) if self._is_published else ()
        return [Route(path, self._metadata) for path in paths]

    def challenge(self, request: Request) -> str:
        """The `WWW-Authenticate` header of a 401."""
        if not self._is_published:
            return "Bearer"
        url = quote(f"{self._base_url(request)}{_WELL_KNOWN}/mcp", safe=":/[]%")
        return f'Bearer resource_metadata="{url}"'

    async def _metadata(self, request: Request) -> Response:
        metadata = {
            "resource": f"{self._base_url(request)}/mcp",
            "resource_name": "Backstory",
            "authorization_servers": [self._settings.jwt_issuer],
            "bearer_methods_supported": ["header"],
        }
        if scopes := self._settings.mcp_scopes:
            metadata["scopes_supported"] = scopes
        # It may repeat the caller's own headers, so no cache may give it to another.
        return json_response(metadata, headers={"cache-control": "no-store"})

    def _base_url(self, request: Request) -> str:
        """Where the client reaches us. It asks the issuer for a token with that audience."""
        for audience in self._settings.jwt_audience:
            if audience.startswith(_SCHEMES) and audience.endswith("/mcp"):
                return audience.removesuffix("/mcp")
        is_behind_tls = request.headers.get("x-forwarded-proto", "").startswith("https")
        return f"{'https' if is_behind_tls else request.url.scheme}://{request.url.netloc}"
