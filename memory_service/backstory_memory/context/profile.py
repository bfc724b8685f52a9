"""Chooses the lines of the standing profile that a context shows, and writes them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from backstory.v1.context_pb2 import AssembleContextRequest, ProfileOptions
from backstory.v1.facts_pb2 import ProfileLine
from backstory.v1.message_pb2 import Message
from backstory_memory.context.request import wants_recall
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.statements.profile import kind_of

HEADING = "The user's profile:"
# Beyond its newest few, a kind's lines wait until every other kind has had its turn.
_FIRST_OF_A_KIND = {"allergy": 10, "instruction": 3}
_FIRST_OF_OTHER_KINDS = 2
_MOST_MISFITS = 8
_SHARE_OF_BUDGET = 8
_LONGEST_QUESTION = 200

_ASKS_FOR_PROFILE = re.compile(
    r"\b(?:know|remember|recall|learn(?:ed|t)|stored?|saved?|got|have|tell me(?: \w+)?)"
    r"(?: so far)? (?:about|of|on) (?:me|myself)\b|\bwho (?:am i|i am)\b"
    r"|\b(?:describe|summari[sz]e) me\W*$|\b(?:show|what's|what is)(?: in| me)? my profile\W*$"
    r"|\bwas wei(?:ß|ss)t du über mich\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class ProfileOffer:
    lines: Sequence[ProfileLine] = ()
    # What it may take, apart from pinned lines, and what it may take with them.
    usual_tokens: int = 0
    most_tokens: int = 0


def wants_profile(request: AssembleContextRequest, default_tokens: int) -> bool:
    """A request that turns recall off gets no profile either, unless it asks for one."""
    if request.profile.HasField("max_tokens"):
        return request.profile.max_tokens > 0
    return wants_recall(request) and default_tokens > 0


def offer_lines(
    lines: Sequence[ProfileLine],
    options: ProfileOptions,
    budget: int,
    default_tokens: int,
    turn: Sequence[Message],
) -> ProfileOffer:
    """Nothing else about the turn changes the cap, so the text stays the same from turn to turn."""
    if options.HasField("max_tokens"):
        return ProfileOffer(lines, options.max_tokens, options.max_tokens)
    usual = budget if _asks_for_all(turn) else min(default_tokens, budget // _SHARE_OF_BUDGET)
    return ProfileOffer(lines, usual, budget)


def choose_lines(offer: ProfileOffer, tokenizer: Tokenizer, room: int) -> list[ProfileLine]:
    """Whole lines, the most needed first, returned in the profile's own order."""
    spent, chosen, misfits = tokenizer.count(HEADING), [], 0
    for number in _by_need(offer.lines):
        line = offer.lines[number]
        cost = tokenizer.count(f"\n- {line.text}")
        if spent + cost <= min(room, offer.most_tokens if line.pinned else offer.usual_tokens):
            chosen.append(number)
            spent += cost
        elif (misfits := misfits + 1) > _MOST_MISFITS:
            break
    return [offer.lines[number] for number in sorted(chosen)]


def write_profile(lines: Sequence[ProfileLine]) -> str:
    return "\n- ".join([HEADING, *(line.text for line in lines)]) if lines else ""


def _asks_for_all(turn: Sequence[Message]) -> bool:
    """An empty turn does too: it is a session's start."""
    if not turn:
        return True
    text = turn[-1].content.strip()
    is_asked = len(text) < _LONGEST_QUESTION and _ASKS_FOR_PROFILE.search(text) is not None
    return turn[-1].role == "user" and (is_asked or not (text or turn[-1].parts))


def _by_need(lines: Sequence[ProfileLine]) -> list[int]:
    kinds = [kind_of(line.key) for line in lines]
    places = {kind: place for place, kind in enumerate(dict.fromkeys(kinds))}
    newer = Counter(kinds)
    needs = []
    for number, (line, kind) in enumerate(zip(lines, kinds, strict=True)):
        newer[kind] -= 1
        waits = newer[kind] >= _FIRST_OF_A_KIND.get(kind, _FIRST_OF_OTHER_KINDS)
        needs.append((not line.pinned, waits, places[kind], newer[kind], number))
    return [need[-1] for need in sorted(needs)]
