"""Reads an upstream's error: what it says, and whose problem it is."""

import json
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

from backstory.errors import (
    BackstoryError,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    ResourceExhausted,
    Unavailable,
)

# The status alone misleads. Gemini answers 400 to a bad key, and Anthropic to spent credit.
# OpenRouter answers 403 to a flagged message, and llama-server 500 to a picture that it can't take.
_BAD_KEY = re.compile(r"(valid|incorrect) API key|API key (not valid|expired)", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low")
_FLAGGED = re.compile(r"flagged|moderation|guardrail|content.(policy|filter)", re.IGNORECASE)
_UNFIT_INPUT = re.compile(
    r"(image|audio|video|file) input|(load|download) image|multimodal|schema|grammar", re.IGNORECASE
)
_NEEDS_A_FLAG = re.compile(r"requires --[a-z]")
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (context|model) length|prompt is too long"
    r"|input token count"
)
_LONGEST_CAUSE = 700


@dataclass(frozen=True)
class Refusals:
    """Turns one upstream's errors into ours."""

    label: str
    # How the names of its settings start.
    prefix: str
    key: str = field(repr=False)

    def read(self, status: int, body: Any, retry_after: str = "") -> BackstoryError:
        cause = self.cause(body)
        said = f"{self.label} answered {status} ({cause})"
        # Some give the kind of an error only as its code.
        signs = " ".join([cause, *(str(_error_in(body).get(key)) for key in ("code", "type"))])
        seconds = _seconds(retry_after)
        hint = {} if seconds is None else {"retry_after": seconds}
        if status == 402 or _NO_CREDIT.search(signs):
            return Unavailable("UPSTREAM_NO_CREDIT", f"{said}; its account needs credit", **hint)
        if (status == 403 and _FLAGGED.search(signs)) or (
            status in (404, 500) and _UNFIT_INPUT.search(cause)
        ):
            return InvalidArgument("UPSTREAM_REFUSED", f"{said}; change the request")
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(cause)):
            # Not `Unauthenticated`: the caller's own credential is fine.
            return FailedPrecondition(
                "UPSTREAM_REFUSED_KEY", f"{said}; check {self.prefix}UPSTREAM_API_KEY"
            )
        if status in (404, 405) or status < 400:
            return NotFound("MODEL_NOT_SERVED", f"{said}; check the URL and the model's name")
        if status == 429:
            return ResourceExhausted("UPSTREAM_OVERLOADED", f"{said}; retry later", **hint)
        if _NEEDS_A_FLAG.search(cause):
            return Unavailable("UPSTREAM_MISCONFIGURED", f"{said}; start it that way")
        if status >= 500 or status == 408:
            return Unavailable(
                "UPSTREAM_FAILED", f"{said}; retry later", upstream_status=status, **hint
            )
        if _OVERFLOW.search(signs):
            return InvalidArgument("CONTEXT_OVERFLOW", f"{said}; shorten the prompt")
        return InvalidArgument("UPSTREAM_REFUSED", f"{said}; change the request")

    def read_in_stream(self, chunk: Any) -> BackstoryError:
        """OpenRouter and vLLM may have sent a 200 already, and give the real status as a code."""
        code = _error_in(chunk).get("code")
        if isinstance(code, int) and 400 <= code < 600:
            return self.read(code, chunk)
        return self.broken(f"failed in mid-answer ({self.cause(chunk)})")

    def broken(self, cause: str) -> Unavailable:
        return Unavailable("UPSTREAM_FAILED", f"{self.label} {cause}; see its log, and retry")

    def cause(self, body: Any) -> str:
        try:
            words = _words(body)[: 2 * _LONGEST_CAUSE]
        except RecursionError:
            return "an error that is nested too deeply to read"
        if self.key:
            # Providers quote a key whole, or its end after some stars or dots.
            end = re.escape(self.key[-4:])
            words = re.sub(rf"{re.escape(self.key)}|[\w-]*[*.]{{3,}}\w*{end}", "[key]", words)
        return words[:_LONGEST_CAUSE]


def _error_in(body: Any) -> dict[str, Any]:
    """Gemini wraps an error in an array."""
    body = body[0] if isinstance(body, list) and body else body
    if not isinstance(body, dict):
        return {}
    return error if isinstance(error := body.get("error"), dict) else body


def _words(error: Any) -> str:
    match error:
        case str() if error.startswith(("{", "[")):
            with suppress(ValueError):
                return _words(json.loads(error))
        case list():
            return "; ".join(map(_words, error))
        case {"loc": list(place), "msg": problem}:
            # Mistral's and vLLM's validators also echo the input, which may be a user's text.
            return f"{'.'.join(map(str, place))}: {problem}"
        case {"message": message, "metadata": {"raw": raw}} if raw:
            # OpenRouter's own message says only that the provider failed.
            return f"{message}: {_words(raw)}"
        case dict():
            for key in ("error", "message", "detail"):
                if error.get(key):
                    return _words(error[key])
    return str(error)


def _seconds(retry_after: str) -> int | None:
    """The header holds seconds or a date."""
    with suppress(ValueError, OverflowError):
        return max(math.ceil(float(retry_after)), 0)
    with suppress(ValueError):
        return max(math.ceil(parsedate_to_datetime(retry_after).timestamp() - time.time()), 0)
    return None
