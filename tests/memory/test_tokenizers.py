import json
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from backstory.errors import InvalidArgument
from tests.harness import MODEL, Service, eventually
from tests.memory.conftest import counted_by
from tests.memory.person import Person

TEXTS = {
    "english": "I walked to the station with my sister, and we talked about what you had said.",
    "german": "Die Krankenversicherungsbeiträge wurden rückwirkend zum Jahresanfang erhöht.",
    "jargon": "The pharmacokinetics of the acetylcholinesterase inhibitors are not that clear.",
    "emoji": "👩‍👩‍👧‍👦🏳️‍🌈🫠🦩" * 5,
    "thai": "ฉันแพ้ถั่วลิสงและไม่กินอาหารทะเล" * 3,
    "chinese": "我对花生过敏，也不吃海鲜。" * 3,
    "code": "for (size_t i=0;i<n;++i){\n\tbuf[i]^=0x7f; ptr->nxt=q;\n}",
    "digits": "3.14159265358979 20240315 9f86d081884c7d659a2feaa0c55ad015",
}


@pytest.mark.parametrize("tokenizer", ["", "estimate"])
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_a_count_covers_what_the_model_reads(served, rendered_tokens, user, text, tokenizer):
    context = Person(served, user).context(text, system_prompt="Be brief.", tokenizer=tokenizer)
    assert context["report"]["tokenizer"] == (tokenizer or "model")
    assert rendered_tokens(context["messages"]) <= context["token_count"]


def test_the_models_own_count_wastes_little(served, rendered_tokens, user):
    context = Person(served, user).context(*TEXTS.values(), "And?", system_prompt="Be brief.")
    assert context["token_count"] <= 1.1 * rendered_tokens(context["messages"])


def test_a_section_shorter_than_the_templates_own_prompt_has_a_count(served, user):
    person = Person(served, user)
    person.note("Ada")
    usage = person.context("Hi", thread_id="new")["report"]["usage"]
    assert usage["notes"] > 0 == usage["system"]
    assert sum(usage.values()) == usage["budget"] + 2 * usage["total"]


def test_a_tiktoken_encoding_counts_its_own_marker_as_text(served, user):
    def tokens(text):
        return Person(served, user).context(text, tokenizer="gpt2")["token_count"]

    assert tokens("Hello world") - tokens("Hello") == 1
    assert tokens("Hello<|endoftext|>") - tokens("Hello") == 7


def test_an_unknown_tokenizer_is_refused_with_the_known_ones(person):
    with pytest.raises(InvalidArgument, match="o200k_base"):
        person.context("Hi", tokenizer="nonsense")


def test_with_no_model_the_estimate_counts(person):
    assert person.context("Hi")["report"]["tokenizer"] == "estimate"


def test_the_exact_tokenizer_can_be_turned_off(inference, user):
    with Service("memory", inference_address=inference.address, tokenizer="estimate") as memory:
        assert Person(memory, user).context("Hi")["report"]["tokenizer"] == "estimate"


def test_without_a_model_only_an_allowed_repository_counts(memory, user):
    def digits_cost(name):
        eventually(lambda: counted_by(person, name) == (name or MODEL))
        long, short = (person.context(text, tokenizer=name) for text in ("0" * 201, "0"))
        return long["token_count"] - short["token_count"]

    settings = {"tokenizer": MODEL, "allowed_tokenizers": "a/b, openai-community/gpt2"}
    with Service("memory", database_url=memory.database_url, **settings) as service:
        person = Person(service, user)
        assert digits_cost("openai-community/gpt2") < 100 < digits_cost("") == 200
        with pytest.raises(InvalidArgument, match="BACKSTORY_ALLOWED_TOKENIZERS"):
            counted_by(person, "distilbert/distilgpt2")


def test_bad_names_have_no_effect_on_good_ones(served, inference, user):
    person = Person(served, user)
    for number in range(20):
        assert counted_by(person, f"model:nonsense-{number}") == "estimate"
    good = f"model:{inference.call('GetModel')['name']}"
    eventually(lambda: counted_by(person, good) == good, timeout=20)
    assert counted_by(person, "") == "model"


def test_a_restart_with_another_model_brings_its_tokenizer(user, tmp_path):
    def tokens():
        context = Person(memory, user).context("1234567890" * 20)
        return context["report"]["tokenizer"] == "model" and context["token_count"]

    # The small model has a token for each digit, and GPT-2 one for every two or three.
    other = "openai-community/gpt2"
    (tmp_path / "v1").mkdir()
    (tmp_path / "v1/models").write_text(json.dumps({"data": [{"id": MODEL}, {"id": other}]}))
    listing = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), listing) as upstream, ExitStack() as held:
        Thread(target=upstream.serve_forever).start()
        held.callback(upstream.shutdown)
        url = f"http://127.0.0.1:{upstream.server_port}/v1"
        inference = held.enter_context(
            Service("inference", upstream_url=url, model=MODEL, model_context_tokens=1024)
        )
        memory = held.enter_context(Service("memory", inference_address=inference.address))
        assert eventually(tokens, timeout=30) > 200
        inference.restart(model=other)
        eventually(lambda: 0 < tokens() < 200, timeout=30)
