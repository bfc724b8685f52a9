"""`/openapi.json`, which `make docs` generates. It holds no data, so it needs no credential."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route


async def _serve(request: Request) -> Response:
    return FileResponse(Path(__file__).with_name("openapi.json"), media_type="application/json")


OPENAPI_ROUTE = Route("/openapi.json", _serve)
