"""The rules, against model-labelled statements that were written apart from them."""

import json
import random
from pathlib import Path

import pytest

from backstory_memory.facts.rules import read_claims
from backstory_memory.storage.statements import plain

LABELLED = Path(__file__).with_name("statements.jsonl")
LABELLED_KINDS = {"name", "home", "job", "likes", "dislikes", "allergy", "diet"}


def stated(text):
    return {
        (claim.key.partition(":")[0], plain(claim.value))
        for claim in read_claims(text)
        if not claim.denies
    }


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
            assert claim.value in text.replace("’", "'")[claim.start : claim.finish]
