"""How the tests speak to a gateway."""

import json
from pathlib import Path

import openai

WAIT_SECONDS = 90
ROUTES = ("completions", "responses")
CHAT_ROUTE = "/backstory.v1.ChatService/Chat"


def write_presets(folder: Path, **presets: dict) -> Path:
    for name, keys in presets.items():
        preset = {"memory_policy": "thread_window", **keys}
        (folder / f"{name}.agent.json").write_text(json.dumps(preset))
        (folder / f"{name}.prompt.md").write_text(f"You are {name}.\n")
    return folder


def chat(server, user: str, text: str, thread_id: str = "t", **fields) -> dict:
    """A turn by gRPC, as the fields of `Start` plus `text` and `finish`."""
    events = server.call("Chat", user_id=user, thread_id=thread_id, text=text, **fields)
    answer = "".join(event.get("text", "") for event in events)
    return {**events[0]["start"], "text": answer, "finish": events[-1].get("finish")}


def stored(server, user: str, thread_id: str = "t", **fields) -> list[dict]:
    return server.call("ListMessages", user_id=user, thread_id=thread_id, **fields)["messages"]


def contents(server, user: str, thread_id: str = "t", **fields) -> list[str]:
    return [message["content"] for message in stored(server, user, thread_id, **fields)]


def openai_client(server, api_key: str = "unused") -> openai.OpenAI:
    return openai.OpenAI(
        base_url=f"{server.http_url}/v1", api_key=api_key, max_retries=0, timeout=2 * WAIT_SECONDS
    )


def said(*texts: str) -> list[dict]:
    """A history in which the user and the assistant take turns."""
    roles = ("user", "assistant")
    return [{"role": roles[index % 2], "content": text} for index, text in enumerate(texts)]


def ask(client, route: str, user: str, text: str, model="default", headers=None, **extra):
    """Opens a thread on one of `ROUTES`."""
    request = {"model": model, "user": user, "extra_body": extra, "extra_headers": headers}
    if route == "responses":
        return client.responses.create(input=text, **request)
    return client.chat.completions.create(messages=said(text), **request)
