"""What a passage is owed for holding an identifier, a number or a rare word of the question.

The fitted score compares passages by what they mean, so it gives little to one of many look-alikes,
and to a word that the embedder doesn't know. These rules need no fitting, and only raise a score.
"""

from collections.abc import Sequence

import numpy as np

from backstory_memory.index.arrays import Floats, Mask
from backstory_memory.recall.ranking.candidates import Statistics
from backstory_memory.recall.ranking.question import Question
from backstory_memory.text.folding import fold

# For the only passage with an identifier or with every word, and for one of many with every word.
_ONLY_HOLDER, _PHRASE = 0.9, 0.5
_FEWEST_IN_A_PHRASE = 3


def exact_chances(
    question: Question, statistics: Statistics, held: Floats, has_name: Mask, texts: Sequence[str]
) -> Floats:
    """The chance that each passage is wanted for its words. `held` marks its terms with ones."""
    coverage = held @ statistics.term_shares
    rarest = (held / np.maximum(statistics.holders, 1)).max(axis=1, initial=0)
    # Each of a few bare keywords is meant. In a sentence, one rare word is often beside the point.
    power = 1 if question.is_keywords else np.where(has_name, 2, 3.5)
    chances: Floats = _ONLY_HOLDER * rarest * coverage**power
    is_phrase = question.is_keywords or len(question.terms) >= _FEWEST_IN_A_PHRASE
    for row in np.flatnonzero(coverage > 0.999).tolist():
        if is_phrase or fold(question.text).strip(' "') in fold(texts[row]):
            chances[row] = max(chances[row], _PHRASE)
    for identifier in question.identifiers:
        rows = np.flatnonzero(held[:, identifier.places].all(axis=1)).tolist()
        if rows := [row for row in rows if identifier.pattern.search(fold(texts[row]))]:
            chances[rows] += (1 - chances[rows]) * _ONLY_HOLDER / len(rows) ** 0.5
    return chances
