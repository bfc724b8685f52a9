"""What each kind of edit does to the notes, and how large they may grow."""

from pydantic import Field

from backstory.errors import FailedPrecondition, InvalidArgument
from backstory.serving.settings import Settings
from backstory.v1.notes_pb2 import EditNotesRequest, NotesEdit
from backstory_memory.notes.sections import (
    add_outside_sections,
    delete_section,
    join_blocks,
    replace_section,
)

# The fields that each edit reads. Setting another is a mistake that could cost the whole document.
_FIELDS = {
    NotesEdit.NOTES_EDIT_OVERWRITE: {"content"},
    NotesEdit.NOTES_EDIT_APPEND: {"content"},
    NotesEdit.NOTES_EDIT_ADD_NOTE: {"content"},
    NotesEdit.NOTES_EDIT_PREPEND: {"content"},
    NotesEdit.NOTES_EDIT_REPLACE_SECTION: {"content", "section"},
    NotesEdit.NOTES_EDIT_DELETE_SECTION: {"section"},
    NotesEdit.NOTES_EDIT_RESTORE: {"restore_version"},
}


class NotesSettings(Settings):
    notes_max_characters: int = Field(
        8000, gt=0, description="The longest notes that one agent can keep on one user."
    )


def check_edit(request: EditNotesRequest) -> None:
    if (fields := _FIELDS.get(request.edit)) is None:
        valid = ", ".join(map(NotesEdit.Name, _FIELDS))
        raise InvalidArgument("BAD_EDIT", f"edit is missing or unknown; use one of {valid}")
    name = NotesEdit.Name(request.edit)
    for field in ("content", "section", "restore_version"):
        if getattr(request, field) and field not in fields:
            raise InvalidArgument(
                "BAD_EDIT", f"{name} takes no {field}; leave it out, or choose another edit"
            )
    if "section" in fields and not request.section.strip("# \t\r\n"):
        raise InvalidArgument("SECTION_MISSING", f"{name} needs a section; give a heading's text")
    if "restore_version" in fields and request.restore_version < 1:
        raise InvalidArgument(
            "VERSION_MISSING", f"{name} needs a restore_version; see ListNotesVersions"
        )


def apply_edit(document: str, request: EditNotesRequest) -> str:
    """Any edit but a restore, which needs the earlier versions."""
    match request.edit:
        case NotesEdit.NOTES_EDIT_APPEND:
            return join_blocks(document, request.content)
        case NotesEdit.NOTES_EDIT_ADD_NOTE:
            return add_outside_sections(document, request.content)
        case NotesEdit.NOTES_EDIT_PREPEND:
            return join_blocks(request.content, document)
        case NotesEdit.NOTES_EDIT_REPLACE_SECTION:
            return replace_section(document, request.section, request.content)
        case NotesEdit.NOTES_EDIT_DELETE_SECTION:
            return delete_section(document, request.section)
    return request.content


def check_size(before: str, after: str, limit: int) -> None:
    """Notes that are over a lowered limit can still be shortened."""
    if len(after) > max(limit, len(before)):
        raise FailedPrecondition(
            "NOTES_TOO_LARGE",
            f"the notes would have {len(after)} characters, over the limit of {limit}; condense "
            "them: overwrite them with a shorter text, or delete a section, then edit again",
            characters=len(after),
            limit=limit,
        )
