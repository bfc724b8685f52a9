"""The facts that a model proposes, and the check that the user's own words support them."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from backstory.v1.facts_pb2 import Fact
from backstory_memory.statements.assertions import Assertion, assertions
from backstory_memory.statements.evidence import is_allergen, is_place, is_product, may_be_name
from backstory_memory.statements.rules import KINDS, claim_of, claims_in
from backstory_memory.storage.statements import TYPES, Claim, plain
from backstory_memory.text import Language
from backstory_memory.text.statements import find_statements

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
                        "ended": {"type": "boolean"},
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
_ENDING = re.compile(
    r"\b(?:no longer|any ?more|quit|left|stopped|sold|dropped|ditched|ripped out|gave (?:up|away)"
    r"|got rid|cancell?ed|ended|finished|died|passed away|split up|broke up|divorced|retired"
    r"|replaced|switched|moved (?:out|away|off)|used to|closed|lost)\b",
    re.IGNORECASE,
)
_AVERSION = re.compile(r"dislike|hate|avoid|intoleran|cannot|can_t")
_CLAUSE_BREAK = re.compile(r"[,;:—–]| (?:but|and|so) ")
_EVIDENCE = {"home": is_place, "hometown": is_place, "name": may_be_name, "allergy": is_allergen}
_WHO_THE_USER_IS = ("name", "home", "hometown", "job", "employer", "diet")


class Proposal(NamedTuple):
    type: str
    key: str
    value: str
    ended: bool


def parse_proposals(answer: str) -> tuple[list[Proposal], bool]:
    """What can be saved from an answer, fenced or cut off, and whether it held a whole list."""
    answer = _THINKING.sub("", answer)
    proposals = []
    for found in _FLAT_OBJECT.findall(answer):
        with suppress(ValueError, KeyError, RecursionError):
            fields: dict[str, Any] = json.loads(found)
            texts = fields["type"], fields["key"], fields["value"]
            if all(isinstance(text, str) for text in texts) and texts[0] in TYPES:
                proposals.append(Proposal(*texts, ended=fields.get("ended") is True))
    return proposals, _WHOLE_LIST.search(answer) is not None


def last_list(reasoning: str) -> str:
    """A model that answers inside its reasoning may draft several lists, and means the last."""
    return reasoning[max(reasoning.rfind('"facts"'), 0) :]


def stated_sentences(message: str, language: Language) -> list[Assertion]:
    """What the model reads: each sentence that holds a statement, as far as it is asserted."""
    ranges = find_statements(message, language)
    asserted = {said.start: said for said in assertions(message)} if ranges else {}
    found = []
    for start, finish in ranges:
        around = [s for s in asserted.values() if s.start < finish and start < s.finish]
        # A remark at the end of a question is in no assertion, which stops where a question starts.
        is_aside = message[finish - 1] == "?" and not any(
            message[start:finish].rstrip("?") in said.text for said in around
        )
        found += [Assertion(message[start : finish - 1], start, finish)] if is_aside else around
    return list(dict.fromkeys(found))


def supported(
    proposal: Proposal, said: Sequence[Assertion], known: Sequence[Fact], language: Language
) -> Claim | None:
    """The value must stand in a sentence word for word, beside a word of its key.

    To change or end a known fact, the sentence may name its old value in place of its key.
    """
    key, value = _key(proposal.key), " ".join(proposal.value.split()).rstrip(".!")
    fact = next((fact for fact in known if _key(fact.key) == key), None)
    if not language.terms(value) or len(value) > _LONGEST_VALUE:
        return None
    for sentence in said:
        if not proposal.ended:
            claim = _stated(Claim(proposal.type, key, value), fact, sentence, language)
        elif fact and _ends(fact, sentence.text, language):
            claim = Claim(fact.type, fact.key, fact.value, denies=True)
        else:
            claim = None
        if claim:
            return claim._replace(start=sentence.start, finish=sentence.finish)
    return None


def is_read_by_rules(claim: Claim, said: Sequence[Assertion]) -> bool:
    """Under a key of the model's own it would be a second fact, which nothing supersedes."""
    return not claim.denies and any(
        plain(read.value) == plain(claim.value)
        for sentence in said
        if sentence.start == claim.start
        for read in claims_in(sentence)
    )


def _stated(claim: Claim, fact: Fact | None, said: Assertion, language: Language) -> Claim | None:
    text = said.text
    if not (found := _find(claim.value, text)):
        return None
    before, value = text[: found.start()], found[0]
    if language.is_negated(_CLAUSE_BREAK.split(before)[-1]) and not _AVERSION.search(claim.key):
        return None
    around = f"{before} {text[found.end() :]}"
    if not (_names(claim.key, around, language) or (fact and _find(fact.value, around))):
        return None
    if claim.key in KINDS:
        # "My sister's name is Ada" has the word "name" too.
        is_evident = claim.key not in _EVIDENCE or _EVIDENCE[claim.key](value)
        if _OF_SOMEONE_ELSE.search(text) or not is_evident or (fact and is_product(value)):
            return None
        # The rules passed these words over, so they may be an idiom.
        return claim_of(claim.key, value)._replace(unsure=claim.key in _WHO_THE_USER_IS)
    if fact and ":" in fact.key:
        return claim_of(fact.key.partition(":")[0], value)._replace(type=fact.type)
    return Claim(fact.type, fact.key, value) if fact else claim._replace(value=value)


def _ends(fact: Fact, text: str, language: Language) -> bool:
    if fact.key in _WHO_THE_USER_IS:
        # "I left Leeds at five" ends nothing, and the rules know the ways that do.
        return bool(_find(fact.value, text) and re.search(r"no longer|any ?more", text))
    is_named = _find(fact.value, text) or (":" not in fact.key and _names(fact.key, text, language))
    return bool(is_named and _ENDING.search(text))


def _key(proposed: str) -> str:
    # Or `my_cat` and `cat` would be two facts, and neither would supersede the other.
    return _DETERMINER.sub("", "_".join(re.findall(r"\w+", proposed.lower())))[:_LONGEST_KEY]


def _find(value: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)


def _names(key: str, text: str, language: Language) -> bool:
    return not set(language.terms(key.replace("_", " "))).isdisjoint(language.terms(text))
