"""Chooses the lines of the standing profile that a context shows, and writes them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from backstory.v1.context_pb2 import AssembleContextRequest
from backstory.v1.message_pb2 import Message
from backstory_memory.context.request import budget_of, wants_recall
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.statements.brief import SURE
from backstory_memory.statements.profile import ORDER, Line, profile_of
from backstory_memory.statements.view import View

HEADING = "What the user has told you. Later words overrule earlier ones."
_SAFETY_HEADING = "For safe advice; don't bring these up unasked:"
# Beyond its first few, a topic's lines wait until every other topic has had its turn.
_FIRST_OF_A_TOPIC = {"instruction": 3, "project": 8, "open": 3}
_FIRST_OF_OTHER_TOPICS = 2
# Any line of these may reverse an older one, so none is shown once a newer has not fitted.
_REVERSIBLE = ("instruction", "project")
_MOST_MISFITS = 8
_SHARE_OF_BUDGET = 6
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
    lines: Sequence[Line] = ()
    # What it may take, apart from the vital lines, and what it may take in all.
    usual_tokens: int = 0
    most_tokens: int = 0
    # It is all that the turn asks for, so it needn't leave half of the room to the rest.
    is_asked_for: bool = False


def offer_lines(
    view: View, request: AssembleContextRequest, default_tokens: int, turn: Sequence[Message]
) -> ProfileOffer:
    """Nothing else about the turn changes the cap, so the text stays the same from turn to turn."""
    options, budget, is_asked_for = request.profile, budget_of(request), _asks_for_all(turn)
    if options.HasField("max_tokens"):
        usual = most = options.max_tokens
    else:
        # A request that turns recall off gets no profile either, unless it asks for one.
        most = budget if wants_recall(request) and default_tokens else 0
        usual = most if is_asked_for else min(default_tokens, budget // _SHARE_OF_BUDGET)
    lines = profile_of(view) if most else []
    if options.HasField("safety") and not options.safety:
        lines = [line for line in lines if line.topic != "safety" or line.sources[0].key]
    if usual < min(default_tokens, most):
        # A small budget has no room for doubtful warnings.
        lines = [line for line in lines if line.topic != "safety" or line.is_vital]
    return ProfileOffer(lines, usual, most, is_asked_for)


def choose_lines(offer: ProfileOffer, tokenizer: Tokenizer, room: int) -> list[Line]:
    """Whole lines, the most needed first, returned in the profile's own order."""
    spent = usual = tokenizer.count(HEADING)
    chosen, misfits, closed = [], 0, set()
    if any(line.topic == "safety" for line in offer.lines):
        spent += tokenizer.count(_SAFETY_HEADING) + 1
    for number in _by_need(offer.lines):
        line = offer.lines[number]
        cost = tokenizer.count(f"\n- {line.shown.text}")
        is_usual = not line.is_vital
        if is_usual and line.topic in closed:
            continue
        if spent + cost <= room and (not is_usual or usual + cost <= offer.usual_tokens):
            chosen.append(number)
            spent, usual = spent + cost, usual + cost * is_usual
        elif (misfits := misfits + is_usual) > _MOST_MISFITS:
            break
        elif line.topic in _REVERSIBLE:
            closed.add(line.topic)
    return [offer.lines[number] for number in sorted(chosen)]


def write_profile(lines: Sequence[Line]) -> str:
    usual = [f"- {line.shown.text}" for line in lines if line.topic != "safety"]
    safety = [f"- {line.shown.text}" for line in lines if line.topic == "safety"]
    parts = [HEADING, *usual, *[_SAFETY_HEADING] * bool(safety), *safety]
    return "\n".join(parts) if lines else ""


def _asks_for_all(turn: Sequence[Message]) -> bool:
    """An empty turn does too: it is a session's start."""
    if not turn:
        return True
    text = turn[-1].content.strip()
    is_asked = len(text) < _LONGEST_QUESTION and _ASKS_FOR_PROFILE.search(text) is not None
    return turn[-1].role == "user" and (is_asked or not (text or turn[-1].parts))


def _by_need(lines: Sequence[Line]) -> list[int]:
    """Within a topic the newest go first, so that a line is never shown without its reversal."""
    newer = Counter(line.topic for line in lines)
    needs: list[tuple[bool, int, int, float, int]] = []
    for number, line in enumerate(lines):
        newer[line.topic] -= 1
        if line.topic == "safety":
            needs.append((not line.pinned, not line.is_vital, 0, -line.chance, number))
        else:
            first = _FIRST_OF_A_TOPIC.get(line.topic, _FIRST_OF_OTHER_TOPICS)
            # What may be only a task waits longest.
            is_unsure = line.topic == "project" and line.chance < SURE
            waits = 2 if is_unsure else newer[line.topic] >= first
            place = 1 + ORDER.index(line.topic) if line.topic != "identity" else -1
            needs.append((not line.pinned, waits, place, newer[line.topic], number))
    return [need[-1] for need in sorted(needs)]
