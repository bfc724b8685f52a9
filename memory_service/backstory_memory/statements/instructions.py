"""Reads standing instructions on how the assistant should answer, from English."""

import re
from collections.abc import Iterator

from backstory_memory.storage.statements import Statement
from backstory_memory.text.lexicon import caseless
from backstory_memory.text.own_words import MASK, sentences
from backstory_memory.text.telling import OPENERS, sentence_parts

_LONGEST_INSTRUCTION = 240
# Most sentences have none of these, and are not searched further.
_MAY_INSTRUCT = re.compile(
    r"\b(?:always|never|ever|from (?:now|here)|forward|future|henceforth|default|rule|all times"
    r"|every|stop|quit|do not|don't|no |keep|when|answer|repl|respon|explanation|bullet|emoji|units"
    r"|markdown|jargon|again|fine|conversation|chat)"
)
_HOW_TO_ANSWER = (
    r"(?:use|using|give|add|include|put|write|answer|reply|respond|speak|talk|call|address|refer"
    r"|say|start|end|begin|open|show|suggest|recommend|mention|ask|apologi[sz]\w+|explain|keep|be"
    r"|format|send|tell|cite|convert|assume|sugar-?coat|lecture|offer|provide|list|bring|remind"
    r"|stick|avoid|skip|spell|quote|sign|make|default|prefer|leave|state|round|treat|pad|hedge)"
)
_ANSWERS = (
    r"(?:answers?|repl(?:y|ies)|responses?|explanations?|bullets?(?: points?)?|emojis?|emoticons"
    r"|markdown|headings|headers|disclaimers?|preambles?|jargon|em[- ]dashes|exclamation \w+"
    r"|metric|imperial|celsius|fahrenheit|(?:british|american|uk|us) (?:english|spelling)"
    r"|24-hour|small talk|flattery|pleasantries|follow-up questions)"
)
_LASTING = (
    r"(?:from now on|from here on(?: out)?|going forward|in (?:the )?future|henceforth|by default"
    r"|as a rule|at all times|every time|ever again|in (?:all|every|any) (?:of )?(?:your |our "
    r"|future )*"
    r"(?:answers?|repl(?:y|ies)|responses?|chats?|conversations?))"
)
_INSTRUCTS = caseless(
    rf"{OPENERS}(?:(?:can|could|would|will) you (?:please )?|you (?:should|must) |I(?:'d| would)?"
    r" (?:want|need|like|prefer) (?:you to|that you|it if you) )?"
    rf"(?:(?:always|never(?: ever)?|(?:don't|do not) ever) {_HOW_TO_ANSWER}\b"
    rf"|{_LASTING}\W+(?:please |just |only |can you |could you |I(?:'d like| want) you to )*"
    rf"(?:{_HOW_TO_ANSWER}|no|don't|do not|never|always|stop"
    rf"|I(?:'d like| want| prefer)[\w ]* {_ANSWERS})\b"
    rf"|(?:{_HOW_TO_ANSWER}|no|don't|do not|stop)\b[^.?!]{{0,50}}\b{_LASTING}"
    rf"|(?:stop|quit) (?:using|adding|saying|calling|apologi[sz]ing|ending|starting|putting"
    r"|suggesting|recommending)\b(?!.*\b(?:and|just|now)\b)"
    rf"|(?:don't|do not) (?:call me|address me|[\w ]{{1,40}} with me\W{{0,6}}$)|no more {_ANSWERS}"
    rf"|no {_ANSWERS}[\w ,]{{0,20}}\b(?:ever|with me)\b|keep (?:all )?(?:your )?"
    r"(?:answers|replies|responses)\b"
    r"|when(?:ever)? (?:I ask|you (?:give|write|answer|reply|show|suggest|explain))\b[^,]{0,80},"
    rf" (?:please |always |just |never |don't )*{_HOW_TO_ANSWER}\b"
    r"|I (?:\w+ )?(?:prefer|like|want|hate|dislike|can't stand|don't (?:like|want))"
    r"(?: [\w-]+,?){0,3}"
    r" (?:answers|replies|responses|explanations|bullet points|emojis|metric units"
    r"|imperial units)\b"
    r"|I (?:hate|don't like|can't stand) (?:it )?when you\b)"
)
_NOT_LASTING = caseless(
    r"\b(?:this time|for now|for this one|today|tonight|in this (?:answer|reply|one|chat|thread))\b"
    r"|\bnever (?:say never|mind|give up|be the same)"
)

