"""Reads each message once, before the lock: the rules' facts, and quotations with their labels."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter

import numpy as np

from backstory.errors import Unavailable
from backstory.v1.message_pb2 import Message
from backstory_memory.heavy_work import giving_way, work_on
from backstory_memory.index.arrays import Floats
from backstory_memory.models.base import AnyEmbedder
from backstory_memory.statements.brief import spans_in_answer, tells_of_work
from backstory_memory.statements.claims import read_claims
from backstory_memory.statements.cues import cued_labels, is_comment, may_name_a_risk
from backstory_memory.statements.instructions import is_for_this_chat
from backstory_memory.statements.topics import KNOWN_LABELS, TOPICS, Topics
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.statements import Statement
from backstory_memory.text import Language
from backstory_memory.text.hiding import Range
from backstory_memory.text.language import language_named
from backstory_memory.text.own_words import MASK, MOST_CHARACTERS, own_words, sentences
from backstory_memory.text.sealing import without_sealed
from backstory_memory.text.telling import only_tells, speaks_of_self

# A caller waits for this many sentences to be embedded, and a job embeds the rest.
_EMBEDDED_AT_ONCE, _MOST_OF_A_MESSAGE = 1500, 16
_FEWEST_BYTES, _LONGEST = 12, 320
# A sentence with this share of its passage's characters can have the passage's vector.
_MOST_OF_A_PASSAGE = 0.9
_READABLE = 0.5
# What is left of the chance of `safety`, for talk of health that names nothing.
_IN_COMMON_WORDS = 0.66
_OF_SELF = re.compile(r"\b(?:my|our|i['’]?(?:m|ve)|i (?:am|can['’]?t))\b", re.IGNORECASE)
_OF_SOMEONE = re.compile(r"\b(?:i['’]?m|my|s?he['’]?s?|they|we)\b", re.IGNORECASE)
_CONFIDING = re.compile(
    r"\b(?:(?:no ?one|nobody)(?: \w+){0,4} knows?|(?:\w+n['’]?t|not|never) (?:told|tell)"
    r"|between (?:us|you and me)|does(?:n['’]?t| not) know|in confidence|a secret)\b",
    re.IGNORECASE,
)
# In characters: sentences of a message that are together this short are quoted together.
_JOINED, _STANDS_ALONE = 170, 45
# A question is nearer to a sentence than to a key and a value.
_SENTENCES = {
    "name": "My name is {}. Call me that.",
    "home": "My home city, where I live, is {}.",
    "job": "My job: I work as {}.",
    "employer": "I work at {}.",
    "likes": "I like {}.",
    "dislikes": "I dislike {}.",
    "allergy": "Food allergy: I can't eat {} in any meal or recipe.",
    "diet": "My diet: I eat only {} food and meals.",
    "uses": "We use {}.",
}


def describe(said: Statement) -> str:
    """`likes: tea`."""
    rest = said.key.partition(":")[2]
    label = said.kind if rest.casefold() in said.value.casefold() else said.key
    return f"{label.replace('_', ' ')}: {' '.join(said.value.split())}"


class Reader:
    def __init__(self, embedder: AnyEmbedder, language: Language, *, is_on: bool) -> None:
        self.embedder = embedder
        self.language = language
        self.topics = Topics(embedder)
        self.is_on = is_on

    async def read(self, drafts: Sequence[Draft]) -> None:
        """Gives each draft its statements. Call it once they have their passages."""
        # A large message is pasted material, and not the user's own words.
        said = [d for d in drafts if self.is_on and d.reference_summary is None and not d.deleted]
        messages = [draft.message for draft in said]
        size = sum(len(message.content) for message in messages)
        read = await work_on(size, _read_each, self.language.name, messages)
        async for draft, statements in giving_way(zip(said, read, strict=True)):
            draft.statements = statements
            for one in statements:
                one.vector = None if one.key else _vector_of_passage(draft, one)
        await self.try_to_embed([one for found in read for one in found][:_EMBEDDED_AT_ONCE])
        async for draft in giving_way(said):
            self._lend_labels(draft)
            draft.statements = _joined(draft.message, _weighed(draft.message, draft.statements))

    def _lend_labels(self, draft: Draft) -> None:
        """In a short message the request hints at the news: "keys got! who needs my address"."""
        passages, message = draft.prepared or [], draft.message
        is_short = len(passages) == 1 and len(message.content) <= _JOINED and message.role == "user"
        if (
            is_short
            and passages[0].vector
            and self.embedder.readability(message.content) >= _READABLE
        ):
            whole = self.topics.label(np.frombuffer(passages[0].vector, ">f2").astype(np.float32))
            for one in (s for s in draft.statements if s.model and not s.key):
                lent = (name for name in (*TOPICS, "change") if name in whole)
                one.labels |= {name: max(one.chance(name), whole[name]) for name in lent}

    def vectors_of(self, said: Statement) -> Floats:
        """Its own and then its requests'. Zeros stand in until this embedder has made them."""
        if said.model != self.embedder.name or not said.vector:
            return np.zeros((1, self.embedder.dimensions), np.float32)
        return _decoded(said.vector, self.embedder.dimensions)

    async def try_to_embed(self, statements: Sequence[Statement]) -> None:
        """Those that stay without a `model` are left to a job."""
        with suppress(Unavailable):
            ready = [
                s for s in statements if self.topics.weights is not None or not _needs_labels(s)
            ]
            await self.embed(ready, in_background=False)

    async def embed(self, statements: Sequence[Statement], *, in_background: bool) -> None:
        """Gives them their vectors and labels. A model's own labels stand."""
        if any(map(_needs_labels, statements)):
            await self.topics.prepare()
        wanted = [one for one in statements if one.vector is None]
        texts = [[_sentence(one), *one.requests] for one in wanted]
        flat = [without_sealed(text) for own in texts for text in own]
        made = iter(await self.embedder.embed_texts(flat, in_background=in_background))
        async for one, own in giving_way(zip(wanted, texts, strict=True)):
            one.vector = b"".join(_encoded(next(made)) for _ in own)
        async for one in giving_way(statements):
            one.model = self.embedder.name
            if _needs_labels(one):
                vector = self.vectors_of(one)[0]
                is_readable = self.embedder.readability(one.words) >= _READABLE
                guessed = self.topics.label(vector) if is_readable else {}
                if "safety" in guessed and not may_name_a_risk(one.words):
                    guessed["safety"] = round(guessed["safety"] * _IN_COMMON_WORDS, 2)
                one.labels = {
                    k: max(one.chance(k), guessed.get(k, 0)) for k in one.labels | guessed
                }


