"""Guesses which later quotations overrule a statement: by topic, name or meaning, and as news."""

from collections.abc import Collection
from datetime import datetime

import numpy as np

from backstory_memory.index.arrays import Floats, Mask
from backstory_memory.statements.columns import Columns, cosines
from backstory_memory.statements.topics import TOPICS, topic_of_kind
from backstory_memory.storage.statements import Statement

# From this strength a later quotation is shown with a line.
MAY_OVERRULE = 0.25
_MOST_LATER, _ON_A_TOPIC = 4, 0.5
# Name and meaning give a strength only to what is a change with this share of it as its chance.
_LEAST_CHANGE = 0.75
# What a shared name adds to the cosine of two quotations, at most.
_SHARED_NAME = 0.25


class Sequels:
    """Holds only the rows that could reach `least`. Those that `count` may overrule at all."""

    def __init__(self, columns: Columns, counts: Mask, now: datetime, least: float) -> None:
        self._least, change = least, columns.label("change")
        by_topic = 0.2 + 0.65 * change + 0.15 * columns.label("lasting")
        most = columns.on_topics(dict.fromkeys(TOPICS, 1)) * by_topic + 0.3 * change
        counts = counts & (columns.records["until"] >= now.timestamp())
        self._rows = rows = np.flatnonzero(
            counts & ((change >= _LEAST_CHANGE * least) | (most >= least))
        )
        self._columns, self._vectors, self._change = columns, columns.vectors(rows), change[rows]
        self._by_topic = {topic: (columns.topic(topic) * by_topic)[rows] for topic in TOPICS}
        self._times, self._seqs = columns.records["time"][rows], columns.records["seq"][rows]
        # A model has been asked what its own quotations end. They can still overrule a value.
        weights, is_models = 1 - 0.4 * columns.label("passing"), columns.records["is_models"]
        self._for_words = (weights * ~is_models)[rows]
        self._for_values = (weights * (~is_models | (change > 0)))[rows]

    def of(self, said: Statement, names: Collection[str], vector: Floats) -> list[int]:
        """The likeliest rows, the best first. `names` are the terms that tie them to it."""
        time, seq = said.stated_at.timestamp(), said.message_seq or np.inf
        # Quotations are in the order of time.
        later = slice(self._times.searchsorted(time), None)
        rows, change = self._rows[later], self._change[later]
        strengths = np.zeros(len(rows), np.float32)
        least = max(_ON_A_TOPIC, said.chance("safety"))
        topics = {topic_of_kind(said.kind): 1.0} if said.key else said.labels
        for topic in topics.keys() & TOPICS:
            if said.key or topics[topic] > least:
                np.maximum(strengths, self._by_topic[topic][later] * topics[topic], out=strengths)
        alike = cosines(self._vectors[later], vector)
        # Most quotations have no sequel, which shows before their names are looked up.
        most = np.maximum(strengths, (alike + _SHARED_NAME) * change) + 0.1 * alike * change
        if not said.key and most.max(initial=0) < self._least:
            return []
        is_named = np.zeros(len(self._columns.records), np.float32)
        # A word that many quotations have ties none of them, so the rarest is written last.
        for holders in sorted(self._columns.holders(names), key=len, reverse=True):
            is_named[holders] = 1 if said.key else min(3 / (len(holders) + 1), 1)
        named = is_named[rows]
        if said.key:
            strengths = np.maximum(strengths, named * (0.1 + 0.7 * change)) + 0.2 * named * change
        else:
            strengths = np.maximum(strengths, (alike + _SHARED_NAME * named) * change)
        strengths += 0.1 * alike * change
        strengths *= (self._for_values if said.key else self._for_words)[later]
        best = np.flatnonzero(strengths >= self._least)
        times, seqs = self._times[later][best], self._seqs[later][best]
        best = best[(seqs > seq) | ((times > time) & (seqs != seq))]
        best = best[np.argsort(-strengths[best], kind="stable")[:_MOST_LATER]]
        return list(rows[best].tolist())
