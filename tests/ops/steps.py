"""What the operations tests do to a running server."""

import re
import subprocess

import pytest

from tests.harness import BACKSTORY, ROOT, Stack, environment
from tests.harness.servers import Server

CODE_WORD = "My locker code word is heron"


def remember(server: Server, user: str, text: str = CODE_WORD, **options: object) -> None:
    messages = [{"role": "user", "content": text}]
    server.call("AppendMessages", user_id=user, thread_id="first", messages=messages, **options)


def recalled(server: Server, user: str, **options: object) -> list[str]:
    found = server.call("Search", user_id=user, query="locker code word", **options)
    return [hit["text"] for hit in found["hits"]]


def answer(server: Server, user: str, **options: object) -> str:
    question = "What's the capital of France?"
    events = server.call("Chat", user_id=user, thread_id="chat", text=question, **options)
    assert "finish" in events[-1]
    return "".join(event.get("text", "") for event in events)


def refusal(*flags: object, **settings: object) -> str:
    """The message with which `backstory up` ends."""
    with pytest.raises(AssertionError, match="exited with 1:") as ended, Stack(*flags, **settings):
        pass
    output = str(ended.value)
    assert "Traceback" not in output
    return output[output.index("\nbackstory up: ") :]


def command(*words: object, status: int = 0, **settings: object) -> str:
    """What `backstory` prints."""
    ended = subprocess.run(
        [BACKSTORY, *map(str, words)], env=environment(**settings), capture_output=True, text=True
    )
    assert ended.returncode == status and "Traceback" not in ended.stderr, ended.stderr
    return ended.stdout + ended.stderr


def documented(page: str, containing: str) -> str:
    """The one shell block of a page of the manual that holds this text."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (block,) = [block for block in blocks if containing in block]
    return block
