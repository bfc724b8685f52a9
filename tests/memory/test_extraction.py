"""Facts that a model reads. It is scripted where the small one can't fail on cue."""

import json

import pytest

from backstory.errors import FailedPrecondition
from backstory.v1.inference_pb2 import GenerateResponse
from tests.harness import Service, eventually
from tests.harness.scripted_model import ScriptedModel, Stall
from tests.memory.person import Person, said

STATEMENT = "My daughter is called Ada."
FACT = json.dumps({"type": "fact", "key": "daughter", "value": "Ada"})
ANSWER = f'{{"facts": [{FACT}]}}'
EXTRACTIONS = "backstory_memory_fact_extractions_total"


@pytest.fixture
def model(scripted):
    return scripted[1]


@pytest.fixture
def person(scripted, user):
    return Person(scripted[0], user)


@pytest.mark.parametrize(
    "answer", [ANSWER, f"```json\n{ANSWER}\n```", f"<think>{{}}</think>Here you are: {ANSWER}"]
)
def test_a_supported_fact_is_kept_however_it_is_wrapped(person, model, answer):
    model.will(person.user_id, answer)
    person.tell(STATEMENT)
    assert person.facts() == {"daughter": "Ada"}
    (request,) = model.requests[person.user_id]
    assert request.background and json.loads(request.json_schema)["required"] == ["facts"]


@pytest.mark.parametrize("key", ["my_daughter", "The daughter", "user's daughter"])
def test_a_key_is_the_same_with_or_without_its_determiner(person, model, key):
    model.will(person.user_id, ANSWER.replace("daughter", key))
    person.tell(STATEMENT)
    assert person.facts() == {"daughter": "Ada"}


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        (f'{{"facts": [{FACT}, {{"type": "fa', {"daughter": "Ada"}),
        ("The user has a daughter.", {}),
        (f"<think>Perhaps {ANSWER}", {}),
        ('{"type": ' + "[" * 20_000 + "}", {}),
    ],
    ids=["cut off", "prose", "only reasoning", "brackets"],
)
def test_a_malformed_answer_is_retried_a_few_times_and_counted(person, model, answer, kept):
    before = person.server.metric(EXTRACTIONS, outcome="malformed")
    for _ in range(5):
        model.will(person.user_id, answer)
    person.tell(STATEMENT)
    assert person.facts() == kept
    assert len(model.requests[person.user_id]) == 3
    assert person.server.metric(EXTRACTIONS, outcome="malformed") == before + 3
    (failed,) = person.call("ListFailedJobs")["jobs"]
    assert (failed["kind"], failed["attempts"]) == ("model_facts", 3)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        (STATEMENT, "daughter", "Grace"),
        (STATEMENT, "employer", "Ada"),
        ("My sister lives in Graz.", "home", "Graz"),
        ("My sister's name is Ada.", "name", "Ada"),
        ("My week was long. If I had a daughter, Ada would do.", "daughter", "Ada"),
        ("My week was long. My car is not red.", "car", "red"),
    ],
)
def test_a_fact_that_the_users_words_do_not_support_is_dropped(person, model, text, key, value):
    model.will(
        person.user_id, json.dumps({"facts": [{"type": "fact", "key": key, "value": value}]})
    )
    person.tell(text)
    assert model.requests[person.user_id] and person.facts() == {}


def proposing(key, value, **more):
    return json.dumps({"facts": [{"type": "fact", "key": key, "value": value, **more}]})


@pytest.mark.parametrize(
    "text",
    [
        "I have two kids",
        "My manager is Tomasz",
        "I can't stand cilantro, by the way",
        "Which laptop is best, given that I travel every week",
    ],
)
def test_every_statement_reaches_the_model(person, model, text):
    model.will(person.user_id, '{"facts": []}')
    person.tell(text + "?" * text.startswith("Which"))
    assert text.split(", ")[-1] in model.prompt(person.user_id)[-1][1]


def test_the_model_sees_the_nearest_facts_and_can_change_or_end_one(person, model):
    person.call("PutFact", type="fact", key="orm", value="Prisma")
    person.call("PutFact", type="fact", key="car", value="Volvo")
    model.will(person.user_id, proposing("orm", "Drizzle"))
    person.tell("We swapped Prisma for Drizzle.")
    assert '"key": "orm", "value": "Prisma"' in model.prompt(person.user_id)[-1][1]
    for text, car in (("I washed the Volvo.", {"car": "Volvo"}), ("I sold the Volvo.", {})):
        model.will(person.user_id, proposing("car", "Volvo", ended=True))
        person.tell(text)
        assert person.facts() == {"orm": "Drizzle", **car}


