"""Ids that a client sends as headers, where it can't put them in the body."""

from starlette.requests import Request

from backstory.errors import InvalidArgument


def header(request: Request, *names: str) -> str:
    """The first of these headers that has a value, read as UTF-8."""
    for name in names:
        if value := request.headers.get(name):
            try:
                return value.encode("latin-1").decode()
            except UnicodeDecodeError:
                raise InvalidArgument("BAD_HEADER", f"send the header {name} as UTF-8") from None
    return ""


def listed(request: Request, name: str) -> list[str]:
    """The names in a header, between its commas."""
    return list(filter(None, map(str.strip, header(request, name).split(","))))
