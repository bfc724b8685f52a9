"""Checks a model's summary against what it read, since a small model invents things."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from backstory_memory.summaries.sources import Source, sentences
from backstory_memory.text import Language

# Words that a summary needs and a conversation doesn't have.
_NARRATION = (
    "user assistant tool say said ask asked tell told mention mentioned state stated note noted "
    "explain explained reply replied discuss discussed suggest suggested recommend recommended "
    "want wants conversation summary named"
)
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+", re.MULTILINE)
_EVIDENCE_SENTENCES = 3
_WORDS_SUPPORTED = 0.7
_SENTENCES_SUPPORTED = 2 / 3
# Of the distinct terms that a summary by extraction would hold.
_TERMS_KEPT = 0.2


class _Sentence(NamedTuple):
    terms: frozenset[str]
    negated: bool


def supported_summary(
    written: str, earlier: str, sources: Sequence[Source], extracted: str, language: Language
) -> str:
    """The sentences of `written` that their sources support, one a line.

    Empty if too many had to go, or if the rest forgets too much of the earlier summary or says
    too little beside the `extracted` one.
    """
    narration = frozenset(language.terms(_NARRATION))

    def read(text: str) -> _Sentence:
        return _Sentence(frozenset(language.terms(text)) - narration, language.is_negated(text))

    evidence = [read(line) for line in earlier.splitlines()]
    evidence += [read(f"{s.name} {text}") for s in sources for text in sentences(s.text)]
    claims = list(sentences(_BULLET.sub("", written)))
    kept = [
        claim
        for claim in dict.fromkeys(claims)
        if _is_supported(read(claim), _specifics(claim, language), evidence)
    ]
    summary = "\n".join(kept)
    terms, earlier_terms = read(summary).terms, read(earlier).terms
    is_usable = (
        len(kept) >= _SENTENCES_SUPPORTED * len(claims)
        and len(terms) >= _TERMS_KEPT * len(read(extracted).terms)
        and len(terms & earlier_terms) >= _TERMS_KEPT * len(earlier_terms)
    )
    return summary if is_usable else ""


def _specifics(claim: str, language: Language) -> set[str]:
    """Names and numbers, which have no paraphrase. The first word's capital proves nothing."""
    names = language.entities(claim[:1].lower() + claim[1:])
    return set(language.terms(" ".join([*names, *re.findall(r"\b\d+\b", claim)])))


def _is_supported(claim: _Sentence, specifics: set[str], evidence: Sequence[_Sentence]) -> bool:
    missing = claim.terms
    used: list[_Sentence] = []
    while missing and evidence and len(used) < _EVIDENCE_SENTENCES:
        best = max(evidence, key=lambda e: (len(missing & e.terms), e.negated == claim.negated))
        if missing.isdisjoint(best.terms):
            break
        used.append(best)
        missing -= best.terms
    if not used or specifics & missing or len(missing) > (1 - _WORDS_SUPPORTED) * len(claim.terms):
        return False
    return any(sentence.negated for sentence in used) if claim.negated else not used[0].negated
