from pydantic import Field, FilePath

from backstory.serving.settings import Settings


class FactSettings(Settings):
    fact_extraction: bool = Field(
        True,
        description="Off: no message is read for facts, quotations or the profile. "
        "Facts can still be put.",
    )
    fact_model_extraction: bool = Field(
        True, description="Off: only the rules read messages, and the model is never asked."
    )
    fact_prompt_file: FilePath | None = Field(
        None, description="A text file that is added to the model's instructions for reading."
    )
    facts_in_context: int = Field(
        5, ge=0, description="The most facts that a context takes, apart from pinned ones."
    )
    fact_threshold: float = Field(
        0.2, ge=0, le=1, description="The least relevance at which a context takes a fact."
    )
    profile_tokens: int = Field(
        600,
        ge=0,
        description="The most tokens for the profile, less its lines on safety, where a request "
        "names none. 0 turns it off.",
    )