@pytest.mark.parametrize(
    ("text", "proposal"),
    [
        ("I feel at home in VS Code.", proposing("home", "VS Code")),
        ("I feel at home in Paris.", proposing("home", "Paris")),
        ("I left Leeds at five.", proposing("home", "Leeds", ended=True)),
        ("I live in Leeds.", proposing("live", "Leeds")),
    ],
)
def test_the_model_does_not_change_who_the_user_is_on_an_idiom(person, model, text, proposal):
    person.call("PutFact", type="fact", key="home", value="Leeds")
    model.will(person.user_id, proposal)
    person.tell(text)
    assert model.requests[person.user_id] and person.facts() == {"home": "Leeds"}


def test_an_answer_in_the_reasoning_field_is_kept(person, model):
    model.will(person.user_id, GenerateResponse(reasoning=f'Not {{"facts": []}} but {ANSWER}'))
    person.tell(STATEMENT)
    assert person.facts() == {"daughter": "Ada"}


def test_a_model_that_runs_out_while_reasoning_gets_more_room_or_the_job_says_why(person, model):
    cut_off = (
        GenerateResponse(reasoning="Let me see"),
        GenerateResponse(finish={"reason": "length"}),
    )
    model.will(person.user_id, *cut_off)
    model.will(person.user_id, ANSWER)
    person.tell(STATEMENT)
    first, second = (request.sampling.max_tokens for request in model.requests[person.user_id])
    assert second > first and person.facts() == {"daughter": "Ada"}
    for _ in range(6):
        model.will(person.user_id, *cut_off)
    person.tell("My son is called Kit.")
    (failed,) = person.call("ListFailedJobs")["jobs"]
    assert "REASONING_TOO_LONG" in failed["error"]


def test_a_job_that_gave_up_during_an_outage_can_be_retried(person, model):
    for _ in range(3):
        model.will(person.user_id, FailedPrecondition("BROKEN", "the model is away"))
    person.tell(STATEMENT)
    model.will(person.user_id, ANSWER)
    assert person.call("RetryFailedJobs") == {"retried": 1}
    person.await_jobs()
    assert person.facts() == {"daughter": "Ada"} and person.call("ListFailedJobs")["jobs"] == []


@pytest.mark.parametrize("deleted", ["fact", "message", "thread", "user"])
def test_no_job_brings_back_what_was_deleted_while_it_ran(person, model, deleted):
    stall = Stall()
    model.will(person.user_id, stall, ANSWER)
    (message_id,) = person.append(said(STATEMENT), extract_facts=True)
    assert stall.reached.wait(60)
    method, fields = {
        "fact": ("DeleteFact", {"type": "fact", "key": "daughter"}),
        "message": ("DeleteMessage", {"message_id": message_id}),
        "thread": ("DeleteThread", {"thread_id": "main"}),
        "user": ("EraseUser", {}),
    }[deleted]
    person.call(method, **fields)
    person.append("Hello again", thread_id="later")
    stall.set()
    person.await_jobs()
    assert person.facts() == {}
    assert "Ada" not in str(person.search("daughter Ada")) + str(person.context("My daughter?"))


def test_a_job_that_was_killed_finishes_after_the_restart(person, model):
    stall = Stall()
    model.will(person.user_id, stall)
    model.will(person.user_id, ANSWER)
    person.append(said(STATEMENT), extract_facts=True)
    assert stall.reached.wait(60)
    person.server.kill()
    person.server.start()
    eventually(lambda: person.facts() == {"daughter": "Ada"})


def test_the_small_model_adds_nothing_that_was_not_said(served, user):
    person = Person(served, user)
    person.tell("I live in Leeds. My cat is called Miso.")
    facts = person.facts()
    assert facts.pop("home") == "Leeds"
    assert all(value in "My cat is called Miso" for value in facts.values())
    assert served.metric("backstory_memory_job_runs_total", kind="model_facts") > 0


def test_the_prompt_can_be_replaced_and_extraction_turned_off(user, tmp_path):
    model, prompt = ScriptedModel(), tmp_path / "prompt.txt"
    prompt.write_text("List the family.", "utf-8-sig")
    model.will(user, ANSWER)
    with Service("memory", inference_address=model.address, fact_prompt_file=prompt) as memory:
        person = Person(memory, user)
        person.tell(STATEMENT)
        assert model.prompt(user)[0] == ("system", "List the family.")
        memory.restart(fact_extraction=False)
        person.tell("I live in Leeds")
        assert person.facts() == {"daughter": "Ada"}
        with pytest.raises(FailedPrecondition, match="BACKSTORY_FACT_EXTRACTION"):
            person.call("BackfillFacts")
    model.stop()
