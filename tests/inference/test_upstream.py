"""An upstream that misbehaves, which a real llama-server won't do on cue."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from backstory_inference.upstream import discovery
from tests.harness import MODEL, Service, Stack
from tests.inference.asking import FRANCE, ask, refusal

KEY = "upstream-secret"


def chunk(finish=None, **delta):
    return f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]})}\n\n"


WHOLE = (200, {}, chunk(content="Paris") + chunk("stop") + "data: [DONE]\n\n")
SILENCE = (200, {}, None)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = [{"id": name, "max_model_len": 4096} for name in ("small", "large")]
        self.reply(200, {}, json.dumps({"data": models}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.endswith("/chat/completions"):
            return self.reply(404, {}, "")
        self.server.seen.append((self.headers["authorization"], body))
        return self.reply(*self.server.replies.pop(0))

    def reply(self, status, headers, body):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.rfile.read() if body is None else self.wfile.write(body.encode())


@pytest.fixture(scope="module")
def faulty():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"upstream_api_key": KEY, "upstream_timeout_seconds": 3, "model": "small"}
        url = f"http://127.0.0.1:{server.server_port}"
        with Service("inference", upstream_url=url, **settings) as service:
            yield server, service
        server.shutdown()


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((401, {}, ""), "UPSTREAM_REFUSED_KEY"),
        ((500, {}, json.dumps({"error": {"message": f"bad {KEY}"}})), "UPSTREAM_FAILED"),
        ((400, {}, '{"error": "maximum context length is 4096"}'), "CONTEXT_OVERFLOW"),
        ((200, {}, chunk(content="Pa") + 'data: {"error": "lost"}\n\n'), "UPSTREAM_FAILED"),
        ((200, {}, chunk(content="Pa")), "UPSTREAM_FAILED"),
        ((200, {}, "data: <html>\n\n"), "UPSTREAM_FAILED"),
        ((200, {}, f"data: {'[' * 20_000}\n\n"), "UPSTREAM_FAILED"),
        ((500, {}, "[" * 20_000), "UPSTREAM_FAILED"),
        (SILENCE, "UPSTREAM_TIMEOUT"),
    ],
)
def test_a_failure_is_named_and_never_passes_for_an_answer(faulty, reply, reason):
    server, service = faulty
    server.replies[:] = [reply]
    error = refusal(service, FRANCE)
    assert error.reason == reason and KEY not in error.message + service.logs()


def test_a_short_retry_after_is_obeyed_and_a_long_one_passed_on(faulty):
    server, service = faulty
    server.replies[:] = [(429, {"Retry-After": "0"}, ""), WHOLE, (429, {"Retry-After": "30"}, "")]
    assert ask(service, FRANCE).text == "Paris"
    assert refusal(service, FRANCE).retry_after == 30


def test_a_request_names_its_model_and_reasoning_stays_apart(faulty):
    server, service = faulty
    pieces = [chunk(content=text) for text in ("<thi", "nk>Hmm</th", "ink>Paris")]
    server.replies[:] = [(200, {}, "".join(pieces) + chunk("stop"))]
    answer = ask(service, FRANCE, model="large")
    assert (answer.reasoning, answer.text) == ("Hmm", "Paris")
    credential, body = server.seen[-1]
    assert (credential, body["model"]) == (f"Bearer {KEY}", "large")


def test_a_model_whose_window_is_unknown_is_refused(faulty):
    assert refusal(faulty[1], FRANCE, model="mystery").reason == "CONTEXT_WINDOW_UNKNOWN"


def test_backstory_up_chats_through_an_upstream_and_counts_with_its_tokenizer(llama_server, user):
    with Stack("--upstream", llama_server, "--model", MODEL) as stack:
        start, *rest = stack.call("Chat", user_id=user, thread_id="t", text=FRANCE)
    assert "Paris" in "".join(event.get("text", "") for event in rest)
    assert start["start"]["report"]["tokenizer"] == "model"


def test_services_that_share_a_cold_cache_can_fetch_a_tokenizer_together(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKSTORY_CACHE_DIR", str(tmp_path))
    with ThreadPoolExecutor(4) as threads:
        (folder,) = set(threads.map(discovery._fetch, [MODEL] * 4))
    assert json.loads((folder / "tokenizer.json").read_text())["model"]
