"""The token estimate, against the tokenizers of real models."""

import argparse
import json
import textwrap
from pathlib import Path

import pytest

from backstory.tools import ALL_TOOLS
from backstory_memory.models.tokens.estimate import estimate_tokens
from benchmarks.scoring import count_tokens
from tests.harness.llama_source import VOCABULARIES, token_counter
from tests.harness.tools import ROOT

CHAT = """\
My sister Ingrid moved to Lisbon in March, and I promised that I'd visit before the summer ends.
Could you help me plan four days there? I don't eat shellfish, and I would rather walk than drive.
Of course. Start in Alfama, where the streets are steep but quiet in the morning, and leave the
museums for the afternoon, when it's too hot to be outside. Would you like a day by the sea as well?
"""
TOOLS = [
    {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    for tool in ALL_TOOLS.values()
]
TEXTS = {
    "chat": CHAT,
    "formal prose": " ".join((ROOT / "LICENSE").read_text().split()),
    "json": (ROOT / "tests/client/samples/chatgpt.json").read_text(),
    "tool schemas": json.dumps(TOOLS),
    "indented tool schemas": json.dumps(TOOLS, indent=2),
    "code": Path(argparse.__file__).read_text()[-20_000:] + Path(textwrap.__file__).read_text(),
}
HARD = {
    "drugs": "The patient was on apixaban and bisoprolol, and we changed her from omeprazole to "
    "pantoprazole, with levothyroxine, empagliflozin, hydroxychloroquine and ustekinumab.",
    "slang": "ngl that was sooo sus lmaooo, u deffo shouldve yeeted it tbh, innit bruv",
    "names": "We had Oluwadamilare, Przemyslaw, Siobhan, Xochitl and Tsitsi from Llanfairfechan.",
    "botany": "It is the glabrous, pinnatifid leaf of a saxifrage, with zygomorphic corollas.",
    "finnish": "Huomenna menemme kirjastoon lainaamaan lapsille uusia kirjoja ja sarjakuvia.",
    "identifiers": "kubectl -n istio-sys get cfgmap | xargs grep -c pthread_mutexattr_setpshared",
}
EACH_VOCABULARY = pytest.mark.parametrize("vocabulary", ["the small model's", *VOCABULARIES])


def counter(vocabulary):
    return token_counter(vocabulary) if vocabulary in VOCABULARIES else count_tokens


@EACH_VOCABULARY
def test_the_estimate_is_not_low_on_rare_words(vocabulary):
    ratios = {
        kind: estimate_tokens(text) / counter(vocabulary)(text) for kind, text in HARD.items()
    }
    assert min(ratios.values()) >= 1, ratios


@EACH_VOCABULARY
def test_the_estimate_errs_high_by_no_more_than_half(vocabulary):
    count = counter(vocabulary)
    ratios = {kind: estimate_tokens(text) / count(text) for kind, text in TEXTS.items()}
    assert all(1 <= ratio <= 1.5 for ratio in ratios.values()), ratios
