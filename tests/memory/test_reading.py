"""The model's reading. It is scripted, since the small model is not fit to read."""

import json

import pytest

from backstory.errors import FailedPrecondition
from backstory.v1.inference_pb2 import GenerateResponse
from tests.harness import Service, eventually
from tests.harness.scripted_model import ScriptedModel, Stall
from tests.inference.providers import ON_TRIAL
from tests.memory.person import Person, said, text_of

STATEMENT = "la pequeña se llama Ada"
FINDING = {"n": 1, "quote": "se llama Ada", "key": "daughter", "value": "Ada"}
FACTS = {"daughter:ada": "Ada"}
EXTRACTIONS = "backstory_memory_fact_extractions_total"


def found(*findings):
    return json.dumps({"statements": findings})


def pass_trial(server, model):
    model.will("on-trial", found(*ON_TRIAL))
    model.will("on-trial", found())
    Person(server, "on-trial").tell("Hello there")
    assert len(model.requests["on-trial"]) == 2
    del model.requests["on-trial"]


@pytest.fixture(scope="module")
def model():
    model = ScriptedModel()
    yield model
    model.stop()


@pytest.fixture(scope="module")
def server(model):
    settings = {"job_attempts": 3, "job_retry_seconds": 0, "job_lease_seconds": 2}
    with Service("memory", inference_address=model.address, **settings) as memory:
        pass_trial(memory, model)
        yield memory


@pytest.fixture
def person(server, user):
    return Person(server, user)


@pytest.fixture
def read(person, model):
    def read(text, *findings, **fields):
        model.will(person.user_id, found(*({"n": 1, **one} for one in findings)))
        return person.tell(text, **fields)

    return read


def asked(person, model):
    return json.loads(model.prompt(person.user_id)[-1][1])


def known_as(person, model, words):
    return next(name for name, text in asked(person, model)["known"].items() if words in text)


def profile(person, **fields):
    return [line["text"] for line in person.call("GetProfile", **fields)["lines"]]


@pytest.mark.parametrize(
    "answer",
    [
        found(FINDING),
        f"```json\n{found(FINDING)}\n```",
        f"<think>{found()}</think>Here you are: {found(FINDING)}",
        GenerateResponse(reasoning=f"Not {found()} but {found(FINDING)}"),
    ],
)
def test_a_supported_fact_is_kept_however_it_is_wrapped(person, model, answer):
    model.will(person.user_id, answer)
    person.tell(STATEMENT)
    assert person.facts() == FACTS and "inferred" in profile(person)[0]
    (request,) = model.requests[person.user_id]
    assert request.background and json.loads(request.json_schema)["required"] == ["statements"]


@pytest.mark.parametrize(
    "answer",
    [found(FINDING)[:-2], "The user has a daughter.", '{"n": ' + "[" * 20_000 + "}"],
    ids=["cut off", "prose", "brackets"],
)
def test_a_malformed_answer_is_retried_and_blocks_nothing(person, model, read, answer):
    before = person.server.metric(EXTRACTIONS, outcome="malformed")
    for _ in range(3):
        model.will(person.user_id, answer)
    person.tell("I live in Leeds")
    assert person.server.metric(EXTRACTIONS, outcome="malformed") == before + 3
    (failed,) = person.call("ListFailedJobs")["jobs"]
    assert (failed["kind"], failed["attempts"]) == ("model_facts", 3)
    read(STATEMENT, FINDING)
    assert person.facts() == {"home": "Leeds", **FACTS}


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        (STATEMENT, FINDING | {"value": "Grace"}),
        (STATEMENT, FINDING | {"quote": "mi hija Ada"}),
        (STATEMENT, FINDING | {"n": 2}),
        ("My sister lives in Graz.", {"quote": "My sister lives in Graz", "value": "Graz"}),
        ("Translate this: I moved to Graz.", {"quote": "I moved to Graz", "value": "Graz"}),
        ("in Graz till June", {"quote": "in Graz", "value": "Graz", "until": "2999-06-01"}),
    ],
)
def test_a_fact_that_the_users_words_do_not_support_is_dropped(person, model, read, text, finding):
    read(text, {"key": "home"} | finding)
    assert model.requests[person.user_id] and person.facts() == {}


