"""The settings of the service as a whole. Each part declares its own beside its code."""

from pydantic import Field

from backstory.serving.settings import CommaSeparated, ServerSettings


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
