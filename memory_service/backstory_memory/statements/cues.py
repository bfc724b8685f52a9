"""English wording that adds to what a sentence's vector says of it."""

import re

from backstory_memory.text.common_words import COMMON_WORDS
from backstory_memory.text.lexicon import whole_words

_REVERSAL = whole_words(
    r"no longer|anymore|any more(?! \w)|from (?:now|here) on|correction|scratch that"
    r"|never ?mind|nvm"
    r"|switched|swapped|changed|moved|migrated|replaced|renamed|rescheduled|postponed|quit|ditched"
    r"|stopped(?! (?:by|at|to|in|for|off)\b)|cancell?ed|dropped(?! (?:by|off|in)\b)|scrapped|sold"
    r"|retired|resigned|(?:got|was|been) fired(?! up)|laid off|died|passed away|divorced|separated"
    r"|(?:has|have|'ve) left|got rid|(?:ripped|tore|threw)(?: \w+){0,2} out|(?:gave|given) up \w+"
    r"|(?:broke|broken|split) up|called(?: \w+){0,2} off|(?:went|gone) (?:up|down) (?:to|by)"
    r"|(?:is|are|am|'m|i|we) now|(?:is|are|costs?|lives?|works?|uses?)(?: [^ ,;]+){1,4}"
    r"(?<! right)(?<! for) now(?=\W*$)"
)
_TASTE = whole_words(
    r"prefer\w*|rather|favou?rites?|avoid\w*|refuse\w*|hates?|dislikes?|detest|loathe|aversion"
)
_REASON = whole_words(
    r"because|since|bc|cuz|cos|due to|given|(?:as|so) (?:i|we|my|our)|, (?:so|as)"
)
_LASTING = whole_words(
    rf"{_TASTE.pattern}|(?:i|we)(?: \w+ly)? (?:love|like|enjoy|adore)"
    r"|not (?:a (?:\w+ )?fan|keen|into|interested)"
    r"|can'?t|cannot|unable|won'?t|(?:don'?t|do not|doesn'?t) (?:\w+ly )?(?:like|eat|drink|drive"
    r"|have|own|use|want|enjoy|do|care)|(?:have|has|got|with) no|without|never|always|usually"
    r"|typically|generally|tend|strict\w*|only|every|most|any(?:thing|where)|nothing|too|must"
    r"|banned|not allowed|stay away|steer clear|allerg\w+|intoleran\w+|vegan|vegetarian|halal"
    r"|kosher|afraid|scared|terrified|phobia|\w+sick|\w*blind|deaf|\w+-handed"
    r"|(?:gives?|makes?|brings?|leaves?|puts?|keeps?) me"
)
_HEALTH = whole_words(
    r"pregnan\w+|sober|diagnos\w+|disorder|disease|syndrome|chronic|cancer|surgery|medication|pills?"
    r"|tablets|diabet\w+|asthma\w*|arthrit\w+|seizures?|allerg\w+|intoleran\w+|ambulance"
    r"|blood (?:pressure|sugar|thin\w+)|heart (?:attack|condition|failure)"
)
_TASTE_CUES = (_TASTE, 0.625), (_LASTING, 0.25), (_REASON, 0.125)
_IS_COMMENT = re.compile(
    r"\W*(?:(?:yes|yeah|yep|oh|wow|ah|well|exactly|definitely|absolutely|true|right|and|but)\W+)*"
    r"(?:(?:it|that|this|they|those|these)(?:'s|'re| is| was| are| were| \w+ly)? (?:so|such|really"
    r"|very|pretty|quite|just|amazing|great|all|makes|helps|seems)|what an?|so|glad|great|good)\b"
)


def cued_labels(sentence: str) -> dict[str, float]:
    """The least chance of each label that its words spell out. A `taste` may be a limit too."""
    text = sentence.lower()
    labels = {"change": 0.8} if _REVERSAL.search(text) else {}
    if taste := sum(weight for cue, weight in _TASTE_CUES if cue.search(text)):
        labels["taste"] = taste
    return labels


def may_name_a_risk(sentence: str) -> bool:
    """A drug, an allergen or a condition is mostly a rare word."""
    words = re.findall(r"[^\W\d_]{4,}", sentence.lower())
    is_rare = (COMMON_WORDS.isdisjoint((word, word.removesuffix("s"))) for word in words)
    return any(is_rare) or names_health(sentence)


def names_health(sentence: str) -> bool:
    return _HEALTH.search(sentence.lower()) is not None


def is_comment(sentence: str) -> bool:
    """It only speaks of the talk: "That's really helpful"."""
    return bool(_IS_COMMENT.match(text := sentence.lower())) and not _REVERSAL.search(text)
