"""Writes the facts and quotations that a turn gets, with the words that may overrule them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from backstory.v1.search_pb2 import Hit
from backstory_memory.statements.profile import Line
from backstory_memory.statements.reader import describe
from backstory_memory.statements.sameness import telling_terms
from backstory_memory.statements.view import View
from backstory_memory.statements.wording import month_of, quoted
from backstory_memory.storage.statements import Slot, Statement
from backstory_memory.text.hiding import clauses
from backstory_memory.text.recalled_text import FACTS_HEADING

# The room is taken to be full once this many statements have not fitted.
_MOST_MISFITS = 8
# In tokens: what a month's heading costs.
_HEADING = 7


@dataclass
class Known:
    """The section of a prompt that holds statements."""

    view: View
    count: Callable[[str], int]
    # The lines of the profile and the messages of the window, which the prompt has already.
    profile: Collection[Line]
    window: Collection[int | None]
    _facts: dict[Slot, Statement] = field(default_factory=dict)
    _lines: dict[Statement, str] = field(default_factory=dict)
    _months: set[str] = field(default_factory=set)
    _tokens: int = 0

    def __post_init__(self) -> None:
        self._told = {one for line in self.profile for one in (*line.sources, *line.later)}
        # So are the words that a value was read from, unless they say more.
        for said in [one for one in self._told if one.key]:
            around = filter(said.overlaps, self.view.of_message[said.message_seq])
            self._told.update(s for s in around if not (s.key or self.view.says_more(s, [said])))

    @property
    def facts(self) -> list[Statement]:
        return list(self._facts.values())

    @property
    def quotations(self) -> list[Statement]:
        return sorted((one for one in self._lines if not one.key), key=Statement.order)

    def fill(self, statements: Iterable[Statement], room: int) -> None:
        """Adds those that keep the whole section within `room`."""
        misfits = 0
        for one in statements:
            if misfits > _MOST_MISFITS:
                break
            is_new = self._is_new(one)
            later = self.view.overruling(one) if is_new else []
            if not all(map(self.view.passes, later)):
                continue
            if is_new and not self._add([one, *later], room):
                misfits += 1
            elif one.key and (run := self.view.facts.get(one.slot)) and one in run.statements:
                self._facts.setdefault(one.slot, one)

    def add_later_words(self, statements: Collection[Statement], room: int) -> None:
        """Even if the profile has them: a small model believes the passage that it read last."""
        self._told.difference_update(statements)
        self.fill(statements, room)

    def lacks(self, later: Iterable[Statement], shown: Collection[tuple[int, Hit]]) -> bool:
        """Whether the prompt lacks one of them. `shown` has its passages, each with its seq."""
        absent = (s for s in later if s not in self._lines and s.message_seq not in self.window)
        return not all(_is_among(one, shown) for one in absent)

    def drop_repeats(self, shown: Collection[tuple[int, Hit]]) -> int:
        """Takes out the quotations that these passages hold, and returns the tokens saved."""
        repeats = [s for s in self._lines if not (s.key or s.value) and _is_among(s, shown)]
        return sum(self.count(self._lines.pop(one)) + 1 for one in repeats)

    def text(self) -> str:
        lines, month = [FACTS_HEADING], ""
        for one in sorted(self._lines, key=Statement.order):
            if month_of(one) != month:
                lines.append(month := month_of(one))
            lines.append(self._lines[one])
        return "\n".join(lines) if self._lines else ""

    def _is_new(self, said: Statement) -> bool:
        if said in self._lines or said in self._told:
            return False
        return bool(said.key) or said.message_seq not in self.window

    def _add(self, statements: Iterable[Statement], room: int) -> bool:
        lines = {one: self._line(one) for one in statements if self._is_new(one)}
        months = {month_of(one) for one in lines} - self._months
        cost = sum(self.count(line) + 1 for line in lines.values()) + _HEADING * len(months)
        cost += 0 if self._lines else self.count(FACTS_HEADING) + 2
        if self._tokens + cost > room:
            return False
        self._lines |= lines
        self._months |= months
        self._tokens += cost
        return True

    def _line(self, said: Statement) -> str:
        if said.key and not said.denies:
            return f"- {describe(said)}{' (inferred)' * (said.origin == 'model')}"
        if not self.view.holds(said):
            return f"- {quoted(said)} (no longer holds)"
        ended = ", ".join(map(describe, self.view.ended_in(said)))
        return f"- {quoted(said)}{f' (outdated: {ended})' if ended else ''}"


def _is_among(said: Statement, shown: Iterable[tuple[int, Hit]]) -> bool:
    ranges = ((hit.start, hit.finish) for seq, hit in shown if seq == said.message_seq)
    return any(start <= said.start and said.finish <= finish for start, finish in ranges)


def with_withdrawals(notes: str, view: View) -> str:
    """Only an edit changes notes, so a line that repeats what the user took back gets a remark."""
    if not notes:
        return notes
    if "withdrawn" not in view.derived:
        view.derived["withdrawn"] = list(_withdrawn(view))
    lines = notes.split("\n")
    for at, line in enumerate(lines if view.derived["withdrawn"] else ()):
        terms = set(view.language.terms(line))
        remarks = [
            remark
            for old, new, remark in view.derived["withdrawn"]
            if old and old <= terms and not (new and new <= terms)
        ]
        lines[at] += f" [The user has since withdrawn {remarks[0]}.]" if remarks else ""
    return "\n".join(lines)


def _withdrawn(view: View) -> Iterable[tuple[set[str], set[str], str]]:
    """The terms of what was forgotten or corrected, those of what holds now, and its name."""
    terms = view.language.terms
    corrected = (
        run.statements[-1]
        for history in view.histories.values()
        for run in history
        if run.ended_by and run.ended_by.origin == "api"
    )
    for one in (*corrected, *(s for s in view.keyed if s.is_hidden and not s.denies)):
        history = view.histories.get(one.slot)
        current = history[-1].value if history and not history[-1].ended_by else ""
        yield set(terms(one.bare_value)), set(terms(current)), f'"{describe(one)}"'
    for one in view.statements:
        if not one.key and one.shown != one.words:
            for part in (one.words[a:b] for a, b in clauses(one.words)):
                if part.strip() not in one.shown:
                    yield telling_terms(part, view.language), set(), "this"
