"""The facts that a model proposes, and the check that the user's own words support them."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from backstory_memory.facts.assertions import Assertion, assertions
from backstory_memory.facts.rules import KINDS, claim_of, read_claims
from backstory_memory.language import Language
from backstory_memory.storage.statements import TYPES, Claim

_LONGEST_KEY, _LONGEST_VALUE = 40, 80
SCHEMA = json.dumps(
    {
        "type": "object",
        "required": ["facts"],
        "additionalProperties": False,
        "properties": {
            "facts": {
                "type": "array",
                "maxItems": 5,
                "items": {
                    "type": "object",
                    "required": ["type", "key", "value"],
                    "additionalProperties": False,
                    "properties": {
                        "type": {"enum": TYPES},
                        "key": {"type": "string", "maxLength": _LONGEST_KEY},
                        "value": {"type": "string", "maxLength": _LONGEST_VALUE},
                    },
                },
            }
        },
    }
)
_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_FLAT_OBJECT = re.compile(r"\{[^{}]*\}")
_WHOLE_LIST = re.compile(r"\[\s*\]|\}\s*\]")
_DETERMINER = re.compile(r"^(?:my|our|the|user_s|users?)_(?=\w\w)")
_OF_SOMEONE_ELSE = re.compile(r"\b(?:my|our|his|her|their|he|she|they)\b", re.IGNORECASE)


class Proposal(NamedTuple):
    type: str
    key: str
    value: str


def parse_proposals(answer: str) -> tuple[list[Proposal], bool]:
    """What can be saved from an answer, fenced or cut off, and whether it held a whole list."""
    answer = _THINKING.sub("", answer)
    proposals = []
    for found in _FLAT_OBJECT.findall(answer):
        with suppress(ValueError, KeyError, RecursionError):
            fields: dict[str, Any] = json.loads(found)
            proposal = Proposal(fields["type"], fields["key"], fields["value"])
            if all(isinstance(field, str) for field in proposal) and proposal.type in TYPES:
                proposals.append(proposal)
    return proposals, _WHOLE_LIST.search(answer) is not None


def open_assertions(message: str, language: Language) -> list[Assertion]:
    """The statements about the writer that the rules made nothing of. Only these need a model."""
    read = {claim.start for claim in read_claims(message)}
    return [
        said
        for said in assertions(message)
        if said.start not in read
        and language.is_first_person(said.text)
        and not language.is_negated(said.text)
    ]


def supported(proposal: Proposal, said: Sequence[Assertion], language: Language) -> Claim | None:
    """The value must stand in a sentence word for word, beside a word of its key."""
    key = "_".join(re.findall(r"\w+", proposal.key.lower()))
    # Or `my_cat` and `cat` would be two facts, and neither would supersede the other.
    key = _DETERMINER.sub("", key)[:_LONGEST_KEY]
    value = " ".join(proposal.value.split()).rstrip(".!")
    if not language.terms(value) or len(value) > _LONGEST_VALUE:
        return None
    for text, start, finish in said:
        found = re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)
        if not found:
            continue
        around = f"{text[: found.start()]} {text[found.end() :]}"
        if set(language.terms(key.replace("_", " "))).isdisjoint(language.terms(around)):
            continue
        if key not in KINDS:
            return Claim(proposal.type, key, found[0], False, start, finish)
        # "My sister's name is Ada" has the word "name" too.
        if not _OF_SOMEONE_ELSE.search(text):
            return claim_of(key, found[0])._replace(start=start, finish=finish)
    return None
