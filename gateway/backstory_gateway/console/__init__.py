"""The web console: static files that call the gateway's JSON routes like any other client."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from backstory.errors import NotFound, to_json

_STATIC = Path(__file__).parent / "static"
# Stated here because the system's table can give modules a type that browsers refuse to run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses every assignment of a string as markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def routes() -> list[BaseRoute]:
    """The page at `/` and its files. They hold no data, so they need no credential."""
    files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}

    async def serve(request: Request) -> Response:
        path = files.get(request.path_params.get("name", "index.html"))
        if path is None:
            error = NotFound("ROUTE_NOT_FOUND", "the console has no such file; open / instead")
            return JSONResponse(to_json(error), error.http_status)
        return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix], headers=_HEADERS)

    return [Route("/", serve), Route("/console/{name}", serve)]
