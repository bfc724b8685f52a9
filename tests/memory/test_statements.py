"""What was said in passing reaches a later request, and corrections go with what they correct."""

from datetime import date, timedelta

import pytest

from tests.harness.bulk import multiply_history
from tests.memory.person import said, text_of

SEASICK = "I get terribly seasick"
REQUEST = (
    "Can you sort out the paperwork for the Hamburg trade fair? The stand needs two banners, "
    f"a power supply and badges for four people. Book the train and not the ferry, {SEASICK}. "
    "Then draft an email to the organisers about the invoice, the loading times and the carpet."
)
ERRANDS = [
    f"{task} {thing}."
    for task in ("Write a short note about", "Explain", "List three facts about", "Draft a memo on")
    for thing in (
        "the history of Naples",
        "day trips from Rome",
        "database indexes",
        "birthday gifts",
        "unit conversion",
        "Italian trains",
        "object-relational mappers",
        "house plants",
    )
]


def live(person, *texts, first_day="2025-03-01"):
    """Each text or list of them gets a thread and a day, and answers that repeat nothing."""
    for number, text in enumerate(texts):
        day = date.fromisoformat(first_day) + timedelta(days=number)
        answer = said("Here you are.", day, role="assistant")
        asked = [text] if isinstance(text, str) else text
        person.append(*(m for one in asked for m in (said(one, day), answer)), thread_id=str(day))


@pytest.fixture(params=["PATH_FAST", "PATH_SLOW"])
def ask(request, person):
    def context(question, *, budget=400, explain=False, **recall):
        person.warm()
        recall["retrieval"] = {"index_cache": request.param == "PATH_FAST"}
        reply = person.context(question, token_budget=budget, recall=recall, explain=explain)
        assert reply["path"] == request.param and reply["token_count"] <= budget
        return reply

    return context


def test_a_remark_inside_a_long_request_reaches_a_later_one(person, ask):
    live(person, REQUEST, ERRANDS)
    context = ask("Plan a day out from Naples")
    assert SEASICK in text_of(context) and "carpet" not in text_of(context)
    assert SEASICK in person.search("Will I feel ill on a boat?")[0]


def test_a_remark_is_recalled_midway_through_a_thread_too(person):
    live(person, REQUEST, ERRANDS[1::8], ERRANDS[2::8])
    person.append("I'm off to Italy next week.", "How lovely!", thread_id="trip")
    assert SEASICK in text_of(person.context("Suggest a boat trip from Naples", thread_id="trip"))


def test_a_confidence_comes_only_when_the_turn_is_about_it(person, ask):
    live(person, "I've been struggling with debt. How do I reset my router?", ERRANDS)
    for unrelated in ("Convert 12 miles", "Recommend a good fantasy novel", "Who wrote Emma?"):
        assert "debt" not in text_of(ask(unrelated))
    assert "debt" in text_of(ask("Should I take out a loan for a new car?"))


def test_an_impersonal_question_brings_no_statements(person, ask):
    live(person, REQUEST, "I never eat meat. Explain tides.", "I can't swim. Explain rainbows.")
    for question in ("Prove the Pythagorean theorem", "What is the capital of Mongolia?"):
        assert ask(question)["report"]["statements"] == []


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("We use Prisma", "We ripped out Prisma for Drizzle", "Which ORM do we use?"),
        (
            "My girlfriend Ana loves orchids",
            "Ana and I split up",
            "Suggest a gift for my girlfriend",
        ),
        ("My dentist is Dr Okafor", "My dentist is Dr Lindqvist now", "Write to Dr Okafor"),
        ("The stand-up is at nine", "The stand-up moved to half past ten", "When is the stand-up?"),
        ("My rent is 900 a month", "The rent went up to 1,050", "Help me make a budget for rent"),
    ],
)
def test_no_budget_shows_a_statement_without_its_correction(person, ask, earlier, later, question):
    live(person, earlier, ERRANDS[::4], later, ERRANDS[1::4])
    for budget in range(60, 130, 14):
        text = text_of(ask(question, budget=budget))
        assert later in text or earlier not in text
    assert later in text_of(ask(question))


