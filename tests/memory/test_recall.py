"""What a search or a context finds, on the fast path and the slow."""

import pytest

from backstory.errors import InvalidArgument
from tests.memory.person import Person, said, text_of

SMALL_TALK = [
    "The train was late again this morning.",
    "We repainted the kitchen in a pale green.",
    "My brother is learning the cello.",
    "The quarterly report needs two more charts.",
    "It rained all through the football match.",
    "Our printer jams on thick paper.",
]


@pytest.fixture(params=["PATH_FAST", "PATH_SLOW"])
def find(request, person):
    def hits(query, **fields):
        person.warm()
        retrieval = {"index_cache": request.param == "PATH_FAST"}
        reply = person.call("Search", query=query, retrieval=retrieval, **fields)
        assert reply["path"] == request.param
        return reply["hits"]

    return hits


def apart(person, *items):
    """Each in a thread of its own, so that none has neighbours."""
    messages = [said(item) if isinstance(item, str) else item for item in items]
    return [person.append(item, thread_id=f"t{n}")[0] for n, item in enumerate(messages)]


@pytest.mark.parametrize(
    ("query", "wanted", "others"),
    [
        ("花生", "我对花生过敏", ["今天天气很好", "我喜欢喝茶", "他在学习生物"]),
        ("猫", "私は猫を飼っています", ["今日は雨です", "明日は東京に行きます"]),
        ("ถั่วลิสง", "ฉันแพ้ถั่วลิสง", ["วันนี้อากาศดี", "ฉันชอบดื่มชา"]),
        ("땅콩", "나는 땅콩에 알레르기가 있어요", ["오늘 날씨가 좋아요", "차를 좋아해요"]),
        ("zoe cafe", "We met at Zoë's café", ["We met at the zoo", "The cake was dry"]),
        ("ERR_CONN_4471", "It threw ERR_CONN_4471", ["It threw ERR_CONN_4472", "A conn err"]),
        ("v2.10.3", "We shipped v2.10.3", ["We shipped v2.3.10", "We shipped v2.10.4"]),
        ("src/db/pool.py", "Look in src/db/pool.py", ["Look in src/pool/db.py", "A db pool"]),
        ("Which pet do I own?", "My beagle chewed the sofa", []),
    ],
)
def test_first_hit(person, find, query, wanted, others):
    apart(person, wanted, *others, *SMALL_TALK)
    assert find(query)[0]["text"] == wanted


def test_an_answer_is_found_through_its_question(person, find):
    person.append(*SMALL_TALK, "Did you ever get your passport renewed?", "Yes, last Tuesday!")
    person.append(*SMALL_TALK)
    assert "Yes, last Tuesday!" in [hit["text"] for hit in find("passport renewal", limit=3)]


def test_a_turn_that_carries_on_favours_how_the_work_began(person, find):
    began = "I want to walk the Camino in May."
    for text in (began, "Are wool socks good on the Camino?", "Should I take poles on the Camino?"):
        person.append(text, "Here is what I would do.", thread_id="camino")
    apart(person, *SMALL_TALK)
    asked = "What gear is left to buy for the Camino?"
    bare, carrying_on = (
        next(hit for hit in find(turn, explain=True) if hit["text"] == began)["score_terms"]
        for turn in (asked, f"Hello again. The boots came. {asked}")
    )
    assert carrying_on["priors"] > bare["priors"] + 0.5


def test_threads_that_interleave_rank_as_if_they_did_not(person, memory):
    threads = {"a": SMALL_TALK[:3], "b": SMALL_TALK[3:]}
    other = Person(memory, person.user_id + "-other")
    for thread, texts in threads.items():
        person.append(*(said(text, "2024-01-01") for text in texts), thread_id=thread)
    for place in range(3):
        for thread, texts in threads.items():
            other.append(said(texts[place], "2024-01-01"), thread_id=thread)
    one, two = ({hit["text"]: hit["score"] for hit in p.hits("kitchen")} for p in (person, other))
    assert one == pytest.approx(two, abs=1e-4)


def test_a_relative_date_belongs_to_its_own_day(person, find):
    apart(
        person,
        said("I saw the dentist yesterday", "2021-03-04"),
        said("I saw the optician yesterday", "2021-09-10"),
        said("I saw the physio yesterday", "2022-03-04"),
    )
    best = find("Whom did I see on 3 March 2021?", explain=True)[0]
    assert "dentist" in best["text"] and best["score_terms"]["dates"] > 0


@pytest.mark.parametrize(
    "query",
    ["the server on port 2019", "printer in March 1987", "99999999 days ago", "31 February"],
)
def test_a_date_never_filters(person, find, query):
    apart(person, *SMALL_TALK)
    assert len(find(query)) == len(SMALL_TALK)


@pytest.mark.parametrize(
    "boost", [{"importance": 1}, {"pinned": True}, {"created_at": "2024-06-01T00:00:00Z"}]
)
def test_importance_a_pin_or_recency_decides_between_equals(person, find, boost):
    for first, second in (("4417", "8823"), ("8823", "4417")):
        person.call("EraseUser")
        texts = [said(f"The door code is {code}", "2024-01-01") for code in (first, second)]
        apart(person, texts[0] | boost, texts[1])
        assert first in find("What is the door code?")[0]["text"]