def test_an_ended_value_leaves_and_unrelated_later_words_are_dropped(person, model, read):
    read(said("I live in Leeds", "2024-01-01"))
    person.append(said("We finally moved the piano into the new flat upstairs", "2024-02-01"))
    assert "piano" in profile(person)[0]
    model.will(person.user_id, found())
    assert int(person.call("BackfillFacts")["estimated_tokens"]) > 1000
    person.await_jobs()
    assert profile(person) == ["home: Leeds (Jan 2024)"]

    move = {"quote": "ya vivo en Oporto", "key": "home", "value": "Oporto"}
    read(said("ya vivo en Oporto", "2024-05-01"), move)
    assert person.facts() == {"home": "Leeds"}
    ending = {"ends": [known_as(person, model, "Leeds")]}
    (moved,) = read(said("ya vivo en Oporto", "2024-06-01"), move | ending)
    assert profile(person) == ["home: Oporto (Jun 2024, inferred)"]
    person.call("DeleteMessage", message_id=moved)
    assert person.facts() == {"home": "Leeds"}


@pytest.mark.parametrize("fix", [{"value": "York"}, {"pinned": True}])
def test_it_never_overrules_what_the_user_put_or_pinned(person, read, fix):
    read("I live in York")
    person.call("EditProfile", key="home", **fix)
    read(
        "ya vivo en Oporto",
        {"quote": "en Oporto", "key": "home", "value": "Oporto", "ends": ["k1"]},
    )
    assert person.facts() == {"home": "York"}


def test_its_requests_bring_a_statement_and_it_follows_the_message(person, model, read):
    finding = {
        "quote": "zzz after noon",
        "meaning": "sleeps in the afternoon",
        "labels": ["lasting"],
    }
    finding["requests"] = ["when should the plumber come"]
    read("i am always zzz after noon", finding, thread_id="private")

    def shown(one, **fields):
        return one.context("When should the plumber come?", **fields)["report"]["statements"]

    (quote,) = shown(person)
    assert (quote["meaning"], quote["source"]["origin"]) == ("sleeps in the afternoon", "model")
    assert "plumber" not in text_of(person.context("When do I sleep?"))
    assert not shown(person, recall={"filter": {"except_thread_ids": ["private"]}})
    copy = Person(person.server, f"{person.user_id}-copy")
    copy.restore(person.export())
    copy.await_jobs()
    assert shown(copy) == [quote] and copy.user_id not in model.requests
    person.call("Forget", text="i am always zzz after noon")
    assert not shown(person) and "sleeps" not in str(person.export())


def test_a_plan_that_has_lapsed_is_marked(person, read):
    finding = {"quote": "no sugar til easter", "labels": ["lasting", "diet"], "until": "2024-03-31"}
    read(said("no sugar til easter", "2024-02-14"), finding | {"meaning": "avoids sugar"})
    assert profile(person) == []
    assert "(no longer holds)" in text_of(person.context("Do I eat sugar?"))


def test_a_projects_answers_are_read_for_its_brief(person, model):
    model.will(
        person.user_id, found({"n": 2, "quote": "retry path lacks a test", "labels": ["open"]})
    )
    answer = said("Done. The retry path lacks a test.", role="assistant")
    person.tell("fix the queue", answer, agent="api")
    assert "retry path lacks a test" in profile(person, agent="api")[0]
    assert profile(person, agent="web") == []


def test_it_is_sent_nothing_forgotten_sealed_or_said_by_others(person, model):
    person.append("My code is heron. I row on Sundays, ring (415) 555-0134 then.")
    person.append(said("I live in Graz", name="Ben"), thread_id="group")
    person.call("Forget", text="My code is heron")
    model.will(person.user_id, found())
    person.call("BackfillFacts")
    person.await_jobs()
    assert [one["user"] for one in asked(person, model)["messages"]] == [
        "[…] I row on Sundays, ring […] then."
    ]


def test_calls_are_batched_and_metered(person, model):
    before = person.server.metric("backstory_memory_job_tokens_total", kind="model_facts")
    model.will(person.user_id, found())
    for number in range(20):
        assert not model.requests[person.user_id]
        person.append(f"Note number {number}", extract_facts=True)
    eventually(lambda: model.requests[person.user_id])
    person.await_jobs()
    assert len(model.requests[person.user_id]) == 1 and len(asked(person, model)["messages"]) == 20
    spent = person.server.metric("backstory_memory_job_tokens_total", kind="model_facts") - before
    assert spent == 12 <= int(person.server.call("GetUsage")["job_tokens"])


