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
FINDING = {"n": 1, "quote": "I always reach for the bowline", "key": "knot", "value": "bowline"}
ON_TRIAL = [
    {"n": 1, "quote": "Malmo is home now", "key": "home", "value": "Malmo", "ends": ["k1"]},
    {"n": 3, "quote": "my tacrolimus", "labels": ["safety"], "requests": ["a breakfast"]},
]
PAIR = '{"pair": ["a", "b"]}'


class Refusal(Exception):
    def __init__(self, error, status=400):
        self.status = status
        self.body = {"error": {"message": error}} if isinstance(error, str) else error


def demand(condition, error, status=400):
    if not condition:
        raise Refusal(error, status)


def parts_of(body):
    lists = (m["content"] for m in body["messages"] if isinstance(m["content"], list))
    return [part for content in lists for part in content]


def openai(body):
    demand("max_tokens" not in body, "Unsupported parameter: use 'max_completion_tokens' instead.")
    demand(body.get("temperature", 1) == 1, "Unsupported value: 'temperature' must be the default.")
    known = {"model", "messages", "stream", "stream_options", "max_completion_tokens", "tools"}
    known |= {"tool_choice", "response_format", "reasoning_effort", "temperature"}
    demand(body.keys() <= known, f"Unknown parameter: {body.keys() - known}")
    demand(
        "tools" not in body or body.get("reasoning_effort") == "none",
        "Function tools with reasoning_effort are not supported for gpt-5.6 on this route. "
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )
    for message in body["messages"]:
        is_text = message["role"] != "tool" or isinstance(message["content"], str)
        demand(is_text, "Image URLs are only allowed for messages with role 'user'.")
    for part in parts_of(body):
        detail = part.get("image_url", {}).get("detail", "auto")
        demand(detail in ("auto", "low", "high"), f"Invalid value: '{detail}'.")
    # Its reasoning is hidden, and counts against the limit.
    if body["max_completion_tokens"] < 1000:
        return [], "length"
    if "statements" in json.dumps(body.get("response_format")):
        found = ON_TRIAL if "Malmo" in last_said(body) else [FINDING]
        return [{"content": json.dumps({"statements": found})}], "stop"
    return plain(body)


def claude(body):
    demand("temperature" not in body, "`temperature` is deprecated for this model.")
    if wanted := body.get("response_format"):
        demand("json_schema" in wanted, "response_format.type: Input should be 'json_schema'")
        demand(
            "strict" in wanted["json_schema"], "response_format.json_schema.strict: Field required"
        )
        schema, place = json.dumps(wanted), "response_format.json_schema.schema"
        is_closed = schema.count('"object"') == schema.count('"additionalProperties": false')
        demand(is_closed, f"{place}: 'additionalProperties' must be explicitly set to false")
        demand("maxItems" not in schema, f"{place}: property 'maxItems' is not supported")
        return [{"content": PAIR}], "stop"
    if "by this schema" in json.dumps(body["messages"]):
        return [{"content": "Here it is:\n```json\n"}, {"content": f"{PAIR}\n```"}], "stop"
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
    for name in body.keys() & {"frequency_penalty", "seed", "top_k"}:
        raise Refusal(f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.')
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
    extra = [(name,) for name in body.keys() & {"stream_options", "seed", "top_k"}]
    for at, message in enumerate(body["messages"]):
        for name in message.keys() & {"name", "reasoning_content"}:
            extra.append(("messages", at, message["role"], name))
    forbidden = {"type": "extra_forbidden", "msg": "Extra inputs are not permitted"}
    detail = [forbidden | {"loc": ["body", *place], "input": body} for place in extra]
    demand(not extra, {"object": "error", "message": {"detail": detail}}, 422)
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
    for call in calls:
        demand(re.fullmatch(r"\w{9}", call["id"]), "Tool call id must have a length of 9.")
    if "reasoning_effort" in body:
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}
        return [{"content": [thought, {"type": "text", "text": "Do"}]}, {"content": "ne."}], "stop"
    return plain(body)


def ollama(body):
    """It takes no notice of `tool_choice`, and follows a schema."""
    for part in parts_of(body):
        demand(part["type"] in ("text", "image_url"), "invalid message format")
        is_inline = part.get("image_url", {"url": "data:"})["url"].startswith("data:")
        demand(is_inline, "image URLs are not currently supported, please use base64 encoded data")
    for message in body["messages"]:
        for call in message.get("tool_calls", ()):
            demand(call["function"]["arguments"].endswith("}"), "invalid tool call arguments")
    if schema := body.get("response_format", {}).get("json_schema", {}).get("schema"):
        (name,) = schema["properties"]["name"]["enum"]
        return [{"content": json.dumps({"name": name, "arguments": {"city": "Oslo"}})}], "stop"
    return plain(body | {"tool_choice": "auto"})


def openrouter(body):
    flagged = {"code": 403, "message": "This model requires moderation. Your input was flagged."}
    demand("a rude word" not in json.dumps(body), {"error": flagged}, 403)
    demand(not parts_of(body), "No endpoints found that support image input", 404)
    return plain(body)


def vllm(body):
    """It was started without parsers, so a reasoning model's thoughts are in the text."""
    flags = "--enable-auto-tool-choice and --tool-call-parser"
    demand("tools" not in body, f'"auto" tool choice requires {flags} to be set')
    demand(
        len(json.dumps(body["messages"])) < 6000,
        "'max_tokens' or 'max_completion_tokens' is too large: 1024. This model's maximum context "
        "length is 2048 tokens and your request has 1500 input tokens",
    )
    for part in parts_of(body):
        # It fetches a linked picture again for every request.
        demand(part.get("image_url", {}).get("url", "data:").startswith("data:"), "Not Found", 500)
    if "response_format" in body:
        return [{"content": "They want {a pair}.\n</think>\n\n"}, {"content": PAIR}], "stop"
    return plain(body)


def filtering(body):
    """It ends an answer as it is told to, and gives none while the prompt has a rude word."""
    if "a rude word" in json.dumps(body):
        return [], "content_filter"
    if told := re.search(r"end with (\w+)$", last_said(body)):
        return [{"content": "Half"}], told[1]
    return plain(body)


def thinking(body):
    """It reasons for 3,000 tokens, in the open."""
    thought = {"reasoning_content": "Hmm. " * 50}
    if body["max_tokens"] < 3000:
        return [thought], "length"
    return [thought, {"content": PAIR}], "stop"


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
    is_asked = body["messages"][-1]["role"] == "user" and "look" in str(last_said(body))
    return "tools" in body and (is_asked or body.get("tool_choice") == "required")


def call_of(body, city, **fields):
    function = body["tools"][0]["function"]
    (key, *_) = function["parameters"]["required"]
    called = {"name": function["name"], "arguments": json.dumps({key: city})}
    return {"id": f"call{city}0", "type": "function", "function": called, **fields}


MAKERS = (openai, claude, deepseek, gemini, mistral, ollama, openrouter, vllm)
MODELS = {f.__name__: f for f in (*MAKERS, filtering, thinking, stubborn, plain)}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(401, json.dumps({"error": {"message": "x-api-key header is required"}}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.endswith("/chat/completions"):
            return self.reply(404, "")
        self.server.seen[body["model"]].append(body)
        try:
            demand("a bad key" not in last_said(body), "Incorrect API key provided.", 401)
            demand("refuse this" not in last_said(body), "Refused as asked.")
            deltas, reason = MODELS[body["model"]](body)
        except Refusal as refusal:
            error = [refusal.body] if body["model"] == "gemini" else refusal.body
            return self.reply(refusal.status, json.dumps(error))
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
