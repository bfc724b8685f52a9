"""Recall in one process: with parts of the data left out of the fit, and of the scorer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from backstory.v1.search_pb2 import PATH_FAST
from backstory_memory.context.recalled import pack_recall
from backstory_memory.fitting.corpus import Asked, Corpus
from backstory_memory.fitting.fit import fit_weights
from backstory_memory.models.embedder import Embedder
from backstory_memory.recall.ranking.candidates import match
from backstory_memory.recall.ranking.ranking import Ranking
from backstory_memory.recall.ranking.scope import Scope
from backstory_memory.recall.ranking.scorer import Weights
from backstory_memory.recall.retriever import Recall, hits_for
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.text import Language
from benchmarks.client import BUDGET
from benchmarks.recall import Sets
from benchmarks.report import print_table, progress
from benchmarks.scoring import count_tokens, fuse_ranks, in_context

Corpora = Mapping[str, Sequence[Corpus]]
# Gives the text that it recalls for a question into so many tokens.
Recaller = Callable[[Asked, Scope, int], str]

_FOLDS = 3
# About what the small model's template, today's date and a profile take, and a turn's wrapping.
_OTHER_TOKENS, _TURN_TOKENS = 70, 5
_FUSED = 50


def index_sets(sets: Sets) -> Corpora:
    settings = RetrievalSettings.load()
    language = Language(settings.language)
    with closing(Embedder(settings.embedding_model, settings.embedding_threads)) as embedder:
        return {
            name: [Corpus(conversation, embedder, language) for conversation in conversations]
            for name, conversations in sets.items()
        }


def fit_folds(corpora: Corpora) -> list[Weights]:
    """The nth leaves out the nth history of each set, and every third one after it."""
    progress("fitting without each history")
    numbered = [pair for of_set in corpora.values() for pair in enumerate(of_set)]
    return [
        fit_weights([corpus for number, corpus in numbered if number % _FOLDS != fold])
        for fold in range(_FOLDS)
    ]


def measure_ablation(corpora: Corpora) -> None:
    def row(title: str, recaller_for: Callable[[str], Recaller]) -> list[object]:
        progress(f"ablation: {title}")
        figures = [fmean(_score(corpora[name], recaller_for(name))) for name in corpora]
        return [title, *figures, fmean(figures)]

    def fitted_without(name: str) -> Recaller:
        others = [corpus for other in corpora if other != name for corpus in corpora[other]]
        return partial(_ranked, fit_weights(others))

    built_in = partial(_ranked, Weights.load())

    def without_vectors(asked: Asked, scope: Scope, room: int) -> str:
        return built_in(replace(asked, question=asked.question.without_meaning()), scope, room)

    rows = [
        row("The built-in weights", lambda _: built_in),
        row("Without vectors (`hybrid` off)", lambda _: without_vectors),
        row("Plain rank fusion", lambda _: _fused),
    ]
    if len(corpora) > 1:
        rows.insert(1, row("The whole set left out of the fit", fitted_without))
    print_table("Ablation", ["Scorer", *corpora, "Mean"], rows)


def _score(corpora: Sequence[Corpus], recall: Recaller) -> Iterator[float]:
    for corpus in corpora:
        for asked in corpus.replay():
            window, text = _window(corpus, asked), asked.labelled.question
            room = BUDGET - _OTHER_TOKENS - sum(map(count_tokens, (text, *window.values())))
            scope = Scope(thread_no=asked.thread_no, shown=window.keys(), asked=text)
            context = " ".join([recall(asked, scope, room), *window.values()])
            yield in_context(asked.labelled, corpus.conversation, context)


def _window(corpus: Corpus, asked: Asked) -> dict[int, str]:
    """By seq, the last messages of the question's thread that fit a quarter of the budget."""
    window, room = {}, BUDGET // 4
    for seq in np.unique(asked.index.seqs(asked.index["thread"] == asked.thread_no))[::-1].tolist():
        text = corpus.conversation.messages[seq].content
        if (room := room - count_tokens(text) - _TURN_TOKENS) < 0:
            break
        window[seq] = text
    return window


def _ranked(weights: Weights, asked: Asked, scope: Scope, room: int) -> str:
    ranking = Ranking(asked.index, asked.question, weights, scope, hits_for(room))
    return pack_recall(Recall(ranking, PATH_FAST), count_tokens, room).text


def _fused(asked: Asked, scope: Scope, room: int) -> str:
    """BM25 and cosines over the same passages. It pays for no date or speaker."""
    question, index = asked.question, asked.index
    scores = [match(index, question).keywords[:-1]]
    if question.probe:
        scores.append(index.cosines(np.arange(len(index)), question.probe))
    rows, kept = fuse_ranks(scores), []
    for row in rows[~np.isin(index.seqs(rows), list(scope.shown))][:_FUSED].tolist():
        if (tokens := count_tokens(index.text(row)) + 1) <= room:
            kept.append(row)
            room -= tokens
    return " ".join(map(index.text, sorted(kept)))