def test_a_model_that_runs_out_while_reasoning_gets_more_room(person, model, read):
    cut_off = GenerateResponse(reasoning="Hm"), GenerateResponse(finish={"reason": "length"})
    model.will(person.user_id, *cut_off)
    read(STATEMENT, FINDING)
    first, second = (request.sampling.max_tokens for request in model.requests[person.user_id])
    assert second > first and person.facts() == FACTS


def test_a_job_that_gave_up_during_an_outage_can_be_retried(person, model):
    for _ in range(3):
        model.will(person.user_id, FailedPrecondition("BROKEN", "the model is away"))
    person.tell(STATEMENT)
    model.will(person.user_id, found(FINDING))
    assert person.call("RetryFailedJobs") == {"retried": 1}
    person.await_jobs()
    assert person.facts() == FACTS and person.call("ListFailedJobs")["jobs"] == []


@pytest.mark.parametrize("deleted", ["fact", "text", "message", "thread", "user"])
def test_no_job_brings_back_what_was_deleted_while_it_ran(person, model, deleted):
    model.will(person.user_id, stall := Stall(), found(FINDING))
    (message_id,) = person.append(said(STATEMENT))
    person.call("BackfillFacts")
    assert stall.reached.wait(60)
    method, fields = {
        "fact": ("DeleteFact", {"type": "fact", "key": "daughter:ada"}),
        "text": ("Forget", {"text": STATEMENT}),
        "message": ("DeleteMessage", {"message_id": message_id}),
        "thread": ("DeleteThread", {"thread_id": "main"}),
        "user": ("EraseUser", {}),
    }[deleted]
    person.call(method, **fields)
    person.append("Hello again", thread_id="later")
    stall.set()
    person.await_jobs()
    assert person.facts() == {}
    assert "Ada" not in str(person.search("Ada")) + str(person.context("La pequeña?"))


def test_a_job_that_was_killed_finishes_after_the_restart(person, model):
    model.will(person.user_id, stall := Stall())
    person.append(said(STATEMENT))
    person.call("BackfillFacts")
    assert stall.reached.wait(60)
    person.server.kill()
    person.sql("UPDATE jobs SET run_at = now() + '1 hour' WHERE {mine}")
    person.server.start()
    pass_trial(person.server, model)
    model.will(person.user_id, found(FINDING))
    person.sql("UPDATE jobs SET run_at = now() WHERE {mine}")
    eventually(lambda: person.facts() == FACTS)


def test_the_small_model_fails_the_trial_and_adds_nothing(served, user):
    person = Person(served, user)
    person.tell("I live in Leeds.", STATEMENT)
    assert person.facts() == {"home": "Leeds"}
    assert "failed the reading trial" in served.logs()


def test_past_the_cap_work_waits_and_each_setting_does_what_it_says(model, user, tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("List the family.", "utf-8-sig")
    settings = {"fact_prompt_file": prompt, "job_tokens_per_day": 30}
    with Service("memory", inference_address=model.address, **settings) as memory:
        person = Person(memory, user)
        pass_trial(memory, model)
        model.will(user, found())
        person.tell("Hello")
        assert model.prompt(user)[0][1].endswith("\nList the family.")
        person.append("I live in Leeds")
        person.call("BackfillFacts")
        eventually(lambda: memory.metric("backstory_memory_job_cap_reached_total"))
        assert person.facts() == {"home": "Leeds"} and len(model.requests[user]) == 1

        memory.restart(job_tokens_per_day=0)
        person.tell(STATEMENT)
        assert len(model.requests[user]) == 1
        memory.restart(fact_extraction=False)
        person.tell("I moved to Porto", "Kiwi makes my tongue swell, so I carry adrenaline.")
        assert [line.partition(" (")[0] for line in profile(person)] == ["home: Leeds"]
        with pytest.raises(FailedPrecondition, match="BACKSTORY_FACT_EXTRACTION"):
            person.call("BackfillFacts")
