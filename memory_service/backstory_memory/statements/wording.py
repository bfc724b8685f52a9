"""How a statement is written for a model."""

from backstory.projects import speaker_label
from backstory_memory.statements.reader import describe
from backstory_memory.storage.statements import Statement
from backstory_memory.text.clock import written_day


def day_of(said: Statement) -> str:
    return written_day(said.stated_at.date())


def month_of(said: Statement) -> str:
    return day_of(said).partition(" ")[2]


def quoted(said: Statement) -> str:
    """On one line and inside its quotation marks, so that it can't pass for a line of ours."""
    if not said.message_seq:
        return f"(withdrawn) {describe(said)}" if said.denies else describe(said)
    text = '"' + " ".join(said.shown.split()).replace('"', "'") + '"'
    if said.is_of_another:
        text = f"{speaker_label(said.role, said.name, '')}: {text}"
    elif said.role != "user":
        text = f"(you said) {text}"
    if said.value and not said.key:
        text += f" (inferred: {' '.join(said.value.split())})"
    return text
