"""What the model is asked, what it answers, and the check that the source supports the answer."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time

from pydantic import BaseModel, Field

from backstory_memory.statements.reader import describe
from backstory_memory.statements.rules import SEVERAL, WHO_THE_USER_IS, claim_of
from backstory_memory.statements.topics import KINDS, LABELS
from backstory_memory.statements.vocabulary import RELATION
from backstory_memory.storage.statements import Statement, plain
from backstory_memory.text import fold
from backstory_memory.text.own_words import MASK
from backstory_memory.text.sealing import without_sealed

_LONGEST_QUOTE, _LONGEST_KNOWN, _REQUESTS = 400, 120, 4
_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_FLAT_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*+\}')
_WHOLE_LIST = re.compile(r'"statements"\s*:\s*\[\s*\]|\}\s*\]\s*\}')
_OF_ANOTHER = re.compile(rf"(?i)(?:he|she|they|(?:my|our) {RELATION})\b")
_OF_SELF = re.compile(r"(?i)\b(?:i|me|we|us)\b")
_NAME_OR_NUMBER = re.compile(r"(?<=\s)[A-Z]\w+|\d+")


class Finding(BaseModel):
    n: int
    quote: str
    meaning: str = Field("", max_length=200)
    labels: list[str] = []
    key: str = Field("", max_length=40)
    value: str = Field("", max_length=100)
    until: str = ""
    ends: list[str] = []
    requests: list[str] = []


SCHEMA = json.dumps(
    {
        "type": "object",
        "required": ["statements"],
        "properties": {"statements": {"type": "array", "items": Finding.model_json_schema()}},
    }
)


@dataclass(frozen=True, slots=True)
class Source:
    """A message, as the model may read it."""

    # A statement of it with no words yet.
    blank: Statement
    content: str
    # At the same length, with `MASK` over what is pasted, forgotten or sealed.
    own: str
    asked: str = ""


@dataclass
class Batch:
    sources: Sequence[Source]
    known: Sequence[Statement]
    # Of `known`, what the user put or pinned. No model ends it.
    fixed: Sequence[Statement] = ()
    found: list[Statement] = field(default_factory=list)

    def prompt(self) -> str:
        known = {f"k{number}": _as_known(one) for number, one in enumerate(self.known, 1)}
        messages, day = [], date.min
        for number, source in enumerate(self.sources, 1):
            said, before, day = source.blank, day, source.blank.stated_at.date()
            fields = {
                "n": number,
                "date": day != before and str(day),
                "asked": source.asked,
                said.role: re.sub(rf"{MASK}[{MASK}\s]*", "[…] ", source.own).strip(),
            }
            messages.append({name: value for name, value in fields.items() if value})
        whole = {"known": known, "messages": messages}
        return json.dumps(whole, ensure_ascii=False, separators=(",", ":"))

    def accept(self, finding: Finding) -> bool:
        """Adds what the source supports of it to `found`. False if that is nothing."""
        if not (0 < finding.n <= len(self.sources) and 0 < len(finding.quote) <= _LONGEST_QUOTE):
            return False
        source = self.sources[finding.n - 1]
        words = finding.quote.replace("’", "'").split()
        place = re.search(r"\s+".join(map(re.escape, words)), source.own, re.IGNORECASE)
        if not (words and place) or MASK in place[0]:
            return False
        said = replace(source.blank, origin="model", start=place.start(), finish=place.end())
        said.words = said.shown = source.content[place.start() : place.end()]
        said.labels = {name: 1 for name in finding.labels if name in (*LABELS, "event")}
        if said.role != "user":
            said.labels = {name: 1 for name in said.labels if name in ("project", "open")}
        with suppress(ValueError):
            said.until = datetime.combine(date.fromisoformat(finding.until), time.max, UTC)
        told = fold(f"{source.own} {source.asked}")
        is_supported = all(fold(one) in told for one in _NAME_OR_NUMBER.findall(finding.meaning))
        ended = [one for name in finding.ends for one in self._named(name, said)]
        quotation = replace(
            said,
            value=_clean(finding.meaning) if is_supported else "",
            ends=list({one.place: 0 for one in ended if one.origin == "model"}),
            requests=[_clean(one)[:_LONGEST_KNOWN] for one in finding.requests[:_REQUESTS]],
        )
        if ended:
            quotation.labels = said.labels | {"change": 1}
        self.found.append(quotation)
        if said.role == "user" and not (said.until or said.chance("passing")):
            self.found += self._claims(said, finding, [one for one in ended if one.key])
        return True

    def _named(self, name: str, by: Statement) -> list[Statement]:
        """What an entry of `ends` names."""
        number, _, word = name.partition(" ")
        named = [one for at, one in enumerate(self.known, 1) if name == f"k{at}"]
        for at, source in enumerate(self.sources, 1):
            if number == str(at):
                own = (
                    s
                    for s in (*self.found, *self.known)
                    if s.message_seq == source.blank.message_seq
                )
                named = [one for one in own if fold(word) in fold(f"{one.words} {one.value}")]
        return [
            one
            for one in dict.fromkeys(named)
            if one not in self.fixed and not one.denies and one.order()[:3] < by.order()[:3]
        ]

    def _claims(
        self, said: Statement, finding: Finding, ended: list[Statement]
    ) -> Iterator[Statement]:
        said, key = replace(said, is_fact=True), "_".join(re.findall(r"\w+", finding.key.lower()))
        value = _clean(finding.value)
        is_said = re.search(rf"(?<!\w){re.escape(fold(value))}(?!\w)", fold(said.words))
        claim = claim_of(key, value) if key and value and is_said and key != "instruction" else None
        for one in ended:
            if not (claim and (claim.key, plain(value)) == (one.key, plain(one.value))):
                yield replace(said, type=one.type, key=one.key, value=one.value, denies=True)
        # "My sister lives in Graz" gives the user no home.
        is_others = (
            key in WHO_THE_USER_IS
            and _OF_ANOTHER.match(said.words)
            and not _OF_SELF.search(said.words)
        )
        if claim and not is_others and not any(one.key == claim.key for one in self.fixed):
            fact_type = "project" if said.chance("project") and key not in KINDS else claim.type
            # Only an ending takes the earlier value away, so this merely fills a gap.
            unsure = key not in SEVERAL and not any(one.key == key for one in ended)
            yield replace(said, type=fact_type, key=claim.key, value=value, unsure=unsure)


def parse_findings(answer: str) -> tuple[list[Finding], bool]:
    """What can be saved from an answer, fenced or cut off, and whether it held a whole list."""
    answer = _THINKING.sub("", answer)
    # A model that answers inside its reasoning may draft several lists, and means the last.
    answer = answer[max(answer.rfind('"statements"'), 0) :]
    findings = []
    for found in _FLAT_OBJECT.findall(answer):
        with suppress(ValueError, RecursionError):
            fields = {name: value for name, value in json.loads(found).items() if value}
            findings.append(Finding.model_validate(fields))
    return findings, _WHOLE_LIST.search(answer) is not None


def _as_known(said: Statement) -> str:
    text = describe(said) if said.key else said.value or said.shown
    return without_sealed(text)[:_LONGEST_KNOWN]


def _clean(text: str) -> str:
    """Postgres stores neither a NUL nor half of a surrogate pair."""
    return " ".join(text.replace("\0", " ").encode(errors="ignore").decode().split())
