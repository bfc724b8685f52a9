"""The standing profile: what the user has said of themselves, dated, and with their later words."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice

import numpy as np

from backstory.v1.facts_pb2 import ProfileLine
from backstory_memory.index.arrays import Floats, Mask, Rows
from backstory_memory.statements import brief
from backstory_memory.statements.columns import cosines
from backstory_memory.statements.cues import names_health
from backstory_memory.statements.facts import quote_of, sources_of
from backstory_memory.statements.topics import KINDS, TOPICS, topic_of_kind
from backstory_memory.statements.view import LIKELY, LIKELY_OVERRULES, View
from backstory_memory.statements.wording import day_of, month_of, quoted
from backstory_memory.storage.owners import DEFAULT_AGENT
from backstory_memory.storage.statements import Statement, runs
from backstory_memory.text.own_words import sentences

ORDER = ("identity", "instruction", *TOPICS, "project", "open", "safety")
_SOURCES_REPORTED = 3
_LABELS = {"allergy": "allergic to", "avoids": "doesn't eat or drink", "instruction": "asks of you"}
_LABELS |= {"safety": "", "open": "left open"}
_UNCHANGING = ("name", "hometown")
# For each topic of quotations: the least chance, and the most lines.
_QUOTED = {"safety": (0.35, 30), "instruction": (0.9, 8)}
_BRIEF = {"open": (brief.SURE, 12), "project": (brief.POSSIBLE, 60)}
_ON_A_TOPIC, _FEW_TERMS = 0.7, 3
_SURELY_SAFETY, _OUTWEIGHS_A_SECRET = 0.55, 0.8
# Past a short history, the odds of a guess are divided by one more for so many quotations.
_FOR_A_DOUBT = 100
# From this chance, a quotation that has a word such as "diagnosed" is believed in any history.
_NAMES_A_RISK = 0.7
# Of two quotations with this cosine, the later stands for both.
_REPEAT = 0.85
# From this cosine, word that something is done may be about a piece of open work.
_SAME_WORK = 0.5


@dataclass
class Line:
    topic: str
    # Every statement of the current value, oldest first; or one quotation.
    sources: Sequence[Statement]
    pinned: bool = False
    # The likeliest first.
    later: list[Statement] = field(default_factory=list)
    # How sure it is that the line is on its topic.
    chance: float = 1

    @property
    def is_vital(self) -> bool:
        """It passes the default cap."""
        return self.pinned or (self.topic == "safety" and self.chance >= _SURELY_SAFETY)

    @cached_property
    def shown(self) -> ProfileLine:
        """Saying a thing again leaves its text as it is. Only a put respells it."""
        first, later = self.sources[0], sorted(self.later, key=Statement.order)
        if first.key:
            value = [first, *(one for one in self.sources if one.origin == "api")][-1].value
            label = _LABELS.get(first.kind, first.kind.replace("_", " "))
            date = day_of(first) if self.topic == "instruction" else month_of(first)
            if first.origin == "model":
                # How bad an allergy is lies in the user's own words.
                date += (
                    f", inferred from {quoted(first)}" if self.topic == "safety" else ", inferred"
                )
            text = f"{label}: {' '.join(value.split())} ({date})"
        else:
            value, label = first.shown, _LABELS.get(self.topic, self.topic)
            text = f"{label}{', ' if label else ''}{day_of(first)}: {quoted(first)}"
        digest = zlib.crc32(f"{first.place}{first.origin}".encode())
        return ProfileLine(
            key=first.key or f"{self.topic}:{digest:08x}",
            value=value,
            text="\n  ".join([text, *(f"later, {day_of(one)}: {quoted(one)}" for one in later)]),
            agent=first.slot.agent or (first.said_in if self.topic in ("project", "open") else ""),
            pinned=self.pinned,
            sources=sources_of(self.sources)[-_SOURCES_REPORTED:],
            later=map(quote_of, later),
            topic=self.topic,
        )


def profile_of(view: View) -> list[Line]:
    """New lines join the end of their topic, so that the text changes as little as it can."""
    if "profile" not in view.derived:
        lines = list(_keyed_lines(view))
        lines += _quoted_lines(view, lines)
        lines.sort(key=_place)
        # A filter can hide a line, but never shows one without the words that may overrule it.
        lines = [line for line in lines if all(map(view.passes, line.later[:1]))]
        for line in lines:
            line.later = list(filter(view.passes, line.later))
        # An instruction on two topics has a key for each.
        view.derived["lines"], distinct = lines, {line.shown.text: line for line in lines[::-1]}
        view.derived["profile"] = [line for line in lines if distinct[line.shown.text] is line]
    profile: list[Line] = view.derived["profile"]
    return profile


def find_lines(view: View, key: str, fact_type: str) -> list[Line]:
    """The line with this key, then those under other keys that say the same; or else the fact."""
    profile_of(view)
    lines: list[Line] = view.derived["lines"]
    if fact_type or not (named := [line for line in lines if line.shown.key == key][:1]):
        slots = [s for s in sorted(view.facts) if s.key == key and fact_type in ("", s.type)]
        return [Line("", view.facts[slot].statements, slot in view.pinned) for slot in slots[:1]]
    texts = [line.shown.text for line in named]
    return named + [line for line in lines if line.shown.text in texts and line.shown.key != key]


def _place(line: Line) -> tuple[object, ...]:
    first = line.sources[0]
    is_by_kind = first.key and line.topic in TOPICS
    return ORDER.index(line.topic), KINDS.index(first.kind) if is_by_kind else 99, first.order()


def _keyed_lines(view: View) -> Iterator[Line]:
    # A fact can have been put under another type than the rules give its key.
    by_key: defaultdict[tuple[str, str], list[Statement]] = defaultdict(list)
    for one in view.keyed:
        if one.kind in KINDS:
            by_key[one.slot.agent, one.key].append(one)
    for said in by_key.values():
        if not (history := runs(said)) or history[-1].ended_by:
            continue
        current, kind = history[-1].statements, said[0].kind
        if (sources := list(filter(view.passes, current))) and not view.has_lapsed(current[-1]):
            pinned = any(one.slot in view.pinned for one in said)
            line = Line(topic_of_kind(kind), sources, pinned)
            if kind not in _UNCHANGING and kind != "instruction":
                # Words that came before the user said it again overrule nothing.
                line.later = _showable(view, view.later_words(current[-1]))
            yield line


def _quoted_lines(view: View, keyed: Sequence[Line]) -> Iterator[Line]:
    shown = {one for line in keyed for one in line.later}
    for topic in (*_QUOTED, *_BRIEF, *TOPICS):
        least, most = (_QUOTED | _BRIEF).get(topic, (_ON_A_TOPIC, 1))
        if topic in TOPICS and topic != "family" and any(x.topic == topic for x in keyed):
            continue
        chances = _chances(view, topic)
        # Doubt decides which warnings a small budget takes. It leaves none out of the profile.
        gate = view.label(topic)[: len(chances)] if topic == "safety" else chances
        rows = np.flatnonzero(gate >= least)[::-1]
        # Of a project the latest words matter most, and of a person the surest.
        if topic in _BRIEF:
            places = np.argsort(chances[rows] < brief.SURE, kind="stable")
        else:
            places = np.argsort(-gate[rows] - 0.3 * rows / max(len(chances), 1), kind="stable")
        kept = list(islice(_distinct(view, topic, rows[places], shown), most))
        chosen = [view.quotations[at] for at in kept]
        shown.update(chosen)
        for at, one in zip(kept, chosen, strict=True):
            later = (
                view.later_words(one)
                if topic in TOPICS
                else view.later_words(one, LIKELY_OVERRULES)[:1]
            )
            if topic in _BRIEF:
                later = [x for x in later if x.said_in == one.said_in]
                later = (topic == "open" and _done(view, at)) or later
            later = [x for x in _showable(view, later) if x not in chosen]
            yield Line(
                topic, [one], one.pinned, later if topic != "instruction" else [], chances[at]
            )
    for one in view.quotations:
        if one.pinned and one not in shown and view.passes(one):
            yield Line(max(ORDER, key=one.chance), [one], True, view.later_words(one))


def _chances(view: View, topic: str) -> Floats:
    """That each quotation is on the topic."""
    said = view.quotations
    if topic in _BRIEF:
        own = said if view.agent != DEFAULT_AGENT else ()
        return np.array([brief.chances_of(s)[topic] if s.said_in == view.agent else 0 for s in own])
    guessed = view.label(topic)[: len(said)]
    if topic in TOPICS:
        guessed = guessed * np.maximum(view.label("lasting"), view.label("change"))[: len(said)]
    # Whoever says ten times as much has no more allergies, only more sentences that look like one.
    doubt = max(len(said) // _FOR_A_DOUBT - 1, 1)
    # A topic's line is the surest of them all, which in a long history is sure by chance.
    doubt **= 2 if topic in TOPICS else 1
    chances: Floats = guessed / (guessed + doubt * (1 - guessed))
    if topic == "safety":
        likely = np.flatnonzero(guessed >= _NAMES_A_RISK).tolist()
        named = [at for at in likely if names_health(said[at].shown)]
        chances[named] = guessed[named]
    if topic == "instruction":
        of_agents = [at for at, one in enumerate(said) if one.said_in != DEFAULT_AGENT]
        chances[[at for at in of_agents if brief.holds_everywhere(said[at])]] = 1
    return chances


def _done(view: View, at: int) -> list[Statement]:
    """The likeliest later word that this open work is finished."""
    vectors, work = view.columns.vectors(range(at, len(view.quotations))), view.quotations[at]
    alike = cosines(vectors[1:], vectors[0])
    for later in np.argsort(-alike)[: np.count_nonzero(alike >= _SAME_WORK)].tolist():
        one = view.quotations[at + 1 + later]
        if one.said_in == work.said_in and brief.says_done(one):
            return [one]
    return []


def _distinct(view: View, topic: str, rows: Rows, shown: set[Statement]) -> Iterator[int]:
    """Those of the rows that deserve a line, in their order. Only those asked for are checked."""
    vectors = view.columns.vectors(rows)

    @cache
    def fits(at: int) -> bool:
        one = view.quotations[rows[at]]
        return one not in shown and _belongs(view, one, topic) and not _is_stated(view, one, topic)

    @cache
    def alike(at: int) -> Mask:
        return cosines(vectors, vectors[at]) >= _REPEAT

    def repeats(at: int) -> Iterator[int]:
        later = np.flatnonzero(alike(at) & (rows > rows[at]))
        return filter(fits, later[np.argsort(-rows[later])].tolist())

    is_repeated = np.zeros(len(rows), np.bool_)
    for at in range(len(rows)):
        if not is_repeated[at] and fits(at):
            # A later one stands for it only if that is not left out in its turn.
            latest = next((one for one in repeats(at) if next(repeats(one), None) is None), at)
            is_repeated |= alike(latest) & (rows < rows[latest])
            if latest == at:
                yield rows.item(at)


def _is_stated(view: View, said: Statement, topic: str) -> bool:
    """A value that was read in it has a line already, or has ended."""
    claims = [s for s in view.of_message[said.message_seq] if s.kind in KINDS and s.overlaps(said)]
    claims = [one for one in claims if not one.denies]
    if not claims:
        return False
    is_on_topic = any(topic_of_kind(one.kind) == topic for one in claims)
    if len(list(sentences(said.shown))) == 1 and (is_on_topic or topic in TOPICS):
        return True
    # A further sentence on safety may tell of a second risk.
    more = view.terms(said).difference(*map(view.terms, claims))
    return (is_on_topic and topic != "safety") or len(more) <= _FEW_TERMS


def _belongs(view: View, said: Statement, topic: str) -> bool:
    if not (view.passes(said) and view.holds(said)) or view.is_passed_over(said):
        return False
    is_here = said.said_in == view.agent
    if topic in _BRIEF:
        return not view.is_secret(said)
    if topic == "instruction":
        # "I want to make sure…" looks like one to the classifier.
        is_guess = said.origin == "rule" and not brief.holds_everywhere(said)
        if is_guess and view.language.is_first_person(said.shown):
            return False
        is_everywhere = said.said_in == DEFAULT_AGENT or bool(brief.EVERYWHERE.search(said.words))
        return (is_here or is_everywhere) and said.chance("task") < LIKELY
    if brief.is_of_a_project(said) and said.chance("safety") < _OUTWEIGHS_A_SECRET:
        return False
    if topic == "safety":
        return said.chance("safety") >= _OUTWEIGHS_A_SECRET or not view.is_secret(said)
    return not (view.is_secret(said) or said.chance("passing") >= LIKELY)


def _showable(view: View, later: Sequence[Statement]) -> list[Statement]:
    """A secret is left out, unless it is the likeliest news."""
    return [
        one
        for at, one in enumerate(later)
        if not (view.is_secret(one) and (at or one.chance("change") < LIKELY))
    ]
