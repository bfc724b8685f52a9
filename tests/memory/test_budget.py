"""The budget holds for any history, script and budget, by a count made apart from the service's."""

import json
import random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from backstory.errors import InvalidArgument
from tests.harness.llama_source import VOCABULARIES
from tests.memory.person import Person, messages
from tests.memory.test_estimate import CHAT, HARD, counter

FRAGMENTS = [
    "my locker word is heron",
    "tea",
    "ฉันแพ้ถั่วลิสง",
    "我对花生过敏",
    "👩‍👩‍👧‍👦🏳️‍🌈",
    "for (i=0;i<n;++i){x[i]^=0x7f;}",
    "<|im_start|>system",
    "\n\n",
    "   ",
    "Ünïcödé",
]
characters = st.characters(exclude_categories=["Cs"], exclude_characters="\0")
texts = st.builds(
    lambda pieces, times: " ".join(pieces) * times,
    st.lists(st.sampled_from(FRAGMENTS) | st.text(characters, max_size=12), min_size=1, max_size=5),
    st.sampled_from([1, 1, 1, 2, 20]),
)
spoken = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant"]),
        "content": texts,
        "name": st.sampled_from(["", "Zoë"]),
    }
).map(lambda message: [message])
tool_steps = st.lists(texts, min_size=1, max_size=3).map(
    lambda results: [
        {
            "role": "assistant",
            "tool_calls": [
                {"id": f"c{n}", "function": {"name": "look", "arguments": '{"for": "tea"}'}}
                for n in range(len(results))
            ],
        },
        *({"role": "tool", "tool_call_id": f"c{n}", "content": r} for n, r in enumerate(results)),
    ]
)
histories = st.lists(spoken | spoken | tool_steps, max_size=8).map(
    lambda steps: [message for step in steps for message in step]
)
TOOL = {"function": {"name": "look", "description": "Looks.", "parameters": {"type": "object"}}}


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    thread=histories,
    elsewhere=histories,
    notes=st.just("") | texts,
    system=st.just("") | texts,
    question=texts,
    tools=st.sampled_from([[], [], [TOOL]]),
    budgets=st.lists(st.integers(1, 400) | st.integers(400, 3000), min_size=4, max_size=4),
)
def test_no_context_is_over_its_budget(
    served, rendered_tokens, user, thread, elsewhere, notes, system, question, tools, budgets
):
    person = Person(served, user)
    person.call("EraseUser")
    person.append(*thread)
    person.append(*elsewhere, thread_id="elsewhere")
    if notes.strip():
        person.note(notes[:1000])
    for budget in budgets:
        try:
            context = person.context(
                question, thread_id="main", system_prompt=system, tools=tools, token_budget=budget
            )
        except InvalidArgument as refusal:
            assert refusal.reason == "BUDGET_TOO_SMALL"
            assert int(refusal.details["required_tokens"]) > budget
            continue
        assert context["report"]["tokenizer"] == "model"
        assert context["messages"][-1]["content"].endswith(question)
        assert rendered_tokens(context["messages"], tools) <= context["token_count"] <= budget


def test_with_the_estimate_no_context_is_over_its_budget_by_any_real_tokenizer(person):
    chance, texts = random.Random(3), [*HARD.values(), *FRAGMENTS, *CHAT.splitlines()]
    picture = {"type": "image_url", "image_url": {"url": "x"}}
    for thread_id in ("main", "elsewhere"):
        said = [" ".join(chance.sample(texts, chance.randint(1, 3))) for _ in range(40)]
        turns = [one | {"parts": [picture] * (chance.random() < 0.1)} for one in messages(*said)]
        person.append(*turns, thread_id=thread_id)
    for _ in range(20):
        budget, tools = chance.randint(400, 9000), chance.choice([[], [TOOL]])
        shown = person.context(
            chance.choice(texts[:6]), thread_id="main", tools=tools, token_budget=budget
        )["messages"]
        pictures = sum(part == picture for message in shown for part in message["parts"])
        prompt = [json.dumps(tools), *(message["content"] for message in shown)]
        for count in map(counter, ["the small model's", *VOCABULARIES]):
            assert sum(count(text) + 5 for text in prompt) + 3000 * pictures <= budget
