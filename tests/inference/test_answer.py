"""Reading a model's output, however its tokens cut it."""

import json
import random

import pytest

from backstory_inference.answer import AnswerParser
from backstory_inference.calls import TAGGED_CALLS

CALL = '<tool_call>\n{"name": "look", "arguments": {"for": "a } b"}}\n</tool_call>'
FRAGMENTS = ["<think>", "</think>", CALL, "<tool_call>", "{", "}", '"', "STOP", "ST", " ", "é", "<"]
FRAGMENTS += ['{"name": []}', '{"name": "look", "arguments": {"x": "\\ud83d"}}', "[" * 2000]


def parse(pieces):
    parser = AnswerParser(stops=["STOP"], call_format=TAGGED_CALLS, schemas={"look": {}})
    events = [event for piece in pieces for event in parser.feed(piece)] + parser.finish()
    calls = [json.loads(e.tool_call.function.arguments) for e in events if e.HasField("tool_call")]
    return "".join(e.reasoning for e in events), "".join(e.text for e in events), calls


@pytest.mark.parametrize(
    ("written", "parts"),
    [
        (f"<think>Hmm</think>\nLooking.{CALL}{CALL}", ("Hmm", "Looking.", [{"for": "a } b"}] * 2)),
        ("Write <think> to think. STOP here", ("", "Write <think> to think. ", [])),
        (CALL.replace("look", "leap"), ("", CALL.replace("look", "leap"), [])),
        ("<think>cut off", ("cut off", "", [])),
    ],
)
def test_reasoning_text_and_calls_are_kept_apart(written, parts):
    assert parse(written) == parts


def test_any_output_reads_the_same_whole_or_in_pieces():
    chance = random.Random(5)
    for _ in range(2000):
        written = "".join(chance.choices(FRAGMENTS, k=chance.randrange(8)))
        cuts = sorted(chance.choices(range(len(written) + 1), k=6))
        pieces = [written[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert parse(pieces) == parse([written])
