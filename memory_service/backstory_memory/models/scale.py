"""Puts any embedder's cosines on the default one's scale, so that one set of weights serves all.

Some models give 0.8 to unrelated texts and 0.9 to an answer; the default gives 0.05 and 0.4. What
all of a model's vectors share is taken out, and a question's vector is stretched to match.
"""

import zlib
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# On as many subjects, and in as many manners, as a few lines can be.
_EXCHANGES = {
    "Where does Priya live?": "We finally moved into the flat in Lyon last week, boxes everywhere!",
    "What pets do I have?": "Our beagle chewed through another lead this morning.",
    "Which database did we choose?": "Let's go with Postgres, since the team already runs it. "
    "It handles JSON well enough, and we can add a read replica when traffic grows.",
    "Can you suggest something for dinner?": "I'm vegetarian, and I can't stand mushrooms.",
    "When is the dentist's appointment?": "They can do my filling on Tuesday at half past nine.",
    "What instrument does Tom play?": "Amazing! How long have you been taking cello lessons?",
    "How much is the monthly budget?": "After rent and bills we have about $900 left to spend.",
    "Why did the build fail?": "The error comes from a missing import in `setup.py`. Add it, clear "
    "the cache and run the pipeline again. If that doesn't help, pin the compiler's version.",
    "Plan a weekend trip for me.": "I get seasick, so I'd rather travel by train than by ferry.",
    "What is my sister's job?": "Hana just qualified as a midwife. We're all so proud of her.",
    "How is the marathon training going?": "Ran 28 km on Sunday, but my left knee is sore again.",
    "Which novel did she recommend?": "You have to read Middlemarch, it's my favourite book.",
    "What did the landlord say about the heating?": "A plumber will look at the boiler tomorrow.",
    "How should I prepare for the interview?": "Here are a few tips: 1. **Research the company** "
    "and its products. 2. Practise answers about your past roles. 3. Bring questions of your own.",
    "What did they plant in the garden?": "The tomatoes and basil are coming up nicely.",
    "Who won the match?": "Did you see that? Porto scored twice in extra time and took the cup.",
    "What medication am I taking?": "The doctor put me on 10 mg of lisinopril for blood pressure.",
    "Help me write to my professor.": "My thesis is due in May, and I need two more weeks for it.",
    "What car does he drive?": "Thanks, Sam. I traded the old van for an electric hatchback.",
    "How did Maria feel after the wedding?": "I cried all through the ceremony. Such a happy day.",
    "What causes inflation?": "Prices tend to rise when demand outgrows supply, or when a central "
    "bank expands the money in circulation faster than the economy produces goods and services.",
    "Which camera should I buy?": "I mostly photograph birds, so a long lens matters to me.",
    "What language is my son learning?": "Leo has started Mandarin at school and loves it.",
    "What did we decide about the logo?": "OK, the green design it is, with the smaller lettering.",
}
QUESTIONS, ANSWERS = list(_EXCHANGES), list(_EXCHANGES.values())
# With the default model: how much nearer a question is to its own answer than to the others, and
# about how long the vectors' mean is beside their distance from it.
_MARGIN, _SHARED = 0.33, 0.27
# A model that barely tells the answers apart would have only its noise stretched.
_MOST_GAIN = 2.0
# Up to this cosine of unrelated texts, a model's vectors can be used as they are.
_SPREAD_OUT = 0.25


class Prefixes(NamedTuple):
    """What some models were trained to find before a text."""

    question: str = ""
    passage: str = ""

    @property
    def tag(self) -> str:
        """For the name of the vectors, which another prefix makes stale."""
        return f"+{zlib.crc32(self.passage.encode()):08x}" if self.passage else ""


class Scale(NamedTuple):
    """The centres are subtracted from a model's output before it is made a unit vector."""

    question_centre: Floats
    passage_centre: Floats
    gain: float

    @classmethod
    def measure(cls, questions: Floats, answers: Floats) -> Self:
        """From the model's output for `QUESTIONS` and `ANSWERS`."""
        centres = _centre(questions), _centre(answers)
        own, others = _cosines(questions - centres[0], answers - centres[1])
        return cls(centres[0], centres[1], _MARGIN / max(own - others, _MARGIN / _MOST_GAIN))

    def centre(self, *, is_question: bool) -> Floats:
        return self.question_centre if is_question else self.passage_centre


def is_crowded(questions: Floats, answers: Floats) -> bool:
    """Whether even unrelated texts are near, which also makes the signs of vectors useless."""
    return _cosines(questions, answers)[1] > _SPREAD_OUT


def unit(vectors: Floats) -> Floats:
    result: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-9))
    return result


def _centre(vectors: Floats) -> Floats:
    """Their mean, less as much of it as the default model's vectors share."""
    mean = vectors.mean(axis=0)
    centre: Floats = mean - unit(mean) * _SHARED * np.linalg.norm(vectors - mean, axis=1).mean()
    return centre


def _cosines(questions: Floats, answers: Floats) -> tuple[float, float]:
    """The mean for a question and its own answer, and for the other answers."""
    cosines, is_own = unit(questions) @ unit(answers).T, np.eye(len(answers), dtype=np.bool_)
    return float(cosines[is_own].mean()), float(cosines[~is_own].mean())
