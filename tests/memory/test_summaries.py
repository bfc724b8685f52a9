import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pytest

from backstory.errors import Unavailable
from backstory.v1.inference_pb2 import GenerateResponse
from tests.memory.person import Person, text_of

SMALL = {"token_budget": 900, "max_window_tokens": 400, "recall": {"max_tokens": 200}}
PLACES = ["Ghent", "Oslo", "Lima", "Perth", "Quito", "Turin", "Hanoi", "Accra"]


def turn(person, text, answer="That is noted in the plan.", **fields):
    begun = person.begin(text, context=SMALL, **fields)
    person.finish(begun, answer)
    assert begun["context"]["token_count"] <= SMALL["token_budget"]
    return begun


def chatter(number):
    return f"On day {number} the crew sailed to {PLACES[number % 8]} with {number * 7} crates."


def pointer(person):
    return int(person.sql("SELECT through_depth FROM summaries WHERE {mine}") or -1)


def run_thread(person, turns):
    """Returns each turn's seconds, and how many folded."""
    seconds, folds = [], 0
    for number in range(turns):
        text = "The spare key is under the blue flowerpot." if number == 2 else chatter(number)
        started = time.perf_counter()
        begun = turn(person, text)
        seconds.append(time.perf_counter() - started)
        folds += begun["compressed_this_turn"]
    assert "blue flowerpot" in text_of(turn(person, "Where is the spare key?")["context"])
    return seconds, folds


def test_a_long_thread_is_folded_now_and_then_and_loses_nothing(person):
    _, folds = run_thread(person, 40)
    assert 3 <= folds <= 14
    assert len(person.said()) == 82
    report = turn(person, "Go on")["context"]["report"]
    assert report["summary"] and report["usage"]["summary"] <= 400 // 4 + 20
    # The window starts just after the pointer, so each message is in one or the other.
    assert report["messages_left_out"] == pointer(person) + 1


def test_two_turns_that_trigger_a_fold_at_once_fold_once(person):
    person.append(*map(chatter, range(30)))
    with ThreadPoolExecutor() as pool:
        turns = list(pool.map(lambda text: turn(person, text), ["One", "Two"]))
    assert sum(begun["compressed_this_turn"] for begun in turns) == 1
    lines = person.sql("SELECT content FROM summaries WHERE {mine}").splitlines()
    assert len(lines) == len(set(lines))


def test_a_thread_that_is_only_appended_to_is_folded_by_a_job(person):
    person.append(*map(chatter, range(200)))
    person.await_jobs()
    assert person.context("Go on", thread_id="main", token_budget=1500)["report"]["summary"]


@pytest.mark.parametrize("change", ["delete", "edit"])
def test_a_change_behind_the_pointer_remakes_the_summary(person, change):
    ids = person.append(*map(chatter, range(200)))
    person.await_jobs()
    summary = person.sql("SELECT content FROM summaries WHERE {mine}")
    quoted = max(number for number in range(200) if chatter(number) in summary)
    if change == "delete":
        person.call("DeleteMessage", message_id=ids[quoted])
    else:
        person.append("We stayed in port.", replaces_message_id=ids[quoted])
    assert pointer(person) == -1
    person.await_jobs()
    remade = person.sql("SELECT content FROM summaries WHERE {mine}")
    assert remade and chatter(quoted) not in remade


@pytest.mark.parametrize("answer", ["", Unavailable("DOWN", "away"), "The crew flew to Mars."])
def test_the_turn_goes_on_when_the_model_writes_nothing_usable(scripted, user, answer):
    service, model = scripted
    service.restart()
    person = Person(service, user)
    person.append(*map(chatter, range(24)))
    model.will(user, answer)
    begun = turn(person, "Go on")
    assert model.requests[user] and begun["compressed_this_turn"]
    summary = begun["context"]["report"]["summary"]
    assert "crates" in summary and "Mars" not in summary


@pytest.mark.parametrize("reasons_first", [False, True])
def test_a_models_summary_is_used_where_the_thread_supports_it(scripted, user, reasons_first):
    service, model = scripted
    service.restart()
    person = Person(service, user)
    person.append(*map(chatter, range(24)))
    written = "The crew sailed to Ghent, Oslo and Lima with crates.\nThe crew sailed to Perth."
    if reasons_first:
        model.will(
            user, GenerateResponse(reasoning="Hm"), GenerateResponse(finish={"reason": "length"})
        )
    model.will(user, written)
    assert turn(person, "Go on")["context"]["report"]["summary"].startswith(written)


@pytest.mark.long
def test_two_thousand_turns(person):
    seconds, folds = run_thread(person, 2000)
    early, late = 1000 * median(seconds[100:300]), 1000 * median(seconds[-200:])
    print(f"{folds} folds; a turn took {early:.1f} ms early and {late:.1f} ms late")
    assert 100 < folds < 700
