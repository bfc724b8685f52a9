"""Reads standing instructions on how the assistant should answer, from English."""

import re
from collections.abc import Iterator
from functools import partial

from backstory_memory.storage.statements import Statement
from backstory_memory.text.own_words import MASK, own_words, sentences
from backstory_memory.text.statements import instruction_start

_pattern = partial(re.compile, flags=re.IGNORECASE)
_LONGEST_INSTRUCTION = 240
_MAY_INSTRUCT = re.compile(
    r"\b(?:always|never|ever|from (?:now|here)|forward|future|henceforth|default|rule|all times"
    r"|every|stop|quit|do not|don't|no |keep|when|answer|repl|respon|explanation|bullet|emoji|units"
    r"|markdown|jargon|again|fine|conversation|chat)"
)

# A later instruction on one of these replaces the earlier. Any other stands beside the rest.
_TOPICS = {
    topic: _pattern(expression)
    for topic, expression in {
        "bullets": r"\bbullet",
        "emoji": r"\bemoji",
        "length": r"\b(?:short|shorter|brief|concise|terse|long|longer|detailed)\b",
        "units": r"\b(?:metric|imperial)\b",
        "temperature": r"\b(?:celsius|fahrenheit)\b",
        "spelling": r"\b(?:british|american|uk|us) (?:english|spelling)",
        "language": r"\b(?:answer|reply|respond|speak|talk|write)(?: to)?(?: me| only)? in "
        r"(?:english|french|german|spanish|italian|portuguese|dutch|polish|japanese|chinese)",
    }.items()
}
_ALLOWS_AGAIN = _pattern(
    r"\byou (?:can|may) (?:use|go back to) [\w ]{1,30} (?:again|now)\b"
    r"|\b(?:bullets?(?: points)?|emojis?) (?:are|is) (?:fine|ok|okay) (?:now|again|after all)"
)
_ON_STYLE = _pattern(
    r"(?P<lasts>remember\W+)?(?:please )?(?:no|(?:don't|do not) use|avoid) (?:any )?"
    r"(?:bullets?(?: points?)?|emojis?|markdown|jargon|em[- ]dashes)"
    r"(?P<always> in your (?:answers|replies|responses))?(?:,? please)?\W{0,3}$"
)
_IN_SOME_CASES = _pattern(r"\b(?:when|whenever|if|unless|for (?!me\b)|in (?:my|emails?|code))")
_FOR_THIS_CHAT = _pattern(
    r"\b(?:(?:for|in) this (?:chat|conversation|session|task|one)|act as|pretend|role-?play)\b"
)
_OF_THIS_PROJECT = _pattern(r"\b(?:this|our|the) (?:project|repo|repository|codebase|app)\b")


def is_for_this_chat(message: str) -> bool:
    """What comes with "act as…" or "just for this chat" is no standing instruction."""
    return _FOR_THIS_CHAT.search(message) is not None


def instructions_in(message: str) -> Iterator[Statement]:
    text = own_words(message) if _MAY_INSTRUCT.search(message.lower()) else ""
    text = "" if is_for_this_chat(text) else text
    for start, finish in sentences(text):
        sentence = text[start:finish]
        if len(sentence) > 2 * _LONGEST_INSTRUCTION or not _MAY_INSTRUCT.search(sentence.lower()):
            continue
        allows = _ALLOWS_AGAIN.search(sentence)
        begins = allows.start() if allows else instruction_start(sentence)
        # Beside a task, "No emojis" is about that task.
        if begins is None and (style := _ON_STYLE.match(sentence)):
            begins = 0 if style["lasts"] or style["always"] or sentence == text.strip() else None
        if begins is None or sentence[begins:].startswith(MASK):
            continue
        # The instruction's own quotations are part of it: never say "as an AI".
        said = " ".join(message[start + begins : finish].split())
        said = re.sub(r"(?i)^(?:(?:and|but|also|oh|ok|okay|so|btw|by the way)\W+)+", "", said)
        topics = [topic for topic, pattern in _TOPICS.items() if pattern.search(said)]
        if len(said) > _LONGEST_INSTRUCTION or (allows and not topics) or _is_a_name(said):
            continue
        if not topics or _IN_SOME_CASES.search(said):
            topics = [
                "_".join(re.findall(r"\w+", said.casefold())).encode()[:80].decode(errors="ignore")
            ]
        fact_type = "project" if _OF_THIS_PROJECT.search(sentence) else "preference"
        for topic in topics:
            yield Statement(fact_type, f"instruction:{topic}", said, False, start, finish)


def _is_a_name(instruction: str) -> bool:
    """It would go on saying so after the name has changed."""
    return (
        re.fullmatch(r"(?i)(?:[\w,]+ ){0,4}(?<!not )(?<!never )call me [\w. ]+\W*", instruction)
        is not None
    )
