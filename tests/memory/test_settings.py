"""One service with many defaults changed, each of which must show."""

import json

import pytest

from backstory.errors import FailedPrecondition
from backstory_memory.recall.ranking.scorer import BUILT_IN_WEIGHTS
from tests.harness import Service, eventually
from tests.harness.scripted_model import ScriptedModel
from tests.memory.person import Person, said, text_of

CHATTER = [f"On day {number} the crew loaded {number * 7} crates." for number in range(40)]


@pytest.fixture(scope="module")
def model():
    scripted = ScriptedModel()
    yield scripted
    scripted.stop()


@pytest.fixture(scope="module")
def changed(model, tmp_path_factory):
    weights = tmp_path_factory.mktemp("weights") / "weights.json"
    fitted = json.loads(BUILT_IN_WEIGHTS.read_text().replace('"pinned": 1.5', '"pinned": 7'))
    weights.write_text(json.dumps(fitted))
    with Service(
        "memory",
        inference_address=model.address,
        tokenizer="estimate",
        hybrid_retrieval=False,
        slow_path_scan=1,
        ranking_weights=weights,
        facts_in_context=1,
        fact_threshold=0,
        fact_model_extraction=False,
        notes_max_characters=5,
        reference_tokens=50,
        redact_phone_numbers=False,
        summary_window_tokens=200,
        summary_trigger=0.5,
        summary_keep_messages=2,
        summary_max_tokens=30,
        retention_days=30,
        job_model="cheap",
    ) as service:
        yield service


@pytest.fixture
def person(changed, user):
    return Person(changed, user)


def test_ranking_follows_the_servers_switch_and_weights(person):
    person.append(said("My locker word is heron", pinned=True))
    (hit,) = person.hits("locker", explain=True)
    assert hit["score_terms"]["pinned"] == 7 and "meaning" not in hit["score_terms"]


def test_keywords_and_meaning_reach_past_the_slow_paths_scan(person):
    person.append("My beagle chewed the sofa", *CHATTER)
    slowly = {"retrieval": {"index_cache": False, "hybrid": True}}
    assert person.search("beagle", **slowly)[0] == "My beagle chewed the sofa"
    assert person.search("dog", **slowly)[0] == "My beagle chewed the sofa"


def test_facts_are_read_by_rules_alone_and_one_is_shown(person, model):
    person.tell("I live in Leeds", "I like tea", "My daughter is called Ada.")
    assert len(person.facts()) == 2 and not model.requests[person.user_id]
    assert len(person.context("Explain TCP")["report"]["facts"]) == 1


def test_sizes_and_redaction(person):
    with pytest.raises(FailedPrecondition, match="limit of 5"):
        person.note("Too long")
    person.append("Ring (415) 555-0134, not 219-09-9999", " ".join(CHATTER[:8]))
    assert person.said()[0] == "Ring (415) 555-0134, not [REDACTED_SSN]"
    assert "[MemoryRef: " in text_of(person.context("Go on", thread_id="main", token_budget=400))


def test_summaries_keep_to_their_sizes_and_use_the_jobs_model(person, model):
    person.append(CHATTER[0])
    person.append(*CHATTER[1:10])
    person.await_jobs()
    assert model.requests[person.user_id][0].model == "cheap"
    assert model.requests[person.user_id][0].sampling.max_tokens <= 30
    assert person.sql("SELECT through_depth FROM summaries WHERE {mine}") == "7"


def test_retention_sweeps_by_itself_and_summaries_can_be_turned_off(person):
    person.append(said("Long ago", "2020-01-01"), "Today")
    person.server.restart(summaries=False)
    eventually(lambda: person.said() == ["Today"])
    person.append(*CHATTER)
    person.await_jobs()
    assert person.sql("SELECT count(*) FROM summaries WHERE {mine}") == "0"
    person.server.restart(summaries=True)
