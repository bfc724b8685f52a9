"""The settings of the service as a whole. Each part declares its own beside its code."""

from pydantic import Field

from backstory.serving.settings import CommaSeparated, ServerSettings
from backstory_memory.transcript.retention import MAX_AGE_DAYS


class MemorySettings(ServerSettings):
    inference_address: str = Field(
        "", description="The inference service, as HOST:PORT. When empty, there is no model."
    )
    tokenizer: str = Field(
        "model",
        description="What counts where a request names no tokenizer: a Hugging Face repository, "
        "or any other name that a request could give. By default the served model's.",
    )
    allowed_tokenizers: CommaSeparated = Field(
        (),
        description="The Hugging Face repositories that a request may name as its tokenizer, "
        "with commas between them. Each is downloaded when first asked for.",
    )
    retention_days: int = Field(
        0,
        ge=0,
        le=MAX_AGE_DAYS,
        description="Deletes every user's unpinned messages at this age, hourly. 0 keeps them.",
    )
    audit_retention_days: int = Field(
        365, ge=0, le=36500, description="How long audit events are kept. At 0, for ever."
    )
