"""An upstream that misbehaves, which a real llama-server won't do on cue."""

import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from backstory.errors import InvalidArgument
from backstory_inference.settings import InferenceSettings
from backstory_inference.upstream import discovery
from tests.gateway.test_credentials import write_certificate
from tests.harness import MODEL, Service, Stack
from tests.inference.asking import FRANCE, ask, metric, refusal

KEY = "upstream-secret"


def chunk(finish=None, **delta):
    return f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]})}\n\n"


def failure(status, message, **fields):
    return status, {}, json.dumps({"error": {"message": message, **fields}})


WHOLE = (200, {}, chunk(content="Paris") + chunk("stop") + "data: [DONE]\n\n")
SILENCE = (200, {}, None)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = [
            {"id": name, "max_model_len": 4096, "owned_by": "vllm"} for name in ("small", "large")
        ]
        # LM Studio loads a model when it is first asked, with less than the model's own window.
        is_loaded = any(body["model"] == "studio" for _, body in self.server.seen)
        instances = [{"id": "studio", "config": {"context_length": 3000}}] * is_loaded
        studio = {"key": "studio", "max_context_length": 131072, "loaded_instances": instances}
        pages = {
            "/v1/models": {"data": models},
            "/api/v1/models": {"models": [studio]},
            "/props?model=routed": {"default_generation_settings": {"n_ctx": 2000}},
        }
        self.reply(200, {}, json.dumps(pages.get(self.path, {"error": "Unexpected endpoint"})))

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


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies = [], []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls["tls_cert"], tls["tls_key"])
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def for_jobs():
    with serving() as server:
        yield server


@pytest.fixture(scope="module")
def faulty(for_jobs):
    settings = {"upstream_api_key": KEY, "upstream_timeout_seconds": 3, "model": "small"}
    settings |= {"job_model": "reader", "job_model_context_tokens": 1000}
    settings |= {"job_sampling": {"temperature": 0.6, "reasoning_effort": "low"}}
    settings |= {"job_upstream_url": for_jobs.url, "job_upstream_api_key": "for-jobs"}
    with serving() as server, Service("inference", upstream_url=server.url, **settings) as service:
        yield server, service


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((401, {}, ""), "UPSTREAM_REFUSED_KEY"),
        (failure(401, f"Incorrect API key provided: up****{KEY[-4:]}."), "UPSTREAM_REFUSED_KEY"),
        (failure(400, "API key not valid. Please pass a valid API key."), "UPSTREAM_REFUSED_KEY"),
        (failure(402, "Insufficient credits", code=402), "UPSTREAM_NO_CREDIT"),
        (failure(400, "Your credit balance is too low to access the API."), "UPSTREAM_NO_CREDIT"),
        (failure(429, "You exceeded your quota", code="insufficient_quota"), "UPSTREAM_NO_CREDIT"),
        ((200, {}, f"data: {failure(402, 'No credits', code=402)[2]}\n\n"), "UPSTREAM_NO_CREDIT"),
        (failure(500, f"bad {KEY}"), "UPSTREAM_FAILED"),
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
    before = metric(service, "refusals_total", cause=reason.lower())
    error = refusal(service, FRANCE)
    assert error.reason == reason and KEY[-4:] not in error.message + service.logs()
    assert (error.http_status >= 500) == (reason != "CONTEXT_OVERFLOW")
    assert metric(service, "refusals_total", cause=reason.lower()) == before + 1


def test_the_cause_behind_a_router_reaches_the_caller(faulty):
    server, service = faulty
    raw = failure(400, "tools.0.name: too long")[2]
    server.replies[:] = [failure(400, "Provider returned error", metadata={"raw": raw})]
    assert "(Provider returned error: tools.0.name: too long)" in refusal(service, FRANCE).message


