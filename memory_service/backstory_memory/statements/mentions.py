"""Finds what states or echoes the thing to be forgotten, and what only may. It takes no lock."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from backstory.errors import Unavailable
from backstory.v1.facts_pb2 import HiddenText
from backstory.v1.search_pb2 import RetrievalOptions
from backstory_memory.index.analysis import Analyser
from backstory_memory.index.recipe import Recipe
from backstory_memory.recall.ranking.scope import Scope
from backstory_memory.recall.retriever import Retriever
from backstory_memory.statements import sameness
from backstory_memory.statements.hiding import Hiding, beside_body, echoes_of, hidden_terms
from backstory_memory.statements.reader import Reader, describe
from backstory_memory.storage.calls import TOOL_CALLS
from backstory_memory.storage.database import Database
from backstory_memory.storage.forgotten import read_forgotten
from backstory_memory.storage.mentions import read_answers, seqs_with
from backstory_memory.storage.messages import StoredMessage, read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statement_reads import read_record
from backstory_memory.storage.statements import Statement
from backstory_memory.text.hiding import blanked, clauses, has_words
from backstory_memory.text.sealing import without_sealed

LONGEST_LISTED = 500
_PAGE = 200
_SEARCHED, _MOST_COMPARED, _MOST_OFFERED = 12, 100, 10
# The least cosine of a candidate with the description, or with the candidate that it answers.
_MAY_BE_MEANT = 0.22


@dataclass(frozen=True)
class MentionFinder:
    database: Database
    retriever: Retriever
    reader: Reader
    recipe: Recipe

    async def add_repeats(
        self, owner: Owner, text: str, speakers: Collection[str], hiding: Hiding
    ) -> None:
        """Another speaker's words are about that speaker, so `speakers` can name whose count."""
        if not (form := sameness.form_of(text)):
            return

        def add(messages: Iterable[StoredMessage]) -> None:
            for stored in messages:
                role, name, content = (
                    stored.message.role,
                    stored.message.name,
                    stored.message.content,
                )
                if role != "user":
                    hiding.add(stored, sameness.quotations_in(content, form))
                elif not (name and speakers and name not in speakers):
                    hiding.add(stored, sameness.repeats_in(content, form))
                if any(any(sameness.quotations_in(one, form)) for one in beside_body(stored)):
                    hiding.add(stored, [TOOL_CALLS])

        for page in _pages(await self._seqs_with(owner, text)):
            async with self.database.transaction(owner) as connection:
                messages = await read_messages(connection, owner, page)
            await asyncio.to_thread(add, messages)

    async def add_echoes(self, owner: Owner, hiding: Hiding) -> None:
        """In the answers to each of the user's messages that has something hidden."""
        language, terms = self.reader.language, {}
        for seq, stored in hiding.messages.items():
            if stored.message.role == "user" and stored.reference_summary is None:
                terms[seq] = hidden_terms(stored.message.content, hiding.ranges[seq], language)
                hiding.terms |= terms[seq]
        for page in _pages(sorted(terms)):
            async with self.database.transaction(owner) as connection:
                pairs = await read_answers(connection, owner, [hiding.messages[s] for s in page])
            for asked, answer in pairs:
                hiding.add(answer, echoes_of(answer, terms[asked.seq], language))
                await asyncio.sleep(0)

    async def candidates(self, owner: Owner, text: str, hiding: Hiding) -> list[HiddenText]:
        """The likeliest sentences, each followed by what its answer may have taken up of it."""
        recall = await self.retriever.search(
            owner,
            text,
            RetrievalOptions(),
            Scope(),
            _SEARCHED,
            now=None,
            time_zone="",
            explain=False,
            explain_ids=(),
        )
        seqs = [recall.ranking.sources[c.row].seq for c in recall.ranking.best_of_each(_SEARCHED)]
        seqs += (await self._seqs_with(owner, text))[: -2 * _SEARCHED : -1]
        async with self.database.transaction(owner) as connection:
            record = [s for s in await read_record(connection, owner) if not s.is_hidden]
        record = [one for one in record if one.number not in hiding.statements]
        seqs += [s.message_seq for s in await self._nearest(text, record) if s.message_seq]
        async with self.database.transaction(owner) as connection:
            messages = await read_messages(connection, owner, list({*seqs, *hiding.messages}))
            asked = [one for one in messages if one.message.role == "user"]
            answers = await read_answers(connection, owner, asked)
            every = {one.seq: one for one in (*messages, *(answer for _, answer in answers))}
            hidden = await read_forgotten(connection, owner, list(every))

        def sentences(stored: StoredMessage) -> list[HiddenText]:
            gone = [*hidden.get(stored.seq, ()), *hiding.ranges.get(stored.seq, ())]
            rest = blanked(stored.message.content, gone)
            parts = (stored.message.content[a:b] for a, b in clauses(rest) if has_words(rest[a:b]))
            told = (part for part in parts if not self.reader.language.is_small_talk(part))
            return [listed(stored, part) for part in told if part.strip() in rest]

        found = [
            one for seq in dict.fromkeys(seqs) if seq in every for one in sentences(every[seq])
        ]
        puts = (one for one in record if one.message_seq is None and not one.denies)
        found += [HiddenText(role="user", text=describe(one)) for one in puts]
        best = (await self._likeliest(text, found))[:_MOST_OFFERED]
        offered: list[HiddenText] = []
        for one in [*best, *(listed(m, text) for m in asked if m.seq in hiding.messages)]:
            replies = [
                s for q, answer in answers if q.id == one.message_id for s in sentences(answer)
            ]
            offered += [one] * (one in best) + (await self._likeliest(one.text, replies))[:2]
        return list({(one.message_id, one.text): one for one in offered}.values())

    async def _nearest(self, text: str, record: Sequence[Statement]) -> list[Statement]:
        """A description may share no word with what it describes: "my debts", "i owe 12k"."""
        embedded = [one for one in record if one.model == self.reader.embedder.name and one.vector]
        with suppress(Unavailable):
            (vector,) = await self.reader.embedder.embed_texts([without_sealed(text)])
            cosines = [self.reader.vectors_of(one)[0] @ vector for one in embedded]
            return [embedded[at] for at in np.argsort(cosines)[: -_SEARCHED - 1 : -1]]
        return []

    async def _likeliest(self, text: str, found: Sequence[HiddenText]) -> list[HiddenText]:
        terms = self.reader.language.terms
        wanted = set(terms(text))
        shares = [len(wanted.intersection(terms(one.text))) / max(len(wanted), 1) for one in found]
        compared = sorted(range(len(found)), key=lambda at: -shares[at])[:_MOST_COMPARED]
        scores = np.array([shares[at] * 0.3 for at in compared])
        # While an embeddings server is away, candidates are found by their words.
        with suppress(Unavailable):
            texts = [text, *(found[at].text for at in compared)] if compared else []
            vectors = await self.reader.embedder.embed_texts(list(map(without_sealed, texts)))
            scores += vectors[1:] @ vectors[0] if compared else 0
        ranked = sorted(zip(scores.tolist(), compared, strict=True), reverse=True)
        # The user's own words come before an assistant's.
        ranked.sort(key=lambda pair: found[pair[1]].role != "user")
        return [found[at] for score, at in ranked if score >= _MAY_BE_MEANT or shares[at] == 1]

    async def _seqs_with(self, owner: Owner, text: str) -> list[int]:
        terms = Analyser(self.reader.language).terms
        wanted = set(terms(without_sealed(text))) & set(terms(" ".join(sameness.form_of(text))))
        return await seqs_with(self.database, owner, self.recipe, wanted)


def listed(stored: StoredMessage, text: str) -> HiddenText:
    message, text = stored.message, text.strip()[:LONGEST_LISTED]
    return HiddenText(
        message_id=stored.id, role=message.role, text=text, created_at=message.created_at
    )


def _pages(seqs: Sequence[int]) -> list[Sequence[int]]:
    return [seqs[start : start + _PAGE] for start in range(0, len(seqs), _PAGE)]
