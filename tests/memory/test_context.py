import pytest

from backstory.errors import InvalidArgument
from tests.memory.person import text_of

CALLS = [
    {"id": f"c{n}", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    for n in range(3)
]
TOOL_STEP = [
    {"role": "assistant", "tool_calls": CALLS},
    *({"role": "tool", "tool_call_id": call["id"], "content": "mild and dry"} for call in CALLS),
]
NO_RECALL = {"max_tokens": 0}


def test_stable_text_comes_first_and_recall_inside_the_last_user_message(person):
    person.append("My locker code word is heron", thread_id="last week")
    person.append("Good morning", "Good morning to you")
    person.note("Call her Captain")
    context = person.context("What is my locker code word?", thread_id="main", system_prompt="Hi.")
    system, *window, question = context["messages"]
    assert system["content"].startswith("Hi.") and "Call her Captain" in system["content"]
    assert [message["content"] for message in window] == ["Good morning", "Good morning to you"]
    assert question["role"] == "user" and "heron" in question["content"]
    assert question["content"].endswith("What is my locker code word?")
    assert not context["truncated"] and not context["degraded"]


def test_the_sections_add_up(person):
    person.append("My locker code word is heron", thread_id="last week")
    person.append("Good morning")
    tools = [{"function": {"name": "weather", "parameters": {"type": "object"}}}]
    context = person.context("My locker word?", thread_id="main", tools=tools, token_budget=900)
    usage = context["report"]["usage"]
    assert (usage.pop("budget"), usage.pop("total")) == (900, context["token_count"])
    assert sum(usage.values()) == context["token_count"]
    assert all(usage[section] for section in ("system", "tools", "new_turn", "window", "recall"))


def test_a_long_thread_loses_its_oldest_and_leaves_room_for_recall(person):
    person.append("My locker code word is heron", *[f"Small talk, part {n}." for n in range(99)])
    context = person.context("What is my locker code word?", thread_id="main", token_budget=400)
    assert context["truncated"] and context["token_count"] <= 400
    assert context["messages"][-2]["content"] == "Small talk, part 98."
    assert "heron" in context["messages"][-1]["content"]
    shown = sum(message["content"].startswith("Small") for message in context["messages"][:-1])
    assert context["report"]["messages_left_out"] == 100 - shown


def test_a_full_window_keeps_its_start_for_several_turns(person):
    person.append(*[f"Small talk, part {n}." for n in range(100)])
    starts = []
    for n in range(20):
        person.append(f"A question, number {n}?", "An answer.")
        context = person.context("More?", thread_id="main", max_window_tokens=800, recall=NO_RECALL)
        assert 400 <= context["report"]["usage"]["window"] <= 800
        starts.append(context["messages"][0]["id"])
    assert 1 < len(set(starts)) <= 7


def test_the_wrapping_of_tiny_memories_counts(person):
    person.append(
        *(
            {
                "role": "user",
                "name": f"Speaker {n}",
                "content": f"tea {n}",
                "created_at": f"{1980 + n}-03-04T00:00:00Z",
            }
            for n in range(40)
        )
    )
    context = person.context("tea", token_budget=200)
    assert 0 < len(context["report"]["recalled"]) < 40
    alone = person.context(context["messages"][-1]["content"], recall=NO_RECALL)
    assert alone["token_count"] == context["token_count"] <= 200


def test_a_best_hit_too_large_for_the_budget_gives_its_best_passage(person):
    filler = [
        f"Paragraph {n} is about the weather. " + "It rained all day. " * 12 for n in range(30)
    ]
    filler[17] = "The locker code word is heron, and it must not be forgotten by anyone."
    person.append("\n\n".join(filler))
    context = person.context("What is the locker code word?", token_budget=300)
    assert "heron" in text_of(context) and context["token_count"] <= 300


def test_a_turn_that_cannot_fit_is_refused_with_both_counts(person):
    with pytest.raises(InvalidArgument, match=r"need \d+ tokens, but the budget is 50") as refusal:
        person.context("a long question " * 20, system_prompt="Be brief.", token_budget=50)
    assert refusal.value.reason == "BUDGET_TOO_SMALL"


def test_a_tool_call_and_its_results_stay_or_go_together(person):
    person.append("What is the weather?", *TOOL_STEP, {"role": "assistant", "content": "Mild."})
    counts = set()
    for window in range(10, 260, 7):
        context = person.context("?", thread_id="main", max_window_tokens=window, recall=NO_RECALL)
        counts.add(sum(bool(m["tool_calls"] or m["tool_call_id"]) for m in context["messages"]))
    assert counts == {0, 4}


def test_a_turn_of_tool_results_keeps_its_call_and_its_question(person):
    person.append("What is the weather?", TOOL_STEP[0])
    context = person.context(*TOOL_STEP[1:], thread_id="main", max_window_tokens=1)
    assert [m["role"] for m in context["messages"]] == ["user", "assistant", "tool", "tool", "tool"]


def test_a_turn_that_is_stored_already_is_shown_once(person):
    ids = person.append("Hello", "Hi", "What now?")
    expected = ["Hello", "Hi", "What now?"]
    for turn in ([], [{"role": "user", "content": "What now?", "id": ids[-1]}]):
        context = person.context(*turn, thread_id="main")
        assert [message["content"] for message in context["messages"]] == expected


def test_recall_can_be_capped_narrowed_or_turned_off(person):
    person.append("The staging locker word is heron", agent="ops")
    person.append("The gym locker word is otter", agent="coach")

    def recalled(**recall):
        return text_of(person.context("What is the locker word?", recall=recall))

    assert "heron" in recalled() and "otter" in recalled()
    assert "heron" in recalled(filter={"agents": ["ops"]})
    assert "otter" not in recalled(filter={"agents": ["ops"]})
    assert recalled(max_tokens=0) == recalled(max_tokens=5) == "What is the locker word?"