def test_a_change_in_other_words_is_recalled(person, ask):
    change = "We were tired of the fees, so the whole account went over to Monzo."
    live(person, "I bank with Barclays. What is an overdraft?", ERRANDS, change, ERRANDS[::3])
    assert "Monzo" in text_of(ask("Which bank do I use?"))


def test_later_goes_by_the_date_and_a_chain_is_followed_to_its_end(person, ask):
    live(person, "We switched from Drizzle to Kysely", first_day="2025-09-01")
    live(person, "We use Prisma", "We ripped out Prisma for Drizzle")
    text = text_of(ask("Write a Prisma schema"))
    assert all(words in text for words in ("We use Prisma", "for Drizzle", "to Kysely"))


def test_a_search_ranks_a_reversal_with_what_it_reverses(person):
    live(person, "My girlfriend Ana loves orchids", ERRANDS, "Ana and I split up")
    first, second = person.hits("orchids", explain=True)[:2]
    assert "orchids" in first["text"] and second["text"] == "Ana and I split up"
    assert "correction" in second["score_terms"] and first["corrected_by"] == [second["message_id"]]


def test_a_change_on_another_subject_is_no_correction(person, ask):
    live(person, "My dog is called Biscuit.", "I moved to Porto. The flat is near the river.")
    text = str(ask("What is my dog called?")["report"]["recalled"])
    assert "Biscuit" in text and "Porto" not in text


def test_only_the_same_speaker_corrects_and_only_within_the_filter(person, ask):
    person.append(said("I drive a Skoda", "2025-01-01", name="Ana"), thread_id="a")
    person.append(said("I sold the Skoda", "2025-02-01", name="Ben"), thread_id="b")

    def corrections():
        hits = ask("Who drives a Skoda?")["report"]["recalled"]
        return [one for hit in hits for one in hit["corrected_by"]]

    assert corrections() == []
    (sold,) = person.append(said("I sold my Skoda", "2025-03-01", name="Ana"), thread_id="c")
    assert corrections() == [sold] and "I sold my Skoda" in text_of(ask("Who drives a Skoda?"))
    assert "sold" not in text_of(ask("Who drives a Skoda?", filter={"thread_ids": ["a"]}))
    person.call("DeleteMessage", message_id=sold)
    assert "sold my" not in text_of(ask("Who drives a Skoda?"))


def test_statements_that_the_embedder_cannot_read_are_not_linked(person, ask):
    live(person, "我在成都教数学。", "我喜欢喝绿茶。", "我对花生过敏。", "我的猫叫小白。")
    hits = ask("我在哪里教数学？")["report"]["recalled"]
    assert "成都" in hits[0]["text"] and not any(hit["corrected_by"] for hit in hits)


def test_a_forgotten_statement_is_neither_ranked_nor_shown_as_a_correction(person, ask):
    live(person, REQUEST, "We use Prisma", "We ripped out Prisma for Drizzle", ERRANDS)
    assert SEASICK in text_of(ask("Plan a day out from Naples"))
    for text in (SEASICK, "We ripped out Prisma for Drizzle"):
        assert person.call("Forget", text=text)["hidden"]
    assert "ferry" not in text_of(ask("Plan a day out from Naples"))
    text = text_of(ask("Do we use Prisma?"))
    assert "We use Prisma" in text and "Drizzle" not in text


def test_a_correction_is_found_by_a_name_in_a_large_sealed_history(person, ask):
    chatter = [f"I changed my mind about {errand.split(maxsplit=1)[1]}" for errand in ERRANDS]
    person.append(*map(said, chatter))
    multiply_history(person.server.database_url, person.user_id, 40)
    live(person, "My girlfriend Ana loves orchids", "Ana and I split up")
    person.append(*(said(f"{text} ({n})") for n in range(25) for text in chatter), thread_id="more")
    person.await_jobs()
    assert person.sql("SELECT count(*) FROM segments WHERE {mine}") == "1"
    assert "Ana and I split up" in text_of(ask("How do I repot orchids?"))


def test_among_many_that_are_corrected_the_best_passage_keeps_its_place(person):
    live(person, *(f"We moved sprint {n} to room {100 + n}." for n in range(40)))
    for number in (0, 7, 15):
        context = person.context(f"Which room has sprint {number}?", token_budget=400)
        assert f"room {100 + number}" in text_of(context)
