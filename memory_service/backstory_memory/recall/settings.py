"""Settings for indexing and recall."""

from typing import Self

from pydantic import Field, FilePath, HttpUrl, SecretStr, model_validator

from backstory.serving.settings import Settings
from backstory_memory.models.scale import DEFAULT_MODEL, Prefixes


class RetrievalSettings(Settings):
    language: str = Field(
        "english",
        description="The language of stemming, stop words and dates. Changing it reindexes.",
    )
    embedding_model: str = Field(
        DEFAULT_MODEL,
        description="A mean-pooled sentence embedder: a Hugging Face repository or a folder, with "
        "ONNX weights or a BERT in safetensors; with a server, its name for the model. "
        "Changing it re-embeds in the background.",
    )
    embedding_url: HttpUrl | None = Field(
        None,
        description="An OpenAI-compatible embeddings server to use in place of a local model. "
        "Messages, questions and facts are sent to it.",
    )
    embedding_api_key: SecretStr | None = Field(
        None, description="The embeddings server's bearer token."
    )
    embedding_batch_size: int = Field(
        32, ge=1, le=2048, description="The most texts in one request to the embeddings server."
    )
    embedding_deadline_ms: int = Field(
        2000,
        ge=1,
        description="How long a read or a write waits for the embeddings server, with retries.",
    )
    embedding_query_prefix: str = Field(
        "", description="Goes before each question that is embedded, such as `query: `."
    )
    embedding_passage_prefix: str = Field(
        "",
        description="Goes before each passage that is embedded, such as `passage: `. "
        "Changing it re-embeds in the background.",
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

    @model_validator(mode="after")
    def _server_has_a_model(self) -> Self:
        if self.embedding_url and "embedding_model" not in self.model_fields_set:
            raise ValueError(
                "with BACKSTORY_EMBEDDING_URL, name its model in BACKSTORY_EMBEDDING_MODEL"
            )
        return self

    @property
    def prefixes(self) -> Prefixes:
        return Prefixes(self.embedding_query_prefix, self.embedding_passage_prefix)