def test_filters_and_a_minimum_score(person, find):
    person.append(said("Tea at the office", "2023-05-01", metadata={"app": "web"}), "Tea is good")
    person.append(said("Tea in the garden", "2024-05-01"), agent="coach", thread_id="other")

    def texts(**wanted):
        return sorted(hit["text"] for hit in find("tea", filter=wanted))

    assert texts(agents=["coach"]) == texts(thread_ids=["other"]) == ["Tea in the garden"]
    assert texts(roles=["assistant"]) == ["Tea is good"]
    assert texts(metadata={"app": "web"}) == ["Tea at the office"]
    assert texts(since="2024-01-01T00:00:00Z", until="2025-01-01T00:00:00Z") == [
        "Tea in the garden"
    ]
    assert find("quantum chromodynamics", min_score=0.2) == []


def test_near_duplicates_take_one_place_with_the_latest_date(person, find):
    text = "The boiler is serviced every autumn by the same plumber"
    apart(
        person, said(text, "2022-01-01"), said(text + "!", "2024-01-01"), said(text, "2023-01-01")
    )
    assert [hit["created_at"][:4] for hit in find("boiler")] == ["2024"]


@pytest.mark.parametrize(
    "pair",
    [("The staging port is 8081", "The staging port is 8082"), ("I am vegan", "I am not vegan")],
)
def test_texts_that_differ_in_meaning_are_no_duplicates(person, find, pair):
    apart(person, *pair)
    assert {hit["text"] for hit in find(pair[0])} == set(pair)


def test_a_repeated_question_is_not_echoed_but_its_answer_is_recalled(person):
    question = "Which wine goes best with a mushroom risotto?"
    asked, _ = person.append(question, "A light Pinot Noir suits it.", thread_id="old")
    context = person.context(question, explain=True)
    assert text_of(context).count(question) == 1 and "Pinot Noir" in text_of(context)
    assert {"message_id": asked, "reason": "echo", "score": 0} in context["report"]["omissions"]
    assert question in person.search(question)


def test_a_follow_up_is_searched_with_the_turns_before_it(person):
    apart(person, "My second marathon was in Rotterdam.", *SMALL_TALK, "The second lock is stuck.")
    person.append("Where did I run my first marathon?", "In Berlin.")
    context = person.context("and the second one?", thread_id="main")
    assert "Rotterdam" in context["report"]["recalled"][0]["text"]


def test_little_is_added_when_nothing_is_relevant(person):
    apart(person, *SMALL_TALK)
    assert len(person.context("Prove the Pythagorean theorem")["report"]["recalled"]) <= 1
    assert "cello" in text_of(person.context("What does my brother play?"))


def test_explain_accounts_for_the_messages_that_the_caller_names(person):
    ids = apart(person, *SMALL_TALK)
    (shown,) = person.append("The cello needs new strings.")
    named = [shown, ids[0], "no-such-id"]
    report = person.context(
        "Who plays the cello?",
        thread_id="main",
        explain_message_ids=named,
        recall={"filter": {"thread_ids": ["main", "t2"]}},
    )["report"]
    reasons = {omission["message_id"]: omission["reason"] for omission in report["omissions"]}
    assert [reasons[key] for key in named] == ["in_window", "filtered", "not_found"]
    assert report["recalled"][0]["score_terms"]["meaning"] > 0


def test_pages_give_every_message_once_and_in_order(person):
    texts = [f"The night ferry to island {n} was {n * 7} minutes late." for n in range(90)]
    ids = person.append(*texts, *SMALL_TALK)
    person.warm()
    for is_cached in (True, False):
        asked = {"query": "night ferry", "limit": 20, "retrieval": {"index_cache": is_cached}}
        hits, token = [], ""
        while token or not hits:
            page = person.call("Search", page_token=token, **asked)
            hits, token = hits + page["hits"], page["next_page_token"]
        assert sorted(hit["message_id"] for hit in hits) == sorted(ids)
        assert {hit["text"] for hit in hits[:90]} == set(texts)
        scores = [hit["score"] for hit in hits]
        assert scores == pytest.approx(sorted(scores, reverse=True))


def test_a_page_token_belongs_to_its_search(person):
    apart(person, *SMALL_TALK)
    token = person.call("Search", query="cello", limit=2)["next_page_token"]
    for query, sent in (("printer", token), ("cello", token[:-6]), ("cello", "?")):
        with pytest.raises(InvalidArgument, match="page_token"):
            person.call("Search", query=query, page_token=sent)


def test_a_hit_gives_its_range_in_its_message(person, find):
    content = "🦉 " + " ".join(SMALL_TALK * 3) + " The spare key is under the geranium."
    apart(person, content)
    (hit,) = find("geranium")
    assert hit["start"] > 0 and content[hit["start"] : hit["finish"]] == hit["text"]


def test_a_range_counts_phone_numbers_as_they_are_given_back(person):
    rows = [f"Branch {n} answers on +1 415 555 01{n:02} every weekday." for n in range(40)]
    content = " ".join([*rows, "The spare key is under the geranium, or call +1 415 555 0177."])
    person.append(content)
    question = "Where is the spare key?"
    hits = person.hits(question), person.context(question, explain=True)["report"]["recalled"]
    for hit, *_ in hits:
        assert hit["start"] > 0 and content[hit["start"] : hit["finish"]] == hit["text"]
