"""How a collection's passages are scored.

The weights follow those that were fitted to conversations, less the signals that a manual lacks:
speakers, dates and the shape of a dialogue. The calibration is steeper, because a large collection
always holds something that is a little like the question.
"""

from backstory_memory.recall.ranking.scorer import Scorer, Scorers, Weights

_SCORERS = Scorers(
    shortlist=Scorer(
        signals={
            "keywords": 3.9,
            "keywords_before": 0.5,
            "keywords_after": 0.5,
            "meaning": 8.0,
            "meaning_before": 1.0,
            "meaning_after": 1.0,
        }
    ),
    hybrid=Scorer(
        signals={
            "keywords": 1.5,
            "keywords_before": 0.3,
            "keywords_after": 0.3,
            "every_keyword": 1.0,
            "meaning": 8.0,
            "meaning_before": 1.0,
            "meaning_after": 1.0,
            "words": 3.0,
            "words_unweighted": 5.5,
            "words_window": 4.0,
            "words_session": 2.0,
        },
        calibration={
            "bias": 6.5,
            "log_best_meaning": 7.0,
            "log_best_words_window": 3.0,
            "log_share": 0.9,
        },
    ),
    keywords=Scorer(
        signals={
            "keywords": 3.5,
            "keywords_before": 0.5,
            "keywords_after": 0.5,
            "coverage": 1.5,
            "coverage_window": 2.5,
            "every_keyword": 2.0,
        },
        calibration={"bias": 0.9, "log_best_coverage_window": 2.5, "log_share": 0.9},
    ),
)
WEIGHTS = Weights(with_assistant=_SCORERS, carrying_on=_SCORERS, between_people=_SCORERS)
