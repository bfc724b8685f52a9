"""Recall for a user who isn't cached: pgvector scans, and only the candidates are read whole."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from backstory_memory.index.arrays import Mask, Rows, distinct, firsts
from backstory_memory.index.index import Index
from backstory_memory.index.outline import Outline
from backstory_memory.index.recipe import Recipe
from backstory_memory.index.segment import LAST_PART, Span, pack, sketch
from backstory_memory.recall.ranking.candidates import Candidates, Statistics, match, quota_for
from backstory_memory.recall.ranking.conversations import find_named
from backstory_memory.recall.ranking.endings import turns_after
from backstory_memory.recall.ranking.question import Question
from backstory_memory.recall.ranking.scope import Exclusion, Scope
from backstory_memory.storage import passages, segments
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.segments import EVERY_KEY, SEGMENT_PASSAGES, Scanned

# Of a message that the caller asks about, so many passages are read.
_NAMED_PARTS = 4
_FOLLOWED = 3


@dataclass(frozen=True, slots=True)
class Pool:
    """A small index, which is ranked like a cached one."""

    index: Index
    statistics: Statistics | None
    # False if there were more unsealed passages than one read may scan.
    is_whole: bool


class SlowPath:
    def __init__(
        self, database: Database, recipe: Recipe, new_index: Callable[[], Index], scan: int
    ) -> None:
        self._database = database
        self._recipe = recipe
        self._new_index = new_index
        # A history that is sealed as far as it can be must always be covered.
        self._most_unsealed = max(scan, 2 * SEGMENT_PASSAGES)

    async def pick(
        self, owner: Owner, question: Question, scope: Scope, wanted: int, named: Collection[int]
    ) -> Pool:
        index = self._new_index()
        scanned, is_whole = await self._scan(owner, question)
        if not scanned:
            return Pool(index, None, is_whole)
        allowed = None
        if scope.filter.ByteSize():
            async with self._database.transaction(owner) as connection:
                allowed = await passages.matching_seqs(connection, owner, scope.filter)
        outline = Outline(index.analyser, index.dimensions, deduplicate=index.deduplicate)

        def choose() -> tuple[Candidates, Statistics]:
            outline.reserve(sum(len(part.sketch.places) for part in scanned))
            for part in scanned:
                outline.outline(part.sketch)
            outline.settle()
            passes = None if allowed is None else np.isin(outline.seqs(slice(None)), allowed)
            excluded, quota = scope.exclusions(outline, passes), quota_for(wanted)
            eligible: Mask = excluded == Exclusion.NONE.value
            conversations = find_named(outline, question, excluded, scope.thread_no, quota)
            matches, distances = match(outline, question, None, conversations), None
            if question.vector is not None and matches.statistics.is_embedded:
                distances = np.concatenate([part.distances for part in scanned], dtype=np.int16)
            candidates = Candidates(outline, question, matches, distances, eligible, quota)
            return candidates, matches.statistics

        candidates, statistics = await asyncio.to_thread(choose)
        cosines = np.empty(0, np.float32)
        if question.vector is not None and (keys := outline["key"][candidates.nearest].tolist()):
            cosines = await passages.compare_passages(
                self._database, owner, self._recipe.model, keys, question.vector
            )
        asked = outline.rows_of(named)
        asked = asked[outline["key"][asked] & LAST_PART < _NAMED_PARTS]
        if statistics.named is not None and question.occasion.is_alone:
            pool = outline["key"].searchsorted(statistics.named.keys)
        else:
            # Any of the best by meaning or by words may open an exchange that must be followed.
            nearest = candidates.nearest[cosines.argsort()[-_FOLLOWED:]]
            openings = {*nearest.tolist(), *candidates.by_keywords[:_FOLLOWED].tolist()}
            later = [turns_after(outline, row) for row in openings if scope.asked]
            pool = np.concatenate([candidates.pool(cosines), *later])
        if len(rows := distinct(np.concatenate([pool, asked]))):
            await self._fill(owner, index, outline, rows)
        return Pool(index, statistics, is_whole)

    async def _scan(self, owner: Owner, question: Question) -> tuple[list[Scanned], bool]:
        """The outline of the whole history, in order, and whether nothing was left out."""
        database, model = self._database, self._recipe.model
        signs = None if question.vector is None else segments.signs_of(question.vector)
        terms = np.concatenate([question.terms, question.entities])
        async with database.transaction(owner) as connection:
            listed = list(await segments.list_segments(connection, owner, model))
        sealed, (unsealed, is_whole) = await asyncio.gather(
            segments.scan_segments(
                database, owner, self._recipe, terms, signs, with_dates=question.needs_dates
            ),
            self._scan_gaps(owner, listed, signs),
        )
        # One may have been sealed or unsealed since they were listed.
        if (spans := [part.span for part in sealed]) != listed:
            unsealed, is_whole = await self._scan_gaps(owner, spans, signs)
        return sorted(sealed + unsealed, key=lambda part: part.span), is_whole

    async def _scan_gaps(
        self, owner: Owner, sealed: list[Span], signs: segments.Signs | None
    ) -> tuple[list[Scanned], bool]:
        gaps, most, scanned = segments.gaps(sealed, EVERY_KEY), self._most_unsealed, []
        rows = await passages.scan_passages(
            self._database, owner, self._recipe.model, gaps, most + 1, signs
        )
        keys = [outline["key"] for outline, _ in rows]
        for low, high in gaps:
            if inside := rows[bisect_left(keys, low) : bisect_right(keys, high)]:
                outlines, distances = zip(*inside, strict=True)
                part = sketch(outlines)
                scanned.append(Scanned((low, high), part, np.array(distances)))
        return scanned, len(rows) <= most

    async def _fill(self, owner: Owner, index: Index, outline: Outline, rows: Rows) -> None:
        # Adjacent rows are read as one range.
        starts = firsts(rows - np.arange(len(rows)))
        keys = outline["key"][rows]
        spans = list(zip(keys[starts].tolist(), keys[np.roll(starts, -1)].tolist(), strict=True))
        read = await passages.read_passages(self._database, owner, self._recipe, spans, len(rows))

        def fill() -> None:
            index.extend(pack(passages.unpack(read), index.dimensions))
            index.settle()

        if read:
            await asyncio.to_thread(fill)
