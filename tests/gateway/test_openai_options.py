"""What a request on either OpenAI route can set in place of its agent's preset."""

import openai
import pytest

from tests.gateway.talk import ROUTES, ask, contents

WORD = "My locker code word is heron"
QUESTION = "What is my locker code word?"

pytestmark = pytest.mark.parametrize("route", ROUTES)


def test_recall_is_set_key_by_key(client, user, route):
    def recalls(model, **recall):
        reply = ask(client, route, user, QUESTION, model, recall=recall, remember=False)
        return WORD in reply.used_memories

    ask(client, route, user, WORD)
    assert recalls("default") and not recalls("default", max_tokens=0)
    assert not recalls("default", filter={"roles": ["assistant"]})
    assert recalls("amnesiac", max_tokens=200) and not recalls("amnesiac")
    assert not recalls("insular", filter={"roles": ["user"]})


def test_redaction_is_set(client, gateway, user, route):
    def kept(model, **redaction):
        reply = ask(
            client, route, user, f"{model}: ring (415) 555-0134", model, redaction=redaction
        )
        return "0134" in contents(gateway, user, reply.thread_id, agent=model)[0]

    assert kept("default", phone_numbers=False) and not kept("default", phone_numbers=True)
    assert not kept("verbatim", phone_numbers=True) and kept("verbatim", ssns=True)


def test_explain_adds_the_report_in_the_zone_asked_for(client, user, route):
    assert not hasattr(ask(client, route, user, WORD), "report")
    report = ask(client, route, user, QUESTION, explain=True, time_zone="Asia/Tokyo").report
    assert report["time_zone"] == "Asia/Tokyo"
    assert report["recalled"][0]["text"] == WORD and report["recalled"][0]["score_terms"]


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        ({"recall": {"max_token": 5}}, "recall.max_token"),
        ({"redaction": {"secrets": "no"}}, "redaction.secrets"),
        ({"collections": ["c"] * 17}, "collections"),
    ],
)
def test_a_bad_option_is_refused_by_name(client, user, route, extra, named):
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(client, route, user, WORD, **extra)
    assert refusal.value.param == named
