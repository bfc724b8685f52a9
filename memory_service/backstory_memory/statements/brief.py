"""Which quotations make up a project's brief.

A sentence's vector says what it is about, and hardly whether it is a rule, a choice or a loose end.
So its wording counts too, in English.
"""

import re

from backstory_memory.storage.owners import DEFAULT_AGENT
from backstory_memory.storage.statements import Statement
from backstory_memory.text.lexicon import caseless
from backstory_memory.text.own_words import sentences

# A line with this chance outlasts those that are merely possible.
SURE = 0.7
POSSIBLE = 0.4
_MOST_OF_AN_ANSWER = 3

# A bare "everywhere" or "globally" mostly means all over one project.
EVERYWHERE = caseless(
    r"\b(?:(?:holds|applies|goes) (?:everywhere|globally)(?! in (?:this|the|our))"
    r"|(?:all|every|any)(?: of)?(?: my| our)? (?:projects?|repos?|repositor\w+))\b"
)
_RULE = caseless(
    r"(?<!\bI )\b(?:always|n?ever|must(?:n.t)?|from now on|going forward|rule|convention)\b"
)
_MAYBE_A_RULE = caseless(
    r"(?<!\bI )\b(?:should(?:n.t)?|ha(?:s|ve) to|needs? to|do(?:n.t| not)|only|every\w*|any\w*"
    r"|prefer|avoid|before)\b|(?:^|[.,:;] )no \w"
)
_CHANGE = caseless(r"\b(?:switch\w*|replac\w+|instead|no longer|scrap\w*|drop\w*)\b")
_OUTCOME = caseless(
    r"\b(?:decided|agreed,? \w+|chose|settled on|(?:go|going|went|stick\w*|stay\w*) with|we.ll use"
    r"|tried|did(?:n.t| not) (?:work|help)|revert\w+|abandon\w+|gave up|ruled out)\b"
)
_OPEN = caseless(
    r"\b(?:to-?do(?! is)|yet|haven.t|still (?:open|missing|needs?|to|ha(?:ve|s) to)|remain(?:s|ing)"
    r"|left to|blocked|unfinished|remind me|next (?:time|step|session)(?=\W+\w)|for later)\b"
)
_DONE = caseless(r"\b(?:is|are|now|I|I.ve) (?:done|finished|implemented|fixed|resolved)\b")
_FOR_NOW = caseless(
    r"(?:^|\bjust |\bonly )for (?:today|now)\b|\bthis (?:time|once)\b"
    r"|\bfor this (?:one|task|change|commit|pr|run|session)\b"
)
_PERSONAL = caseless(r"\b(?:my(?! projects| repo)|i.m|i am)\b")
_LIST = re.compile(r"(?:\s*\n[ \t]*(?:[-*•]|\d+[.)]) .*)+")


def spans_in_answer(text: str, longest: int) -> list[tuple[int, int]]:
    """The few sentences of an assistant's many that are worth embedding, each with its list."""
    spans: list[tuple[int, int]] = []
    for start, finish in sentences(text):
        if tells_of_work(text[start:finish]) and not (spans and start < spans[-1][1]):
            listed = text[finish - 1] == ":" and _LIST.match(text, finish)
            spans.append((start, min(listed.end(), start + longest) if listed else finish))
    return spans[-_MOST_OF_AN_ANSWER:]


def tells_of_work(answer: str) -> bool:
    return any(cue.search(answer) for cue in (_OUTCOME, _OPEN, _DONE))


def says_done(said: Statement) -> bool:
    return _DONE.search(said.shown) is not None and not _OPEN.search(said.shown)


def chances_of(said: Statement) -> dict[str, float]:
    """How likely it is to be open work, and to belong in the brief at all."""
    if said.in_brief is None:
        said.in_brief = _chances(said)
    return said.in_brief


def _chances(said: Statement) -> dict[str, float]:
    is_open, belongs = said.chance("open"), max(said.chance("open"), said.chance("project"))
    words = said.shown or said.words
    if said.said_in == DEFAULT_AGENT or (said.origin == "rule" and _FOR_NOW.search(words)):
        return {"open": 0, "project": 0}
    if said.origin != "rule":
        return {"open": is_open, "project": belongs}
    # An agent may as well be a companion, to whom the user talks of their life.
    if not ((said.role == "user" and _PERSONAL.search(words)) or words.endswith("?")):
        is_open = SURE if _OPEN.search(words) else is_open
        # A reversal is as sure as any decision, so that it is not left out before that.
        cues = [(_OUTCOME, SURE), (_RULE, SURE), (_CHANGE, SURE), (_MAYBE_A_RULE, POSSIBLE)]
        found = [p for cue, p in cues[: None if said.role == "user" else 1] if cue.search(words)]
        belongs = max(belongs, is_open, *found)
    return {"open": is_open, "project": belongs}


def holds_everywhere(said: Statement) -> bool:
    is_users = said.said_in != DEFAULT_AGENT and said.role == "user"
    return is_users and is_of_a_project(said) and bool(EVERYWHERE.search(said.words))


def is_of_a_project(said: Statement) -> bool:
    """It then says nothing of the user's life, whatever its vector suggests."""
    return chances_of(said)["project"] >= POSSIBLE and not _PERSONAL.search(said.words)