# A later instruction on one of these replaces the earlier. Any other stands beside the rest.
_TOPICS = {
    topic: caseless(expression)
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
_ALLOWS_AGAIN = caseless(
    r"\byou (?:can|may) (?:use|go back to) [\w ]{1,30} (?:again|now)\b"
    r"|\b(?:bullets?(?: points)?|emojis?) (?:are|is) (?:fine|ok|okay) (?:now|again|after all)"
)
_ON_STYLE = caseless(
    r"(?P<lasts>remember\W+)?(?:please )?(?:no|(?:don't|do not) use|avoid) (?:any )?"
    r"(?:bullets?(?: points?)?|emojis?|markdown|jargon|em[- ]dashes)"
    r"(?P<always> in your (?:answers|replies|responses))?(?:,? please)?\W{0,3}$"
)
_IN_SOME_CASES = caseless(r"\b(?:when|whenever|if|unless|for (?!me\b)|in (?:my|emails?|code))")
_FOR_THIS_CHAT = caseless(
    r"\b(?:(?:for|in) this (?:chat|conversation|session|task|one)|act as|pretend|role-?play)\b"
)
# This sets the name. As an instruction, it would go on saying so after the name has changed.
_GIVES_A_NAME = caseless(r"(?:[\w,]+ ){0,4}(?<!not )(?<!never )call me [\w. ]+\W*")
_OF_THIS_PROJECT = caseless(r"\b(?:this|our|the) (?:project|repo|repository|codebase|app)\b")


def is_for_this_chat(message: str) -> bool:
    """What comes with "act as…" or "just for this chat" is no standing instruction."""
    return _FOR_THIS_CHAT.search(message) is not None


def instructions_in(message: str, own: str) -> Iterator[Statement]:
    """`own` is the message's `own_words`."""
    if not _MAY_INSTRUCT.search(own.lower()) or is_for_this_chat(own):
        return
    for start, finish in sentences(own):
        sentence = own[start:finish]
        if len(sentence) > 2 * _LONGEST_INSTRUCTION or not _MAY_INSTRUCT.search(sentence.lower()):
            continue
        allows = _ALLOWS_AGAIN.search(sentence)
        begins = allows.start() if allows else _start_in(sentence, own)
        if begins is None or sentence[begins:].startswith(MASK):
            continue
        # The instruction's own quotations are part of it: never say "as an AI".
        said = " ".join(message[start + begins : finish].split())
        said = re.sub(r"(?i)^(?:(?:and|but|also|oh|ok|okay|so|btw|by the way)\W+)+", "", said)
        topics = [topic for topic, pattern in _TOPICS.items() if pattern.search(said)]
        if len(said) > _LONGEST_INSTRUCTION or _GIVES_A_NAME.fullmatch(said):
            continue
        if allows and not topics:
            continue
        if not topics or _IN_SOME_CASES.search(said):
            spelt_out = "_".join(re.findall(r"\w+", said.casefold()))
            topics = [spelt_out.encode()[:80].decode(errors="ignore")]
        fact_type = "project" if _OF_THIS_PROJECT.search(sentence) else "preference"
        for topic in topics:
            yield Statement(fact_type, f"instruction:{topic}", said, False, start, finish)


def _start_in(sentence: str, message: str) -> int | None:
    """Where a sentence starts to say how the assistant should always answer, if it does."""
    for start, _ in sentence_parts(sentence):
        if _INSTRUCTS.match(sentence, start) and not _NOT_LASTING.search(sentence):
            return start
    # Beside a task, "No emojis" is about that task.
    style = _ON_STYLE.match(sentence)
    return (
        0 if style and (style["lasts"] or style["always"] or sentence == message.strip()) else None
    )
