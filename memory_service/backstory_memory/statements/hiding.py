"""What one forgetting hides, and how it stays hidden in what is stored afterwards."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from backstory.blocks import block_texts, calls_of
from backstory.messages import to_dict
from backstory_memory.statements.sameness import digest_of, echoes_in, form_of, telling_terms
from backstory_memory.storage.calls import TOOL_CALLS
from backstory_memory.storage.database import Connection
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.forgotten import Mark, add_marks, id_at, read_digests
from backstory_memory.storage.keys import keyed
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import UNDATED, Statement, plain
from backstory_memory.text import Language
from backstory_memory.text.hiding import Range, blanked, clauses


@dataclass(slots=True)
class Hiding:
    # Messages after this one were stored while it was worked out.
    through_seq: int = 0
    messages: dict[int, StoredMessage] = field(default_factory=dict)
    ranges: dict[int, set[Range]] = field(default_factory=dict)
    statements: dict[int, Statement] = field(default_factory=dict)
    # What recognises it when it is sent again.
    digests: set[bytes] = field(default_factory=set)
    # What makes an echo of it, in an answer that is under way.
    terms: set[str] = field(default_factory=set)

    def add(self, stored: StoredMessage, ranges: Iterable[Range]) -> None:
        if ranges := set(ranges):
            self.messages[stored.seq] = stored
            self.ranges.setdefault(stored.seq, set()).update(ranges)

    def marks(self, forget_id: int) -> list[Mark]:
        return [Mark(seq, *span, forget_id) for seq, its in self.ranges.items() for span in its]


def value_digest(said: Statement) -> bytes:
    return digest_of((said.key, plain(said.value)))


def beside_body(stored: StoredMessage) -> list[str]:
    """The texts of its calls and blocks, which are hidden all together or not at all."""
    message = stored.message
    texts = [*(c.arguments for c in calls_of(message)), *(b.text for b in block_texts(message))]
    fields = (to_dict(call.provider_message_fields) for call in message.tool_calls)
    return texts + [str(text) for one in fields for text in one.values()]


def echoes_of(answer: StoredMessage, terms: Collection[str], language: Language) -> list[Range]:
    found = list(echoes_in(answer.message.content, terms, language))
    is_beside = any(any(echoes_in(text, terms, language)) for text in beside_body(answer))
    return found + [TOOL_CALLS] * is_beside


def hidden_terms(text: str, ranges: Collection[Range], language: Language) -> set[str]:
    """What the rest of the message says too may be what an answer takes up."""
    hidden = " ".join(text[start:finish] for start, finish in ranges)
    return telling_terms(hidden, language) - set(language.terms(blanked(text, ranges)))


def value_ranges(
    text: str, said: Statement, beside: Iterable[Statement], language: Language
) -> Iterator[Range]:
    """The clauses that state its value, or only the value's words if they say more."""
    value = form_of(said.bare_value)
    others = [
        s for s in beside if s.key and s.overlaps(said) and plain(s.value) != plain(said.value)
    ]
    for start, finish in clauses(text):
        clause = text[start:finish]
        if not (start < said.finish and said.start < finish):
            continue
        if (at := clause.lower().find(said.bare_value.lower())) < 0:
            if not value or said.origin == "model" or said.denies:
                yield from [(start, finish)] * (not others)
            continue
        end = at + len(said.bare_value)
        has_other = any(one.bare_value.lower() in clause.lower() for one in others)
        says_more = has_other or telling_terms(clause[end:], language)
        yield (start + at, start + end) if says_more else (start, finish)


async def hide_replayed(
    connection: Connection,
    owner: Owner,
    placed: Sequence[tuple[StoredMessage, Draft]],
    language: Language,
) -> None:
    """A stale client or a second import brings words that were said before they were forgotten."""
    times = {
        stored.seq: draft.said_at or UNDATED
        for stored, draft in placed
        if (draft.is_resent or draft.said_at) and not (draft.is_restored or draft.deleted)
    }
    if not times or not (digests := await read_digests(connection, owner, min(times.values()))):
        return
    marks: list[Mark] = []
    echoes: dict[int | None, list[tuple[int, set[str]]]] = {}
    for stored, draft in placed:
        text, seq = stored.message.content, stored.seq
        if stored.message.role != "user":
            echoes[seq] = echoes.get(stored.parent_seq, [])
            for forget_id, terms in echoes[seq]:
                marks += [Mark(seq, *r, forget_id) for r in echoes_of(stored, terms, language)]
        elif seq in times and stored.reference_summary is None:
            said = [(digest_of(form_of(text[a:b])), [(a, b)]) for a, b in clauses(text)]
            for one in (s for s in draft.statements if s.key and not s.denies):
                ranges = list(value_ranges(text, one, draft.statements, language))
                said += [(one.slot.digest, ranges), (value_digest(one), ranges)]
            for digest, ranges in said:
                if (forget_id := digests.get(keyed(owner, digest), 0)) >= max(id_at(times[seq]), 1):
                    marks += [Mark(seq, *span, forget_id) for span in ranges]
                    terms = hidden_terms(text, ranges, language)
                    echoes.setdefault(seq, []).append((forget_id, terms))
    await add_marks(connection, owner, marks)
