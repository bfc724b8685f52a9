"""Another embedder: on a real llama-server, in the service, and behind a faulty server."""

import json
import math
import select
import threading
import uuid
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from backstory.errors import FailedPrecondition
from backstory_memory.models.embedder import Embedder
from backstory_memory.models.scale import ANSWERS as BUILT_IN_ANSWERS
from backstory_memory.models.scale import QUESTIONS
from tests.harness import Service, eventually, tool
from tests.harness.bert_gguf import write_bert_gguf
from tests.harness.outside import http_server
from tests.harness.proxy import TcpProxy
from tests.memory.person import Person, said, text_of

# Its cosines all lie between 0.7 and 0.9, and it needs prefixes.
E5 = {
    "embedding_model": "intfloat/e5-small-v2",
    "embedding_query_prefix": "query: ",
    "embedding_passage_prefix": "passage: ",
}
GRANITE = "ibm-granite/granite-embedding-30m-english"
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
    # Reading would have each new embedder embed the labels' examples, which takes minutes here.
    defaults = {"fact_extraction": False, "embedding_api_key": KEY, "embedding_deadline_ms": 30_000}
    return Service("memory", embedding_url=url, **E5 | defaults | settings)


@pytest.fixture(scope="module")
def remote(llama_server):
    with served_by(llama_server) as service:
        yield service


@pytest.fixture(scope="module")
def local():
    with Service("memory", fact_extraction=False, **E5) as service:
        yield service


@pytest.fixture(params=["remote", "local"])
def person(request):
    return Person(request.getfixturevalue(request.param), uuid.uuid4().hex)


def tell_answers(person):
    for thread, text in enumerate(ANSWERS.values()):
        person.append(text, thread_id=str(thread))


def nearest_in_meaning(person, question):
    hits = person.hits(question, explain=True)
    return max(hits, key=lambda hit: hit["score_terms"].get("meaning", 0))["text"]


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


def test_facts_are_chosen_by_meaning(person):
    for key, value in (("dog", "a labrador called Rex"), ("editor", "Vim with tmux")):
        person.call("PutFact", type="fact", key=key, value=value)
    facts = person.context("What should I feed my puppy?")["report"]["facts"]
    assert [fact["key"] for fact in facts] == ["dog"]


def test_a_model_that_pools_by_its_first_token_finds_by_meaning():
    with Service("memory", embedding_model=GRANITE, fact_extraction=False) as service:
        person = Person(service, "ada")
        tell_answers(person)
        for question, answer in ANSWERS.items():
            assert person.search(question)[0] == answer


def test_the_models_own_configuration_chooses_the_pooling(tmp_path):
    names = ["config.json", "tokenizer.json", "model.safetensors"]
    for name in names:
        (tmp_path / name).symlink_to(hf_hub_download(GRANITE, name))
    (tmp_path / "1_Pooling").mkdir()

    def pooling_by(**config):
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps(config))
        with closing(Embedder(str(tmp_path))) as embedder:
            asked = np.array([embedder.read_question(text).vector for text in QUESTIONS])
            told = np.array([embedder.embed(text).vector for text in BUILT_IN_ANSWERS])
        return embedder.name, ((asked @ told.T).argmax(axis=1) == np.arange(len(asked))).sum()

    first = pooling_by(pooling_mode="cls")
    mean = pooling_by(pooling_mode_cls_token=False, pooling_mode_mean_tokens=True)
    # Under another name, what was stored by the mean is embedded again.
    assert first[0] != mean[0] and first[1] >= mean[1] + 4
    with pytest.raises(FailedPrecondition, match="pools by lasttoken"):
        pooling_by(pooling_mode_lasttoken=True)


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


def test_facts_are_read_while_the_server_is_down(llama_server):
    with TcpProxy(llama_server) as proxy:
        proxy.cut()
        with served_by(proxy.url, fact_extraction=True, job_attempts=1) as service:
            person = Person(service, "ada")
            person.call("PutFact", type="fact", key="editor", value="Vim")
            person.append("I live in Leeds.", extract_facts=True)
            assert person.facts() == {"editor": "Vim", "home": "Leeds"}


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
def relay(target, requests, scripted, intercept=lambda texts, connection: None):
    """Gives the `scripted` replies, then the target's, reversed and four times as wide.

    `intercept` may give a reply of its own.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(body["input"])
            if scripted:
                status, reply = scripted.pop(0)
            elif own := intercept(body["input"], self.connection):
                status, reply = own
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


@pytest.fixture(scope="module")
def relayed(llama_server):
    server = SimpleNamespace(intercept=lambda *_: None)
    with (
        relay(llama_server, [], [], lambda *request: server.intercept(*request)) as url,
        served_by(url, embedding_deadline_ms=2000) as service,
    ):
        eventually(lambda: not is_degraded(Person(service, "nobody")))
        yield server, service


def test_a_text_that_the_server_always_fails_on_holds_up_no_other(relayed):
    server, service = relayed
    failures = {
        "importance": (500, {"error": {"message": "json: unsupported value: NaN"}}),
        "gremlin": (500, {"error": {"message": "EOF"}}),
        "forbidden": (400, {"error": {"message": "The input is refused."}}),
    }
    server.intercept = lambda texts, _: next(
        (reply for word, reply in failures.items() if word in str(texts)), None
    )
    person = Person(service, "ada")
    person.append(*(f"I like the {word}." for word in failures), *ANSWERS.values())
    person.await_jobs()
    eventually(lambda: not is_degraded(person))
    assert {question: nearest_in_meaning(person, question) for question in ANSWERS} == ANSWERS
    reply = person.call("Search", query="importance")
    assert reply["hits"][0]["text"] == "I like the importance." and reply["degraded"]

    # When every text fails it is an outage, and a message gets its real vector afterwards.
    failures[""] = failures["importance"]
    person.append("I bake sourdough on Sundays.", thread_id="kitchen")
    del failures[""]
    person.await_jobs()
    eventually(lambda: "sourdough" in nearest_in_meaning(person, "What bread do I make?"))


def test_a_server_is_left_to_load_its_model_after_a_read_has_given_up(relayed):
    server, service = relayed
    is_loaded, may_load = threading.Event(), threading.Event()

    def load(_, connection):
        """As Ollama does, it stops loading when the caller hangs up."""
        may_load.wait(60)
        if not select.select([connection], [], [], 0.2)[0]:
            is_loaded.set()

    server.intercept = load
    assert is_degraded(Person(service, "bob"))
    may_load.set()
    assert is_loaded.wait(30)
