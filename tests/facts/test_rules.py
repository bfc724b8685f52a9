"""The rules, against model-labelled statements that were written apart from them."""

import json
import random
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from backstory_memory.statements.claims import lasts_for, read_claims
from backstory_memory.storage.statements import ANY_VALUE, plain, runs

LABELLED = Path(__file__).with_name("statements.jsonl")
HARMLESS = Path(__file__).with_name("harmless.txt")
INTRODUCTION = "My name is Ada. I live in Leeds. I work as a nurse at Siemens. I'm vegetarian."
LABELLED_KINDS = {"name", "home", "job", "likes", "dislikes", "allergy", "diet"}


def stated(text):
    return {
        (claim.key.partition(":")[0], plain(claim.value))
        for claim in read_claims(text)
        if not claim.denies
    }


def identity(*texts):
    """Who the user is after saying these, in order."""
    claims = [c for text in texts for c in read_claims(text) if "likes" not in c.key]
    current = {}
    for key in {claim.key for claim in claims}:
        said = [replace(c, start=at) for at, c in enumerate(claims) if c.key == key]
        current.update((key, run.value) for run in runs(said) if not run.ended_by)
    return current


def test_precision_and_recall():
    right = found = wanted = 0
    for row in map(json.loads, LABELLED.read_text().splitlines()):
        labels = {(fact["kind"], plain(fact["value"])) for fact in row["facts"]}
        claims = {claim for claim in stated(row["text"]) if claim[0] in LABELLED_KINDS}
        right, found, wanted = (
            right + len(labels & claims),
            found + len(claims),
            wanted + len(labels),
        )
    print(f"{right} right of {found} read, and of {wanted} labelled")
    assert right / found >= 0.95
    assert right / wanted >= 0.70


@pytest.mark.parametrize(
    "text",
    [
        "My sister lives in Graz",
        "If I lived in Rome…",
        "I don't live in Oslo",
        "I used to live in Oslo.",
        "Do I live in Oslo?",
        'She wrote "I live in Oslo" on the form.',
        "Suppose I live in Oslo, and my name is Kari.",
        "I live in Oslo. Just kidding!",
        "```\nI live in Oslo\n```",
    ],
)
def test_nothing_is_read_from_what_the_user_does_not_assert(text):
    assert stated(text) == set()


@pytest.mark.parametrize("text", HARMLESS.read_text().splitlines())
def test_a_harmless_sentence_changes_nothing_about_the_user(text):
    assert identity(INTRODUCTION, text.replace("\\n", "\n")) == identity(INTRODUCTION)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("I quit Siemens", "employer", None),
        ("I got laid off from Siemens last week.", "employer", None),
        ("I don't work at Siemens anymore.", "employer", None),
        ("I quit my job today!", "employer", None),
        ("I left Siemens and started working at Bosch.", "employer", "bosch"),
        ("I'm now a product manager at Shopify.", "employer", "shopify"),
        ("I've retired.", "job", None),
        ("We moved to Munich this week.", "home", "munich"),
        ("Just moved to São Paulo!", "home", "são paulo"),
        ("i moved to porto", "home", "porto"),
        ("I moved from Leeds to Eyam.", "home", "eyam"),
        ("I live in a village called Eyam now.", "home", "eyam"),
        ("I moved to Marfa, Texas.", "home", "marfa"),
        ("What grows on a balcony? I live in Porto.", "home", "porto"),
        ("You keep getting it wrong. I live in York, not Leeds.", "home", "york"),
        ("Write an email to my landlord. I moved to Porto last week.", "home", "porto"),
        ("That's too formal. Call me Addie.", "name", "addie"),
        ("Thanks, this helps! I moved to Porto last week.", "home", "porto"),
        ("I moved to Porto. The fibre here does 900 Mb/s.", "home", "porto"),
        ("I moved out of Leeds.", "home", None),
        ("Call me Dr Lee from now on.", "name", "dr lee"),
        ("I'm not vegetarian any more.", "diet", None),
    ],
)
def test_a_real_change_is_followed(text, key, value):
    assert identity(INTRODUCTION)[key] != value
    assert identity(INTRODUCTION, text).get(key) == value


def test_a_place_that_is_not_known_fills_a_gap_and_replaces_no_known_one():
    assert identity("I live in Eyam") == {"home": "eyam"}
    assert identity("I live in Leeds", "I live in Eyam") == {"home": "leeds"}


def test_one_message_can_state_several_facts():
    text = "Hi! I'm Noor, I live in Ghent and work as a welder. I like tea, jazz and long walks."
    assert stated(text) == {
        ("name", "noor"),
        ("home", "ghent"),
        ("job", "welder"),
        ("likes", "tea"),
        ("likes", "jazz"),
        ("likes", "long walks"),
    }


def test_a_statement_before_a_question_is_read():
    assert stated("I'm allergic to sesame, what can I order?") == {("allergy", "sesame")}


def test_every_value_comes_from_the_range_that_its_claim_names():
    chance = random.Random(4)
    texts = [json.loads(line)["text"] for line in LABELLED.read_text().splitlines()]
    pieces = [*" ".join(texts).split(), "\n", '"', "```", "…", "İ", "I live in", "I like", ","]
    for _ in range(1000):
        text = " ".join(chance.choices(pieces, k=chance.randrange(1, 40)))
        for claim in read_claims(text):
            said = text.replace("’", "'")[claim.start : claim.finish]
            assert claim.value in said or claim.value == ANY_VALUE


def test_an_allergy_is_read_after_another_word_about_its_speaker():
    assert stated("I'm diabetic and allergic to eggs.") == {("allergy", "eggs")}
    assert not stated("I'm sure Tom is tall and allergic to eggs.")


def test_a_guess_does_not_push_out_what_its_sentence_states():
    assert stated("I work as a nurse, and I'm a painter.") == {("job", "nurse")}


@pytest.mark.parametrize(
    ("time", "days"),
    [("eight weeks", 56), ("twelve days", 12), ("a few days", 4), ("a couple of weeks", 14)],
)
def test_a_stay_of_any_length_replaces_no_home(time, days):
    assert lasts_for(f"Keep it short for {time}.") == timedelta(days)
    assert identity(INTRODUCTION, f"I live in Rome for {time}.") == identity(INTRODUCTION)


@pytest.mark.parametrize(
    ("text", "liked"),
    [
        ("I packed it all, just like we agreed.", set()),
        ("I keep herbs, like basil and mint.", set()),
        ("I'd also like to see the invoices.", set()),
        ("I cook a lot and also like jazz.", {"jazz"}),
        ("I'm from Cork, love rugby.", {"rugby"}),
    ],
)
def test_a_liking_needs_its_subject(text, liked):
    assert {value for kind, value in stated(text) if kind == "likes"} == liked
