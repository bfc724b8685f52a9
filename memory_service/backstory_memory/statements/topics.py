"""What is being forgotten, and how its repeats and echoes are recognised. Needs no database."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from backstory_memory.index.analysis import Analyser
from backstory_memory.statements.rules import read_claims
from backstory_memory.text import Language
from backstory_memory.text.hiding import Range, clauses, goes_on
from backstory_memory.text.statements import find_statements

Terms = frozenset[int]

# These say nothing of what a statement is about.
_PLAIN_WORDS = """
    actually also always bit bad call come currently day feel find forget get go good great hate
    know last like live look lot love make month move much name need never new now old one please
    pretty quite really recently remember say see since start still take tell thing think time today
    try use used want way week well work year yesterday
"""
_PEOPLE = re.compile(
    r"\b(?:my|our|your) (?:\w+ )?(sister|brother|mother|mum|mom|father|dad|parents|son|daughter"
    r"|kids|children|wife|husband|partner|\w*friend|colleague|boss|manager|neighbou?r|cousin|aunt"
    r"|uncle|niece|nephew|grand\w+|client|team)s?\b",
    re.IGNORECASE,
)
_YOU = re.compile(r"\b(?:you|your|yours|du|dich|dir|dein\w*)\b|[你您]", re.IGNORECASE)
_HERE = re.compile(r"\b(?:here|home|hier)\b|[我私僕]", re.IGNORECASE)
_WORD = re.compile(r"[\w'’-]+")


class Likeness(Enum):
    NONE = auto()
    # It has the statement's subject. Only its meaning can tell whether it says the same.
    POSSIBLE = auto()
    SAME = auto()


@dataclass(frozen=True, slots=True)
class Topic:
    # The terms that every repeat has: a fact's value, or what a statement ends on.
    core: Terms
    # The ways in which it was said.
    sayings: Sequence[str]
    # The terms of each saying.
    terms: Sequence[Terms]
    # An answer to the statement echoes it if it has all the terms of one of these.
    echoes: frozenset[Terms]
    # A name gives the statement away wherever its speaker, or the assistant, brings it up.
    is_name: bool
    # The keys of the facts that it states, and the people whom it speaks of.
    keys: frozenset[str]
    people: frozenset[str]
    # Set for what holds in one agent's project only.
    agent: str = ""
    # Of the messages that state it. Another speaker's words are about that speaker.
    speakers: frozenset[str] = frozenset()


class TopicReader:
    def __init__(self, language: Language) -> None:
        self._language = language
        self._analyser = Analyser(language)
        self._plain = self.terms(_PLAIN_WORDS)

    def terms(self, text: str) -> Terms:
        return frozenset(self._analyser.terms(text))

    def of_statement(self, text: str) -> Topic | None:
        """None if it has only plain words, as "where I live" has."""
        words = [word for word in _WORD.findall(text) if self.terms(word) - self._plain]
        telling = [word for word in words if not self._language.has_time_word(word)] or words
        if not telling:
            return None
        claims = [claim for claim in read_claims(text) if not claim.denies]
        focus = claims[-1].value if claims and self.terms(claims[-1].value) else telling[-1]
        echoes = {self.terms(word) for word in telling}
        return self._topic(focus, [text], echoes, {claim.key for claim in claims})

    def of_value(self, key: str, value: str, sayings: Sequence[str]) -> Topic | None:
        """`sayings` are the sentences from which the fact was read."""
        if not (core := self.terms(value)):
            return None
        said = [text[a:b] for text in sayings for a, b in clauses(text)]
        said = [clause for clause in said if core <= self.terms(clause)]
        stated = f"my {key.partition(':')[0].replace('_', ' ')}: {value}"
        echoes = {core, *map(self.terms, self._language.entities(value))} - {frozenset[int]()}
        return self._topic(value, list(dict.fromkeys([*said, stated])), echoes, {key})

    def likeness(self, topic: Topic, role: str, clause: str) -> Likeness:
        """Of a clause that doesn't answer the statement directly."""
        terms = self.terms(clause)
        if not topic.core <= terms:
            return Likeness.NONE
        if any(clause.strip() == saying.strip() for saying in topic.sayings):
            return Likeness.SAME
        if _people(clause) - topic.people:
            return Likeness.NONE
        has_most = any(2 * len(terms & said) > len(said) for said in topic.terms)
        if role == "assistant":
            is_echo = has_most or topic.is_name or _YOU.search(clause)
            return Likeness.SAME if is_echo else Likeness.POSSIBLE
        if role != "user":
            # A tool's result may quote it, as a search does.
            return Likeness.SAME if any(said <= terms for said in topic.terms) else Likeness.NONE
        claims = [
            c for c in read_claims(clause) if not c.denies and self.terms(c.value) & topic.core
        ]
        if topic.keys and claims:
            # "I grew up in Leeds" is a fact of its own.
            is_same = any(claim.key in topic.keys for claim in claims)
            return Likeness.SAME if is_same else Likeness.NONE
        is_own = self._language.is_first_person(clause) or goes_on(clause) or _HERE.search(clause)
        if is_own and (has_most or topic.is_name):
            return Likeness.SAME
        # Bare words ask for every mention.
        is_bare = not any(map(self._language.is_first_person, topic.sayings))
        if is_bare and any(said <= terms for said in topic.terms):
            return Likeness.SAME
        return Likeness.POSSIBLE if is_own or has_most else Likeness.NONE

    def statements_with(self, text: str, terms: Terms) -> list[str]:
        """The clauses in which a user says something of themselves, with these terms."""
        stated = [text[a:b] for a, b in find_statements(text, self._language)]
        parts = [one[a:b] for one in stated for a, b in clauses(one)]
        return [
            p for p in parts if terms <= self.terms(p) and not _people(p) and self.of_statement(p)
        ]

    def names_fact(self, text: str, key: str, value: str) -> bool:
        """Whether a text that holds a fact's value is about that fact."""
        terms = self.terms(text) - self.terms(value)
        is_read = any(claim.key == key for claim in read_claims(text))
        return is_read or not terms or bool(terms & self.terms(key))

    def echoes_in(self, text: str, echoes: Collection[Terms]) -> list[Range]:
        """The clauses of an answer that take up what it answers."""
        found = ((span, self.terms(text[slice(*span)])) for span in clauses(text))
        return [span for span, terms in found if any(echo <= terms for echo in echoes)]

    def _topic(
        self, focus: str, sayings: Sequence[str], echoes: Iterable[Terms], keys: Iterable[str]
    ) -> Topic:
        return Topic(
            self.terms(focus),
            sayings,
            [self.terms(saying) for saying in sayings],
            frozenset(echoes),
            is_name=bool(keys) and bool(self._language.entities(focus)),
            keys=frozenset(keys),
            people=frozenset(person for saying in sayings for person in _people(saying)),
        )


def _people(text: str) -> set[str]:
    return {person.lower() for person in _PEOPLE.findall(text)}
