"""Finds the later statements that may correct an earlier one, among those that were compared.

No link is stored and nothing is hidden, so a wrong one costs only its tokens.
"""

import numpy as np

from backstory_memory.index.arrays import Floats, Mask, Rows
from backstory_memory.index.statements import NO_SUBJECT
from backstory_memory.recall.ranking.statements import (
    CHANGE_CUES,
    CHANGED,
    LEAST_FOR_A_CONFIDENCE,
    Said,
)
from backstory_memory.text.remarks import Cue, Purpose

# A link's strength is the two statements' cosine, and this much more for a subject in both.
# A subject that many of the statements have tells less.
_SUBJECT, _COMMON_SUBJECT, _COMMON = np.float32(0.3), np.float32(0.15), 6
# A link this strong is never parted. It takes less if the later one says that something changed.
_BOUND, _BOUND_TO_A_REVERSAL = 0.85, 0.55
# In characters. Longer sentences are alike, or share a subject, by chance.
_SHORT = 120
# Weaker links are ranked too, for the few best statements: a change is often told in new words.
_GUESSED_FOR = 4
# Such a link gains by the later one's cues, and by this share of its cosine with the question.
# Then what it must reach to be likelier than no link.
_QUESTION, _EVEN = 0.5, 0.5
_LOG_ODDS_PER_COSINE = 8.0
# Cues alone make no link: it must be this near the earlier statement, or the question.
_RELATED = 0.1
# Between people nearly every turn is news, so the cues tell little.
_BETWEEN_PEOPLE = 0.1


class Corrections:
    """Statements are known by their places in `said`."""

    def __init__(self, said: Said) -> None:
        self._said = said
        ordered = np.sort(said.subjects, axis=None)
        counts = ordered.searchsorted(said.subjects, "right") - ordered.searchsorted(said.subjects)
        # What each subject of each statement adds to a link, if the other statement has it too.
        self._worth = np.where(counts <= _COMMON, _SUBJECT, _COMMON_SUBJECT)
        self._worth *= said.subjects != NO_SUBJECT

    def bound(self, texts: Rows) -> dict[int, list[int]]:
        """For each that has any: its likeliest correction and its latest. Equal `texts` repeat."""
        said = self._said
        is_short = said.finishes - said.starts <= _SHORT
        is_reversal = said.cues & Cue.REVERSAL.value > 0
        least = np.where(is_reversal, _BOUND_TO_A_REVERSAL, np.where(is_short, _BOUND, 2))
        margins = said.likeness - least.astype(np.float32)
        if len(reversals := (is_reversal & is_short).nonzero()[0]):
            shared = self._shared(reversals).T * said.is_later[:, reversals]
            margins[:, reversals] += shared * is_short[:, None]
        links = np.flatnonzero(margins >= 0)
        earlier, later = np.divmod(links, len(texts))
        found: dict[int, list[tuple[float, int]]] = {}
        columns = earlier, later, margins.take(links), texts[earlier] == texts[later]
        for one, other, margin, repeats in zip(*(c.tolist() for c in columns), strict=True):
            if not repeats:
                found.setdefault(one, []).append((margin, other))
        return {one: sorted({max(each)[1], each[-1][1]}) for one, each in found.items()}

    def chances(
        self, asked_for: Floats, purpose: Purpose, yielding: float, *, is_between_people: bool
    ) -> Floats:
        """That each corrects what was asked for, given each one's chance of being that."""
        if purpose not in CHANGED:
            return np.zeros(len(asked_for))
        said, best = self._said, asked_for.argsort(kind="stable")[-_GUESSED_FOR:]
        links, cues = said.likeness[best] + self._shared(best) / 2, CHANGE_CUES[said.cues]
        least = np.where(said.cues & Cue.CONFIDENCE.value, LEAST_FOR_A_CONFIDENCE, _RELATED)
        is_open: Mask = np.maximum(links, said.cosines) >= least
        odds = np.exp(_LOG_ODDS_PER_COSINE * (links + cues + _QUESTION * said.cosines - _EVEN))
        odds *= said.is_later[best] & (cues > 0) & is_open
        changed = CHANGED[purpose] * (_BETWEEN_PEOPLE if is_between_people else 1)
        if purpose != Purpose.PRESENT:
            changed *= yielding
        chances: Floats = changed * asked_for[best] @ (odds / (1 + odds.sum(axis=1, keepdims=True)))
        return chances

    def _shared(self, places: Rows) -> Floats:
        """A line for each of these, with what its subjects add to a link with each statement."""
        subjects = self._said.subjects
        same = subjects[places].T[:, None, :, None] == subjects.T[:, None, :].copy()
        shared: Floats = (same.any(axis=1) * self._worth[places].T[:, :, None]).max(axis=0)
        return shared
