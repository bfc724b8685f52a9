"""Recall for a user who isn't cached: pgvector scans, and only the candidates are read whole."""

import asyncio
import math
from bisect import bisect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from backstory_memory.index.arrays import Mask, Rows, distinct, firsts
from backstory_memory.index.index import Index
from backstory_memory.index.outline import Outline
from backstory_memory.index.recipe import Recipe
from backstory_memory.index.segment import LAST_PART, pack, sketch
from backstory_memory.ranking.candidates import Candidates, Statistics, match, quota_for
from backstory_memory.ranking.conversations import find_named
from backstory_memory.ranking.question import Question
from backstory_memory.ranking.scope import Exclusion, Scope
from backstory_memory.storage import passages, segments
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.segments import EVERY_KEY, SEGMENT_PASSAGES, Scanned

# Of a message that the caller asks about, so many passages are read.
_NAMED_PARTS = 4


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
        outline = Outline(index.analyser, deduplicate=index.deduplicate)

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
            return Candidates(
                outline, question, matches, distances, eligible, quota
            ), matches.statistics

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
            pool = candidates.pool(cosines)
        if len(rows := distinct(np.concatenate([pool, asked]))):
            await self._fill(owner, index, outline, rows)
        return Pool(index, statistics, is_whole)

    async def _scan(self, owner: Owner, question: Question) -> tuple[list[Scanned], bool]:
        """The outline of the whole history, in order, and whether nothing was left out."""
        database, model, most = self._database, self._recipe.model, self._most_unsealed
        signs = None if question.vector is None else segments.signs_of(question.vector)
        terms = np.concatenate([question.terms, question.entities])
        scanned = await segments.scan_segments(
            database, owner, model, terms, signs, with_dates=question.needs_dates
        )
        gaps = segments.gaps([part.span for part in scanned], EVERY_KEY)
        rows = await passages.scan_passages(database, owner, model, gaps, most + 1, signs)
        for gap, inside in groupby(rows, lambda row: gaps[bisect(gaps, (row[0][0], math.inf)) - 1]):
            outlines, distances = zip(*inside, strict=True)
            scanned.append(Scanned(gap, sketch(outlines), np.array(distances, np.int16)))
        return sorted(scanned, key=lambda part: part.span), len(rows) <= most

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
