"""Checking JSON that people write, in presets and in OpenAI requests."""

from pydantic import BaseModel, ConfigDict, ValidationError


class StrictModel(BaseModel):
    """Refuses unknown keys and converts no value, so that a typo is never a silent default."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


def problems(invalid: ValidationError) -> list[tuple[str, str]]:
    """Each bad key, as a dotted path, and what is wrong with it."""
    wording = {"extra_forbidden": "unknown key; remove it", "missing": "required"}
    return [
        (
            ".".join(map(str, error["loc"])),
            wording.get(error["type"], error["msg"].removeprefix("Value error, ")),
        )
        for error in invalid.errors()
    ]
