"""Finds an earlier failure with the same error, and the steps that followed it."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from backstory.coding.server import Call
from backstory.coding.transcripts import Json

_FAILURE = (
    r"(?i)error\b|exception\b|\b(?:err!|fatal|fail(?:ed|ure)?\b|panic|denied|refused|cannot|can't"
    r"|could not|couldn't|unable to|not found|no such|timed out)"
)
# These words say that something failed, and not what.
_ANY_FAILURE = (
    "a above an and at code command details due elifecycle err error errors exit exited fail "
    "failed failure failures fatal file files for in log make more non npm of passed previous "
    "process s see status test tests the to with zero"
)
# Claude Code and each of Codex's shells state the exit status in their own way.
_STATUS = r'(?i)(?:exit code:?|exited with code|"exit_code":) ?(\d+)'
_ERROR_LINES = 4
_LINE_CHARACTERS = 300
_CANDIDATES = 4
_STEPS = 8
_FIXED_WITHIN = timedelta(minutes=30)


def error_lines(output: str, *, has_failed: bool) -> list[str]:
    """The lines that say what went wrong, if the output shows a failure and its cause."""
    if not has_failed and _status(output) == 0:
        return []
    lines = [line.strip()[:_LINE_CHARACTERS] for line in output.splitlines()]
    # Make names its target after any failure, and the same error can come from another.
    lines = [line for line in lines if not re.match(r"make(\[\d+\])?: \*\*\* \[", line)]
    named = [line for line in lines if re.search(_FAILURE, line) and len(_words(line)) > 1]
    if has_failed and not named:
        named = [line for line in lines[-_ERROR_LINES:] if len(_words(line)) > 2]
    return list(dict.fromkeys(named))[:_ERROR_LINES]


def error_words(lines: Sequence[str]) -> list[str]:
    """What is the same each time that the error is met."""
    return sorted(_words("\n".join(lines)))


def earlier_fix(call: Call, lines: list[str], narrowed: Json, *, has_failed: bool) -> list[Json]:
    """The hit for the earlier failure, and then those for the steps after it; or none."""
    query, words = "\n".join(lines), set(error_words(lines))
    request = {"query": query, "filter": narrowed | {"roles": ["tool"]}, "limit": _CANDIDATES}
    hits = call("Search", request).get("hits", [])
    threads_read = set()
    for hit in sorted(hits, key=_time, reverse=True):
        # A hit is one passage of a result, so only one that is close is worth fetching whole.
        if hit["thread_id"] in threads_read or 2 * len(words & _words(hit["text"])) < len(words):
            continue
        whole = call("FetchContent", {"key": hit["message_id"], "hide_forgotten": True})
        status = _status(whole.get("content", ""))
        # Codex doesn't say whether a command failed, and a listing of a log names errors too.
        is_failure = has_failed if status is None else status != 0
        if is_failure and words <= _words(whole.get("content", "")):
            threads_read.add(hit["thread_id"])
            if steps := _steps_after(call, hit, query):
                return [hit, *steps]
    return []


def _steps_after(call: Call, failure: Json, query: str) -> list[Json]:
    """Up to the words after the failed command has passed, or else to the end of the turn."""
    narrowed = {
        "agents": [failure["agent"]],
        "thread_ids": [failure["thread_id"]],
        "since": failure["created_at"],
        "until": (_time(failure) + _FIXED_WITHIN).isoformat(),
    }
    hits = call("Search", {"query": query, "filter": narrowed, "limit": 200}).get("hits", [])
    steps: list[Json] = []
    has_passed = False
    for hit in sorted(hits, key=_time):
        if hit["message_id"] == failure["message_id"]:
            continue
        # A user who speaks before anything was tried may be giving the fix.
        if hit["role"] == "user" and any(step["role"] != "assistant" for step in steps):
            break
        if has_passed:
            return (steps + [hit] * (hit["role"] == "assistant"))[-_STEPS:]
        steps.append(hit)
        if hit["role"] == "tool" and _command(hit) == _command(failure):
            has_passed = not _status(hit["text"]) and not _words(query) <= _words(hit["text"])
    return steps[-_STEPS:] if has_passed else steps[:_STEPS]


def _command(hit: Json) -> str:
    """A call without its later arguments, such as a description that is worded anew each time."""
    return re.split(r'", ?"\w+":', hit.get("call", ""))[0]


def _status(output: str) -> int | None:
    found = re.search(_STATUS, output[:300] + output[-300:])
    return int(found[1][:9]) if found else None


def _words(text: str) -> set[str]:
    """Without numbers and the places of files. A quoted path keeps its last name."""
    words = set()
    for token in text.replace("\\n", " ").lower().split():
        if "/" in token or "::" in token:
            is_name = token[0] in "'\"`" and token[1] != "/" and "::" not in token
            token = token.rpartition("/")[2] if is_name else ""
        elif re.search(r"\.\w{1,4}[:(]\d", token[:_LINE_CHARACTERS]):
            continue
        words.update(re.findall(r"\b[^\W\d_]\w*", token))
    # Ids and hashes differ from run to run.
    return {w for w in words if not re.fullmatch(r"[\da-f]{7,}|v\d+", w)} - set(
        _ANY_FAILURE.split()
    )


def _time(hit: Json) -> datetime:
    return datetime.fromisoformat(hit["created_at"])
