"""Guesses what a turn is after. The cues are English."""

import re
from enum import IntEnum

from backstory_memory.text.lexicon import whole_words


class Purpose(IntEnum):
    """What a turn is after."""

    # A sum, a translation or general knowledge, whose answer is the same for anyone.
    IMPERSONAL = 0
    # What happened, or was said, at some time.
    PAST = 1
    # How things stand: "Which ORM do we use?"
    PRESENT = 2
    OTHER = 3
    # Advice or a plan, which should suit the user.
    ADVICE = 4


_ADVICE = whole_words(
    r"recommend\w+|suggestions?|advise|idea|tip|plan|draw up|pick|choose|good"
    r"|nice|(?:should|shall|could|can|would|might|how do|do) (?:i|we)"
    r"|help me|for (?:me|us)|(?:give|find|get) me|looking for|need|what to|or"
)
_ASKS_ADVICE = whole_words(
    r"recommend|suggest|should|advice|ideas|best|options|tips|what are some|(?:i|we) need|worth"
    r"|(?:good|better|safe|right|suitable) for|would (?:an?|the|it|i|we|my|be)"
)
_PAST = whole_words(
    r"did|was|were|remember|recall|so far|total|summar\w+|ago|(?:have|has|had) \w+ (?:\w+ed|been"
    r"|spent|taken|done|made|seen|read)"
)
_PRESENT = re.compile(
    r"^\W*(?:(?:who|when|where)(?:'?s| is| are| will)|wh(?:at|ich)(?:'?s| is| are) (?:my|our|the)"
    r"|(?:what|who|when|where|which|how (?:m\w+|long|often))(?: [\w-]+){0,4}"
    r" (?:do|does|am|are|is|has|have)|(?:do|am|are|is) (?:i|we|my|our))\b|\b(?:still|currently)\b"
)
_IMPERSONAL = re.compile(
    r"^\W*(?:(?:please|can you|could you) )*(?:convert|translate|calculate|compute|solve|prove"
    r"|spell|define|explain|what(?:'?s| is)|who (?:wrote|won|invented)"
    r"|how (?:many|much|far|does))\b"
)
_OF_SELF = whole_words(r"i|im|me|my|we|us|our")


def purpose_of(turn: str) -> Purpose:
    turn = turn.lower().replace("’", "'")
    if _ASKS_ADVICE.search(turn):
        return Purpose.ADVICE
    if _PAST.search(turn):
        return Purpose.PAST
    if _PRESENT.search(turn):
        return Purpose.PRESENT
    if _IMPERSONAL.match(turn) and not _OF_SELF.search(turn):
        return Purpose.IMPERSONAL
    return Purpose.ADVICE if _ADVICE.search(turn) else Purpose.OTHER