def _encoded(vector: Floats) -> bytes:
    """A byte for each dimension. Only its direction matters, so its length is not kept."""
    return np.rint(vector * (127 / max(np.abs(vector).max(), 1e-9))).astype(np.int8).tobytes()


def _decoded(stored: bytes, dimensions: int) -> Floats:
    levels = np.frombuffer(stored, np.int8).reshape(-1, dimensions).astype(np.float32)
    vectors: Floats = levels / np.sqrt((levels * levels).sum(axis=1, keepdims=True).clip(1))
    return vectors


def _needs_labels(said: Statement) -> bool:
    return not said.key and said.origin == "rule" and said.role == "user"


def _read_each(language_name: str, messages: Sequence[Message]) -> list[list[Statement]]:
    language = language_named(language_name)
    return [_read(message, language) for message in messages]


def _read(message: Message, language: Language) -> list[Statement]:
    content = message.content[:MOST_CHARACTERS]
    if message.role == "assistant" and not message.tool_calls:
        text = own_words(content) if tells_of_work(content) else ""
        return _quotations(content, text, spans_in_answer(text, _LONGEST), "assistant")
    if message.role != "user":
        return []
    text = own_words(content)
    spans = _worth_quoting(text, language)[:_MOST_OF_A_MESSAGE]
    return read_claims(content) + _quotations(content, text, spans)


def _worth_quoting(text: str, language: Language) -> list[Range]:
    """First where the user speaks of themselves, and then the other sentences that may tell."""
    said, spans, taken = list(sentences(text)), [], set[Range]()
    for begin, end in speaks_of_self(text, language):
        around = [(a, b) for a, b in said if a < end and begin < b] or [(begin, end)]
        start, finish = min(around[0][0], begin), max(around[-1][1], end)
        # An aside is quoted without the request that it came with, unless little else is there.
        is_aside = finish - start > min(2 * (end - begin), _LONGEST)
        spans.append((begin, end) if is_aside else (start, finish))
        taken.update(around)
    for start, finish in said:
        sentence = text[start:finish]
        # Whoever types without capitals often tells and asks in one sentence.
        is_question = sentence.endswith("?") and any(map(str.isupper, sentence))
        if not ((start, finish) in taken or is_question or is_comment(sentence)):
            spans.append((start, finish))
    # A request tells nothing, unless it speaks of the one who makes it.
    spans = [s for s in spans if _OF_SELF.search(text, *s) or not _asks(text[slice(*s)], language)]
    return list(dict.fromkeys(spans))


