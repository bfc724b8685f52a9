"""Recall with each conversation left out of the fit, and with signals left out of the scorer."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import fmean

from backstory.v1.search_pb2 import PATH_FAST
from backstory_memory.context.recalled import pack_recall
from backstory_memory.encoders.embedder import Embedder
from backstory_memory.fitting.corpus import Corpus, build_corpus
from backstory_memory.fitting.fit import fit_weights
from backstory_memory.fitting.labelled import Conversation
from backstory_memory.language import Language
from backstory_memory.ranking.ranking import Ranking
from backstory_memory.ranking.scope import Scope
from backstory_memory.ranking.scorer import Weights
from backstory_memory.retrieval.retriever import Recall, hits_for
from backstory_memory.retrieval.settings import RetrievalSettings
from benchmarks.client import BUDGET
from benchmarks.recall import Sets
from benchmarks.report import print_table, progress
from benchmarks.scoring import count_tokens, in_context, recall_at_10

# What the small model's template adds to a prompt of one message.
_TEMPLATE_TOKENS = 32
_ABLATIONS = {
    "`words`": ["words"],
    "`neighbours`": ["neighbours"],
    "`words` and `neighbours`": ["words", "neighbours"],
    "`priors`": ["priors"],
    "`dates`": ["dates"],
    "`speaker` and `entities`": ["speaker", "entities"],
    "`keywords`": ["keywords"],
}


def measure_ablation(sets: Sets) -> None:
    settings = RetrievalSettings.load()
    language = Language(settings.language)
    with closing(Embedder(settings.embedding_model, settings.embedding_threads)) as embedder:
        corpora = {
            name: [build_corpus(conversation, embedder, language) for conversation in conversations]
            for name, conversations in sets.items()
        }
    everything = [corpus for of_set in corpora.values() for corpus in of_set]

    def row(title: str, weights: Sequence[Weights], hybrid: bool = True) -> list[object]:
        """A set's nth conversation is scored with the nth weights."""
        progress(f"ablation: {title}")
        cells: list[object] = [title]
        for name, conversations in sets.items():
            scored = zip(conversations, corpora[name], weights, strict=False)
            figures = [pair for each in scored for pair in _score(*each, hybrid)]
            cells += map(fmean, zip(*figures, strict=True))
        return cells

    folds = range(max(map(len, sets.values())))
    left_out = [
        fit_weights([c for of_set in corpora.values() for n, c in enumerate(of_set) if n != fold])
        for fold in folds
    ]
    built_in = [Weights.load() for _ in folds]
    rows = [row("The built-in weights", built_in), row("Left out of the fit", left_out)]
    for title, without in _ABLATIONS.items():
        rows.append(row(f"Without {title}", [fit_weights(everything, without)] * len(folds)))
    rows.append(row("Without vectors (`hybrid` off)", built_in, hybrid=False))
    header = [f"{name}, {figure}" for name in sets for figure in ("R@10", "in context")]
    print_table("Ablation", ["Scorer", *header], rows)


def _score(
    conversation: Conversation, corpus: Corpus, weights: Weights, hybrid: bool
) -> Iterator[tuple[float, float]]:
    for labelled, asked in zip(conversation.questions, corpus.questions, strict=True):
        question = asked.question if hybrid else asked.question.without_meaning()
        room = BUDGET - _TEMPLATE_TOKENS - count_tokens(labelled.question)
        ranking = Ranking(corpus.index, question, weights, Scope(), hits_for(room))
        ids = [corpus.ids[ranking.sources[candidate.row].seq] for candidate in ranking.candidates]
        packed = pack_recall(Recall(ranking, PATH_FAST), count_tokens, room)
        yield recall_at_10(labelled, ids), in_context(labelled, conversation, packed.text)
