"""Weighs a candidate's signals, and turns the sum into a score from 0 to 1."""

import math
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from backstory.errors import FailedPrecondition
from backstory_memory.index.arrays import Floats
from backstory_memory.recall.ranking.question import Question
from backstory_memory.recall.ranking.signals import Signals

BUILT_IN_WEIGHTS = Path(__file__).with_name("weights.json")
# Unlike a sum, which only compares one question's candidates, these mean the same for any question.
_TELLING = ("meaning", "words_window", "coverage_window")
_SUREST = 200
_FAINTEST = 0.05
# The best match by words is about the best cosine to this power.
_WORDS_POWER = 0.6
# Another model's cosine only estimates the default's, so it is trusted this much.
_OTHER_MODEL = 0.75


class Candidate(NamedTuple):
    row: int
    # The weighted sum of its signals, and that sum scaled to 0 to 1.
    total: float
    score: float
    # Its place in the ranking's signals.
    column: int


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Scorer(_Part):
    # A signal that isn't listed counts for nothing.
    signals: dict[str, float]
    # A logistic regression over `calibration_inputs`.
    calibration: dict[str, float] = {}

    def weigh(self, signals: Signals) -> Floats:
        """One line for each signal: its term in each candidate's sum."""
        weights = np.array([self.signals.get(name, 0) for name in signals], np.float32)
        return np.array(list(signals.values()), np.float32) * weights[:, None]

    @property
    def slope(self) -> float:
        """What a point of the sum adds to the log odds."""
        return max(self.calibration.get("log_share", 1), 0.1)

    def log_odds(self, sums: Floats, signals: Signals) -> Floats:
        """The log odds that each candidate is what the question asks for."""
        inputs = calibration_inputs(sums, signals)
        odds = sum(self.calibration.get(name, 0) * value for name, value in inputs.items())
        bounded: Floats = np.clip(odds, -_SUREST, _SUREST, dtype=np.float64)
        return bounded

    def mixed(self, other: "Scorer", share: float) -> "Scorer":
        """With that share of its own weights, and the rest of the other's."""

        def mix(ours: dict[str, float], theirs: dict[str, float]) -> dict[str, float]:
            names = ours | theirs
            return {n: share * ours.get(n, 0) + (1 - share) * theirs.get(n, 0) for n in names}

        return Scorer.model_construct(
            signals=mix(self.signals, other.signals),
            calibration=mix(self.calibration, other.calibration),
        )


def calibration_inputs(sums: Floats, signals: Signals) -> dict[str, Floats | float]:
    """A candidate's share of the question's odds, and whether the history holds an answer."""
    best = {
        f"log_best_{name}": math.log(max(signals[name].max(), _FAINTEST))
        for name in _TELLING
        if name in signals
    }
    return {"bias": 1.0, "log_share": sums - np.logaddexp.reduce(sums), **best}


class Scorers(_Part):
    # Picks the candidates that are worth late interaction.
    shortlist: Scorer
    hybrid: Scorer
    # For when there are no vectors to compare.
    keywords: Scorer

    def last(self, question: Question) -> Scorer:
        """What orders the shortlist. Vectors count as far as the embedder can read the question."""
        if question.vector is None:
            return self.keywords
        scorer = self.hybrid if question.has_word_vectors else self._without_words
        if question.readability < 1:
            return scorer.mixed(self.keywords, question.readability)
        return scorer

    @cached_property
    def _without_words(self) -> Scorer:
        """The shortlist's weights are fitted without words. Only coverage has to be added."""
        coverage = {n: w / 2 for n, w in self.keywords.signals.items() if n.startswith("coverage")}
        calibration = dict(self.hybrid.calibration)
        words = calibration.pop("log_best_words_window", 0)
        calibration["log_best_meaning"] = (
            calibration.get("log_best_meaning", 0) + _WORDS_POWER * words
        )
        for name in calibration.keys() - {"log_share"}:
            calibration[name] *= _OTHER_MODEL
        return Scorer(signals=self.shortlist.signals | coverage, calibration=calibration)


class Kind(StrEnum):
    """Each kind of read has weights of its own."""

    WITH_ASSISTANT = "with_assistant"
    # The turn goes on with some work, and needs its background more than one answer.
    CARRYING_ON = "carrying_on"
    BETWEEN_PEOPLE = "between_people"


def kind_of(question: Question, *, has_assistant: bool) -> Kind:
    if not has_assistant:
        return Kind.BETWEEN_PEOPLE
    return Kind.CARRYING_ON if question.carries_on else Kind.WITH_ASSISTANT


class Weights(_Part):
    """The weights file."""

    with_assistant: Scorers
    carrying_on: Scorers
    between_people: Scorers

    def of(self, kind: Kind) -> Scorers:
        scorers: Scorers = getattr(self, kind)
        return scorers

    @classmethod
    def load(cls, path: Path | None = None) -> "Weights":
        try:
            return cls.model_validate_json((path or BUILT_IN_WEIGHTS).read_bytes())
        except ValidationError as error:
            first = error.errors()[0]
            raise FailedPrecondition(
                "BAD_WEIGHTS",
                f"{path} is not a weights file ({'.'.join(map(str, first['loc'])) or 'top level'}: "
                f"{first['msg']}); make one with `backstory fit`",
            ) from None