def _asks(sentence: str, language: Language) -> bool:
    """After a comma may come the reason for the request."""
    return "," not in sentence and (language.is_question(sentence) or not only_tells(sentence))


def _quotations(
    content: str, own: str, spans: Sequence[Range], role: str = "user"
) -> list[Statement]:
    return [
        Statement(
            start=start,
            finish=finish,
            words=content[start:finish],
            role=role,
            labels=cued_labels(own[start:finish]),
        )
        for start, finish in dict(spans).items()
        if len(own[start:finish].replace(MASK, "").encode()) >= _FEWEST_BYTES
        and 2 * own.count(MASK, start, finish) < finish - start <= _LONGEST
    ]


def _vector_of_passage(draft: Draft, said: Statement) -> bytes | None:
    for passage in draft.prepared or ():
        shared = min(passage.finish, said.finish) - max(passage.start, said.start)
        is_same = shared >= _MOST_OF_A_PASSAGE * max(
            passage.finish - passage.start, len(said.words)
        )
        if is_same and passage.vector and not draft.message.name:
            return _encoded(np.frombuffer(passage.vector, ">f2").astype(np.float32))
    return None


def _sentence(said: Statement) -> str:
    if not said.key:
        return f"{said.words} {said.value}".strip()
    return _SENTENCES[said.kind].format(said.value) if said.kind in _SENTENCES else describe(said)


def _weighed(message: Message, statements: Sequence[Statement]) -> list[Statement]:
    if message.role != "user":
        # Its words say nothing of the user, so only a brief reads them.
        return [replace(one, labels={}) for one in statements]
    if is_for_this_chat(message.content[:MOST_CHARACTERS]):
        for one in statements:
            one.labels.pop("instruction", None)
    for one in statements:
        around = (s for s in statements if s.start < one.finish and one.start < s.finish)
        if one.key and not one.denies:
            # A stay or a diet that may be for a while must not replace the lasting one.
            one.unsure |= any(
                2 * s.chance("passing") > max(0.6, s.chance("lasting")) for s in around
            )
    if _CONFIDING.search(message.content[:MOST_CHARACTERS]):
        for one in statements:
            one.labels["secret"] = max(one.chance("secret"), 0.5)
    return list(statements)


def _joined(message: Message, statements: Sequence[Statement]) -> list[Statement]:
    """A short sentence seldom stands alone: "Closed. Unloading the van now."."""
    groups: list[list[Statement]] = []
    for one in sorted((s for s in statements if not s.key), key=attrgetter("start")):
        # In a large batch, some of a message's sentences may have no vector yet.
        is_embedded = bool(groups and groups[-1][0].model and one.model)
        group = groups[-1] if is_embedded and message.role == "user" else []
        gap = message.content[group[-1].finish : one.start] if group else "\n"
        is_near = (
            len(gap) < _FEWEST_BYTES and "\n" not in gap and one.finish - group[0].start <= _JOINED
        )
        is_near = is_near and min(len(one.words), len(group[-1].words)) < _STANDS_ALONE
        is_near = is_near and (only_tells(one.words) or bool(_OF_SELF.search(one.words)))
        if is_near and all(_is_apart(one) == _is_apart(other) for other in group):
            group.append(one)
        else:
            groups.append([one])
    endings = []
    for first, *rest in groups:
        # What ends a message, and tells nothing, is mostly a request without its question mark.
        is_idle = rest and max(map(rest[-1].chance, ("lasting", "change", "safety"))) < 0.5
        if is_idle and rest[-1].words[-1] not in ".!" and not _OF_SOMEONE.search(rest[-1].words):
            # Only a project's brief may still have use for it.
            endings.append(last := rest.pop())
            last.labels = {"project": chance} if (chance := last.chance("project")) >= 0.5 else {}
        if rest:
            said = [(one.vector or b"", len(one.words)) for one in (first, *rest)]
            first.vector = _encoded(np.sum([_decoded(v, len(v))[0] * n for v, n in said], axis=0))
            first.labels = {
                k: p for k in KNOWN_LABELS if (p := max(s.chance(k) for s in (first, *rest)))
            }
            first.finish = max(one.finish for one in (first, *rest))
            first.words = message.content[first.start : first.finish]
    return [one for one in statements if one.key] + [one for one, *_ in groups] + endings


def _is_apart(said: Statement) -> tuple[bool, bool]:
    """An instruction or a secret is shown at other times than what stands beside it."""
    return said.chance("instruction") >= 0.5, said.chance("secret") >= 0.5