def test_reasoning_that_only_the_total_shows_is_counted(faulty):
    server, service = faulty
    usage = {"usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 500}}
    server.replies[:] = [(200, {}, f"{WHOLE[2]}data: {json.dumps(usage)}\n\n")]
    assert ask(service, FRANCE).usage["completion_tokens"] == 491


def test_the_jobs_model_goes_to_its_own_server_with_its_own_key(faulty, for_jobs):
    server, service = faulty
    server.replies[:], for_jobs.replies[:] = [], [WHOLE, (401, {}, "")]
    assert ask(service, FRANCE, model="reader", background=True).text == "Paris"
    assert [(key, body["model"]) for key, body in for_jobs.seen] == [("Bearer for-jobs", "reader")]
    assert service.call("GetModel", model="reader")["context_tokens"] == 1000
    assert "BACKSTORY_JOB_UPSTREAM_API_KEY" in refusal(service, FRANCE, model="reader").message


def test_jobs_have_a_sampling_of_their_own(faulty):
    server, service = faulty
    server.replies[:] = [WHOLE, WHOLE]
    for background in (True, False):
        ask(service, FRANCE, background=background)
    sent = [(body["temperature"], body.get("reasoning_effort")) for _, body in server.seen[-2:]]
    assert sent == [(0.6, "low"), (0, None)]


@pytest.mark.parametrize(
    ("sampling", "named"),
    [('{"temprature": 1}', "temprature"), ('{"top_p": 2}', "0 to 1"), ('{"stop": ["."]}', "stop")],
)
def test_a_mistake_in_the_jobs_sampling_stops_the_start(monkeypatch, sampling, named):
    monkeypatch.setenv("BACKSTORY_JOB_SAMPLING", sampling)
    with pytest.raises(InvalidArgument, match=f"BACKSTORY_JOB_SAMPLING: .*{named}"):
        InferenceSettings.load()


def test_chat_stays_on_its_server_when_the_jobs_model_has_the_same_name():
    with serving() as chat, serving() as jobs:
        chat.replies[:], jobs.replies[:] = [WHOLE], [WHOLE]
        settings = {"upstream_url": chat.url, "job_upstream_url": jobs.url}
        with Service("inference", model="small", job_model="small", **settings) as service:
            ask(service, "For chat", model="small")
            ask(service, "For a job", model="small", background=True)
    asked = [body["messages"][-1]["content"] for _, body in chat.seen + jobs.seen]
    assert asked == ["For chat", "For a job"] and len(jobs.seen) == 1


def test_vllm_is_told_to_keep_users_cached_prompts_apart(faulty):
    server, service = faulty
    callers = [("acme", "ada"), ("acme", "ada"), ("acme", "bob"), ("globex", "ada")]
    server.replies[:] = [WHOLE] * len(callers)
    for tenant, user in callers:
        ask(service, FRANCE, tenant=tenant, user_id=user)
    salts = [body["cache_salt"] for _, body in server.seen[-len(callers) :]]
    assert salts[0] == salts[1] and len(set(salts)) == 3


@pytest.mark.parametrize(("model", "window"), [("studio", 3000), ("routed", 2000)])
def test_the_window_is_the_one_that_the_model_is_loaded_with(faulty, model, window):
    server, service = faulty
    server.replies[:] = [(200, {}, "{}")]
    assert service.call("GetModel", model=model)["context_tokens"] == window


def test_an_untrusted_certificate_is_named_and_its_remedy_works(tmp_path, monkeypatch):
    with serving(tls := write_certificate(tmp_path)) as server:
        settings = {"upstream_url": server.url, "model": "small", "model_context_tokens": 999}
        with (
            pytest.raises(AssertionError, match=r"certificate of .* isn't trusted.*SSL_CERT_FILE"),
            Service("inference", **settings),
        ):
            pass
        monkeypatch.setenv("SSL_CERT_FILE", str(tls["tls_cert"]))
        server.replies[:] = [WHOLE]
        with Service("inference", **settings) as service:
            assert ask(service, FRANCE).text == "Paris"


def test_a_picture_that_llama_server_cannot_see_fails_only_its_own_turn(upstream):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    shown = {"role": "user", "content": "Look.", "parts": [picture]}
    error = refusal(upstream, [shown])
    assert error.reason == "UPSTREAM_REFUSED" and "image input" in error.message
    assert ask(upstream, [shown, {"role": "user", "content": FRANCE}]).text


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
