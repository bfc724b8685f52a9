"""Pages of a list. A token holds the position at which the next page begins."""

import base64
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from backstory.errors import InvalidArgument
from backstory_memory.arguments import check_count

Item = TypeVar("Item")
Position = TypeVar("Position")

_DEFAULT_PAGE, _MAX_PAGE = 100, 1000


def page_size_of(requested: int) -> int:
    return min(check_count("page_size", requested) or _DEFAULT_PAGE, _MAX_PAGE)


def page_token(position: object) -> str:
    return base64.urlsafe_b64encode(json.dumps(position).encode()).decode()


def page_position(token: str, start: Position) -> Position:
    """Where a page begins: `start`, or the value of the same shape that `token` holds."""
    if not token:
        return start
    try:
        position: Position = json.loads(base64.urlsafe_b64decode(token))
        if _same_shape(position, start):
            return position
    except (ValueError, RecursionError):
        pass
    raise bad_page_token()


def bad_page_token() -> InvalidArgument:
    return InvalidArgument(
        "BAD_PAGE_TOKEN", "page_token is not one that this call gave; start again without it"
    )


def _same_shape(value: Any, model: Any) -> bool:
    if type(value) is not type(model):
        return False
    if isinstance(value, list):
        return len(value) == len(model) and all(map(_same_shape, value, model))
    if isinstance(value, str):
        return b"\0" not in value.encode()
    return not isinstance(value, int) or 0 <= value < 2**31


def cut_page(
    items: Sequence[Item], size: int, position: Callable[[Item], object]
) -> tuple[Sequence[Item], str]:
    """Given one item more than `size` where there is one: the page, and the next page's token."""
    return items[:size], page_token(position(items[size - 1])) if len(items) > size else ""
