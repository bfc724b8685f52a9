"""One server that plays several providers, each under its own model's name.

Each refuses what its makers' documentation, or its users' reports, say that it refuses. A model
calls the first tool when the user says "look", and answers with the results once it has them.
"""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

SIGNATURE = {"google": {"thought_signature": "CiQB0e2Kb7+4155550134/Zk9xQw8r1mT3vYhLp0sDgA=="}}
FACT = {"type": "preference", "key": "knot", "value": "bowline"}


class Refusal(Exception):
    pass


def demand(condition, message):
    if not condition:
        raise Refusal(message)


def openai(body):
    demand("max_tokens" not in body, "Unsupported parameter: use 'max_completion_tokens' instead.")
    demand(body.get("temperature", 1) == 1, "Unsupported value: 'temperature' must be the default.")
    known = {"model", "messages", "stream", "stream_options", "max_completion_tokens", "tools"}
    known |= {"tool_choice", "response_format", "reasoning_effort", "temperature"}
    demand(body.keys() <= known, f"Unknown parameter: {body.keys() - known}")
    # Its reasoning is hidden, and counts against the limit.
    if body["max_completion_tokens"] < 1000:
        return [], "length"
    if "facts" in json.dumps(body.get("response_format")):
        return [{"content": json.dumps({"facts": [FACT]})}], "stop"
    return plain(body)


def claude(body):
    demand("temperature" not in body, "`temperature` is deprecated for this model.")
    return plain(body)


def deepseek(body):
    for message in body["messages"]:
        demand(
            "tool_calls" not in message or "reasoning_content" in message,
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )
    kind = body.get("response_format", {}).get("type")
    demand(kind != "json_schema", "This response_format type is unavailable now")
    demand(not kind or "JSON" in json.dumps(body["messages"]), "Prompt must contain 'json'")
    deltas, reason = plain(body)
    thoughts = ["They said: ", last_said(body)]
    return [*({"reasoning_content": text} for text in thoughts), *deltas], reason


def gemini(body):
    for message in body["messages"]:
        for call in message.get("tool_calls", [])[:1]:
            demand("extra_content" in call, "Function call is missing a thought_signature.")
    if not wants_a_call(body):
        return plain(body)
    first, second = (call_of(body, city, index=0) for city in ("Oslo", "Rome"))
    return [
        {"tool_calls": [first | {"extra_content": SIGNATURE}]},
        {"tool_calls": [second]},
    ], "stop"


def mistral(body):
    demand("stream_options" not in body, "stream_options: Extra inputs are not permitted")
    roles = [m["role"] for m in body["messages"]]
    roles = roles[roles[0] == "system" :]
    allowed = {"user assistant", "assistant user", "assistant tool", "tool tool", "tool assistant"}
    demand(
        roles[0] == "user" and {" ".join(pair) for pair in pairwise(roles)} <= allowed,
        "Conversation roles must alternate user/assistant/user/assistant/...",
    )
    calls = [call for message in body["messages"] for call in message.get("tool_calls", ())]
    results = [m["tool_call_id"] for m in body["messages"] if m["role"] == "tool"]
    demand(sorted(c["id"] for c in calls) == sorted(results), "Not the same number of responses")
    for message in body["messages"]:
        is_empty = not (message["content"] or "tool_calls" in message or message["role"] == "tool")
        demand(not is_empty, "A message must have content.")
        demand("reasoning_content" not in message, "Extra inputs are not permitted")
    for call in calls:
        demand(re.fullmatch(r"\w{9}", call["id"]), "Tool call id must have a length of 9.")
    return plain(body)


def ollama(body):
    """It takes no notice of `tool_choice`, and follows a schema."""
    if schema := body.get("response_format", {}).get("json_schema", {}).get("schema"):
        (name,) = schema["properties"]["name"]["enum"]
        return [{"content": json.dumps({"name": name, "arguments": {"city": "Oslo"}})}], "stop"
    return plain(body | {"tool_choice": "auto"})


def stubborn(body):
    return [{"content": "No."}], "stop"


def plain(body):
    if wants_a_call(body):
        call = call_of(body, "Oslo", index=0)
        rest = {"index": 0, "function": {"arguments": call["function"].pop("arguments")}}
        return [{"tool_calls": [call]}, {"tool_calls": [rest]}], "tool_calls"
    return [{"content": "Done."}], "stop"


def last_said(body):
    return body["messages"][-1]["content"]


def wants_a_call(body):
    is_asked = body["messages"][-1]["role"] == "user" and "look" in last_said(body)
    return "tools" in body and (is_asked or body.get("tool_choice") == "required")


def call_of(body, city, **fields):
    function = body["tools"][0]["function"]
    (key, *_) = function["parameters"]["required"]
    called = {"name": function["name"], "arguments": json.dumps({key: city})}
    return {"id": f"call{city}0", "type": "function", "function": called, **fields}


MODELS = {
    f.__name__: f for f in (openai, claude, deepseek, gemini, mistral, ollama, stubborn, plain)
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(401, json.dumps({"error": {"message": "x-api-key header is required"}}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.endswith("/chat/completions"):
            return self.reply(404, "")
        self.server.seen[body["model"]].append(body)
        try:
            demand("refuse this" not in last_said(body), "Refused as asked.")
            deltas, reason = MODELS[body["model"]](body)
        except Refusal as refusal:
            error = {"error": {"message": str(refusal)}}
            return self.reply(400, json.dumps([error] if body["model"] == "gemini" else error))
        choices = [*({"delta": delta} for delta in deltas), {"finish_reason": reason}]
        return self.reply(
            200, "".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices)
        )

    def reply(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def providers() -> Iterator[tuple[str, dict[str, list[dict]]]]:
    """Gives the URL, and the bodies that each model has been sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = defaultdict(list)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", server.seen
        server.shutdown()
