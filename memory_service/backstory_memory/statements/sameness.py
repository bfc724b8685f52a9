"""Tells when a text says the very thing that is being forgotten. It makes no guess."""

import hashlib
import re
from collections.abc import Collection, Iterator

from backstory_memory.text import Language, fold
from backstory_memory.text.hiding import Range, clauses

Form = tuple[str, ...]

_WORD = re.compile(r"\w+(?:['’]\w+)*")
_SPELT_OUT = {
    **dict.fromkeys(("im", "i'm"), "i am"),
    **dict.fromkeys(("ive", "i've"), "i have"),
    **dict.fromkeys(("cant", "can't", "cannot"), "can not"),
    "dont": "do not",
    "don't": "do not",
    "we're": "we are",
    "we've": "we have",
    "you're": "you are",
    "you've": "you have",
}
# These lead up to a claim or follow it, and change nothing in it.
_FRAMING = """
    ok okay so well oh also and but btw fyi by-the-way as-i-said like-i-said actually anyway please
    remember remember-that note-that forget forget-that yes yeah hi hey lol thanks now because since
"""
_FRAMES = sorted((tuple(one.split("-")) for one in _FRAMING.split()), key=len, reverse=True)
_AS_THE_LISTENER = {"i": "you", "me": "you", "we": "you", "my": "your", "our": "your", "am": "are"}
# Fewer words than this are a claim only if they are a whole clause.
_FEWEST_WORDS = 3
# These say nothing of what a statement is about.
_PLAIN = """
    actually also always bit bad call come currently day feel find forget get go good great hate
    know last like live look lot love make month move much name need never new now old one please
    pretty quite really recently remember say see since start still take tell thing think time today
    try use used want way week well work year yesterday every
"""


def form_of(text: str) -> Form:
    """Its words in their order, less case, punctuation, contractions and framing."""
    words = tuple(word for word, _ in _words(text, 0, len(text)))
    first, end = _unframed(words)
    return words[first:end]


def digest_of(form: Form) -> bytes:
    return hashlib.blake2b(" ".join(form).encode(), digest_size=16).digest()


def repeats_in(text: str, form: Form) -> Iterator[Range]:
    """Where the user says just that: a clause, or a part of one that its punctuation sets off."""
    for clause in clauses(text):
        found = _words(text, *clause)
        words = tuple(word for word, _ in found)
        first, end = _unframed(words)
        if words[first:end] == form:
            yield clause
        elif len(form) >= _FEWEST_WORDS:
            for at in _places(words, form):
                start, finish, after = (
                    found[at][1][0],
                    found[at + len(form) - 1][1][1],
                    at + len(form),
                )
                opens = at <= first or (words[at - 1],) in _FRAMES or _is_cut(text, found, at)
                closes = after >= end or words[after] in ("so", "but", "because")
                if opens and (closes or _is_cut(text, found, after)):
                    yield start, finish


def quotations_in(text: str, form: Form) -> Iterator[Range]:
    """The clauses in which an assistant or a tool gives it word for word, or says it back."""
    forms = form, tuple(_AS_THE_LISTENER.get(word, word) for word in form)
    for clause in clauses(text):
        words = tuple(word for word, _ in _words(text, *clause))
        if len(form) >= _FEWEST_WORDS - 1 and any(_places(words, one) for one in forms):
            yield clause


def telling_terms(text: str, language: Language) -> set[str]:
    """The terms by which an answer can be seen to take it up."""
    words = [word for word in _WORD.findall(text) if not language.has_time_word(word)]
    return set(language.terms(" ".join(words))) - set(language.terms(_PLAIN))


def echoes_in(text: str, terms: Collection[str], language: Language) -> Iterator[Range]:
    """Only for an answer to the statement. Elsewhere a shared word proves nothing."""
    for start, finish in clauses(text):
        if not set(language.terms(text[start:finish])).isdisjoint(terms):
            yield start, finish


def _words(text: str, start: int, finish: int) -> list[tuple[str, Range]]:
    return [
        (word, found.span())
        for found in _WORD.finditer(text, start, finish)
        for word in _SPELT_OUT.get(fold(found[0]), fold(found[0]).replace("'", "")).split()
    ]


def _unframed(words: Form) -> tuple[int, int]:
    first, end = 0, len(words)
    while frame := next((f for f in _FRAMES if words[first : first + len(f)] == f), None):
        first += len(frame)
    while frame := next((f for f in _FRAMES if words[first:end][-len(f) :] == f), None):
        end -= len(frame)
    return first, end


def _places(words: Form, form: Form) -> list[int]:
    starts = (at for at, word in enumerate(words) if word == form[0])
    return [at for at in starts if words[at : at + len(form)] == form]


def _is_cut(text: str, found: list[tuple[str, Range]], at: int) -> bool:
    """Whether punctuation parts this word from the one before. That in "4,000" doesn't."""
    return (
        re.search(r"[,;:!?.]\s|[—–()]| - ", text[found[at - 1][1][1] : found[at][1][0]]) is not None
    )
