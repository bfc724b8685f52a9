"""What `backstory fit` runs: labelled conversations in, a weights file out."""

import sys
from contextlib import closing
from pathlib import Path

from backstory.errors import BackstoryError, InvalidArgument
from backstory_memory.fitting.corpus import Corpus
from backstory_memory.fitting.fit import fit_weights
from backstory_memory.fitting.labelled import read_conversations
from backstory_memory.models.embedder import Embedder
from backstory_memory.models.scale import DEFAULT_MODEL
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.text import Language


def fit(labelled: Path, output: Path) -> None:
    settings, conversations = RetrievalSettings.load(), read_conversations(labelled)
    if len(conversations) < 2:
        raise InvalidArgument(
            "BAD_LABELS",
            f"{labelled} has fewer than two conversations; one's questions must be put to another",
        )
    language, corpora = Language(settings.language), []
    if settings.embedding_url:
        # Fitting needs vectors for words. A server's cosines are put on this model's scale.
        embedder = Embedder(DEFAULT_MODEL, settings.embedding_threads)
    else:
        embedder = Embedder(settings.embedding_model, settings.embedding_threads, settings.prefixes)
    with closing(embedder):
        for number, conversation in enumerate(conversations, 1):
            print(f"Embedding conversation {number} of {len(conversations)}", file=sys.stderr)
            corpora.append(Corpus(conversation, embedder, language))
    output.write_text(fit_weights(corpora).model_dump_json(indent=2) + "\n")
    print(f"Wrote {output}. Name it in BACKSTORY_RANKING_WEIGHTS to use it.")


if __name__ == "__main__":
    try:
        fit(*map(Path, sys.argv[1:]))
    except (BackstoryError, OSError) as error:
        sys.exit(f"backstory fit: {error}")
