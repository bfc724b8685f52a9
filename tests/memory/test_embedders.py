"""Another embedder: on a real llama-server, in the service, and behind a faulty server."""

import json
import math
import threading
import uuid
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.harness import Service, eventually, tool
from tests.harness.bert_gguf import write_bert_gguf
from tests.harness.outside import http_server
from tests.harness.proxy import TcpProxy
from tests.harness.scripted_model import ScriptedModel
from tests.memory.person import Person, said, text_of

# Its cosines all lie between 0.7 and 0.9, and it needs prefixes.
E5 = {
    "embedding_model": "intfloat/e5-small-v2",
    "embedding_query_prefix": "query: ",
    "embedding_passage_prefix": "passage: ",
}
KEY = "sk-embeddings-key"
# No question shares a keyword with its answer.
ANSWERS = {
    "Which pet do I own?": "My labrador loves long walks.",
    "What instrument am I learning?": "I took up the violin in spring.",
    "How do I earn a living?": "I work as a nurse at the clinic.",
    "Which vehicle is mine?": "I drive an old red Volvo.",
}


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    model = write_bert_gguf(E5["embedding_model"], tmp_path_factory.mktemp("e5") / "e5.gguf")
    options = "--embeddings", "--api-key", KEY, "--threads", 1
    with http_server(
        tool("llama-server"), "--model", model, *options, ready_route="/health"
    ) as url:
        yield url


def served_by(url, **settings):
    defaults = {"embedding_api_key": KEY, "embedding_deadline_ms": 30_000}
    return Service("memory", embedding_url=url, **E5 | defaults | settings)


@pytest.fixture(scope="module")
def remote(llama_server):
    with served_by(llama_server) as service:
        yield service


@pytest.fixture(scope="module")
def local():
    with Service("memory", **E5) as service:
        yield service


@pytest.fixture(params=["remote", "local"])
def person(request):
    return Person(request.getfixturevalue(request.param), uuid.uuid4().hex)


def tell_answers(person):
    for thread, text in enumerate(ANSWERS.values()):
        person.append(text, thread_id=str(thread))


def is_degraded(person):
    return person.call("Search", query="Which pet do I own?")["degraded"]


def test_it_finds_by_meaning_on_both_paths(person):
    tell_answers(person)
    for question, answer in ANSWERS.items():
        for index_cache in (False, True):
            reply = person.call("Search", query=question, retrieval={"index_cache": index_cache})
            assert reply["hits"][0]["text"] == answer and not reply["degraded"]


def test_scores_mean_what_the_default_embedders_do(person, memory):
    usual = Person(memory, person.user_id + "-usual")
    tell_answers(person)
    tell_answers(usual)
    ours, theirs = (
        sum(one.hits(question)[0]["score"] for question in ANSWERS) for one in (person, usual)
    )
    assert theirs / 3 < ours < theirs * 3
    assert person.hits("Explain how volcanoes form")[0]["score"] < 0.05


def test_what_is_said_in_passing_has_a_vector_of_its_own(person, memory):
    request = (
        "Please list the capitals of the Baltic states, and the longest river in each of them. "
    )
    usual = Person(memory, person.user_id + "-usual")
    for one in (person, usual):
        one.append(
            f"{request * 2}By the way, I am allergic to shellfish.", "Riga, Tallinn, Vilnius."
        )
        one.append("How do I rebase a branch in git?", "Run git rebase main.", thread_id="git")
    ours, theirs = (
        one.hits("Can you suggest a seafood dish for dinner?", explain=True)[0]
        for one in (person, usual)
    )
    assert "shellfish" in ours["text"] and "statement" in ours["score_terms"]
    assert ours["score"] > theirs["score"] / 2


def test_facts_are_chosen_by_meaning(person):
    for key, value in (("dog", "a labrador called Rex"), ("editor", "Vim with tmux")):
        person.call("PutFact", type="fact", key=key, value=value)
    facts = person.context("What should I feed my puppy?")["report"]["facts"]
    assert [fact["key"] for fact in facts] == ["dog"]


