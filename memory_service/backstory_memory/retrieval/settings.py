"""Settings for indexing and recall."""

from pydantic import Field, FilePath

from backstory.serving.settings import Settings


class RetrievalSettings(Settings):
    language: str = Field(
        "english",
        description="The language of stemming, stop words and dates. Changing it reindexes.",
    )
    embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description="A mean-pooled sentence embedder: a Hugging Face repository or a folder, with "
        "ONNX weights or a BERT in safetensors. Changing it re-embeds in the background.",
    )
    embedding_threads: int = Field(
        2, ge=1, description="Threads that embed questions. As many again embed new messages."
    )
    ranking_weights: FilePath | None = Field(
        None, description="Weights fitted on your own conversations, in place of the built-in ones."
    )
    hybrid_retrieval: bool = Field(
        True, description="Rank by meaning too. Off: keywords and recency only."
    )
    slow_path: bool = Field(
        True,
        description="Let Postgres pick candidates for a user who isn't cached. "
        "Off: the read waits for the user's whole index.",
    )
    fast_deadline_ms: int = Field(
        10,
        ge=0,
        description="How long a read waits for a cached index to catch up before it takes "
        "the slow path. It stretches up to five times. 0 means no deadline.",
    )
    slow_deadline_ms: int = Field(
        50,
        ge=0,
        description="How long a read waits for Postgres before it degrades. It stretches while "
        "Postgres answers a ping. 0 means no deadline.",
    )
    slow_path_scan: int = Field(
        10_000,
        ge=1,
        description="The most unsealed passages that the slow path reads besides all sealed ones, "
        "or 4,096 if that is more. A read that meets more, as just after an upgrade or a large "
        "import, is marked degraded.",
    )
    index_cache_mb: int = Field(
        1280, ge=0, description="Memory for users' indexes. With 0 every read takes the slow path."
    )
    deduplicate: bool = Field(True, description="Give near-duplicate passages one place.")
    reranker_model: str = Field(
        "",
        description="A cross-encoder that reorders the best hits, such as "
        "cross-encoder/ms-marco-MiniLM-L6-v2. None when empty.",
    )
    reranker_deadline_ms: int = Field(
        1000, ge=1, description="How long a read waits for the reranker."
    )