def test_a_text_that_is_too_long_for_the_server_is_cut(remote):
    person = Person(remote, uuid.uuid4().hex)
    person.append("My labrador loves long walks.", "1," * 140 + "\n" + "2," * 199)
    assert not is_degraded(person)


def test_a_server_that_is_down_stops_no_start_and_no_write(llama_server):
    with TcpProxy(llama_server) as proxy:
        proxy.cut()
        with served_by(proxy.url, job_attempts=1, embedding_deadline_ms=1500) as service:
            person = Person(service, "ada")
            tell_answers(person)
            reply = person.call("Search", query="violin")
            assert "violin" in reply["hits"][0]["text"]
            assert "embedder failed" in reply["degraded_reason"]
            state = "backstory_memory_breaker_state"
            eventually(lambda: is_degraded(person) and service.metric(state, dependency="embedder"))

            proxy.restore()
            person.await_jobs()
            eventually(lambda: not is_degraded(person))
            assert "labrador" in person.search("Which pet do I own?")[0]

            proxy.delay(math.inf)
            person.append("My kayak is yellow.")
            context = person.context("What colour is my kayak?", thread_id="new")
            assert "yellow" in text_of(context) and context["degraded"]


def test_facts_are_extracted_while_the_server_is_down(llama_server):
    model = ScriptedModel()
    model.will("ada", json.dumps({"facts": [{"type": "fact", "key": "daughter", "value": "Mia"}]}))
    with TcpProxy(llama_server) as proxy, ExitStack() as held:
        held.callback(model.stop)
        proxy.cut()
        service = served_by(proxy.url, inference_address=model.address, job_attempts=1)
        person = Person(held.enter_context(service), "ada")
        person.call("PutFact", type="fact", key="editor", value="Vim")
        person.append("My daughter is called Mia.", extract_facts=True)
        eventually(lambda: person.facts().get("daughter") == "Mia")


def test_a_wrong_key_is_named_in_the_log_but_not_shown(llama_server):
    with served_by(llama_server, embedding_api_key="sk-mistaken") as service:
        person = Person(service, "ada")
        person.append("My labrador loves long walks.")
        assert is_degraded(person)
        assert "check BACKSTORY_EMBEDDING_API_KEY" in service.logs()
        assert "sk-mistaken" not in service.logs() and "labrador" not in service.logs()


def test_a_server_needs_a_model():
    service = Service("memory", embedding_url="http://127.0.0.1:1")
    with (
        pytest.raises(AssertionError, match="name its model in BACKSTORY_EMBEDDING_MODEL"),
        service,
    ):
        pass


@contextmanager
def relay(target, requests, scripted):
    """Gives the `scripted` replies, then the target's, reversed and four times as wide."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(body["input"])
            if scripted:
                status, reply = scripted.pop(0)
            else:
                key = {"Authorization": self.headers["Authorization"]}
                options = {"headers": key, "trust_env": False, "timeout": 60}
                items = httpx.post(target + self.path, json=body, **options).json()["data"]
                wide = [item | {"embedding": item["embedding"] * 4} for item in items]
                status, reply = 200, {"data": wide[::-1]}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def test_batches_prefixes_retries_and_bad_replies(llama_server):
    requests, scripted = [], []
    with (
        relay(llama_server, requests, scripted) as url,
        served_by(url, embedding_batch_size=16) as service,
    ):
        person = Person(service, "ada")
        assert not is_degraded(person)
        assert requests[-1] == ["query: Which pet do I own?"]

        requests.clear()
        person.append(*(said(f"Parcel {n} arrived") for n in range(16)), *ANSWERS.values())
        assert [len(texts) for texts in requests] == [16, 4]
        assert requests[0][0] == "passage: Parcel 0 arrived"
        assert "labrador" in person.search("Which pet do I own?")[0]

        scripted += [(429, {}), (503, {})]
        assert not is_degraded(person) and not scripted
        for data in (None, [], [{"embedding": [0.1, 0.2]}], [{"embedding": [math.nan] * 1536}]):
            scripted.append((200, {"data": data}))
            assert is_degraded(person) and not is_degraded(person)
