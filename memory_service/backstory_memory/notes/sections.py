"""Finds and edits the sections of a Markdown document.

A section is a `#` heading and all below it, up to the next heading of the same or a higher level.
"""

import re
from typing import NamedTuple

from backstory.errors import NotFound

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_NEW_SECTION_LEVEL = 2


class _Heading(NamedTuple):
    line: int
    level: int
    title: str


def join_blocks(*blocks: str) -> str:
    """Puts a blank line between blocks, so that none runs into the one before."""
    return "\n\n".join(block.strip("\r\n") for block in blocks if block.strip())


def read_section(document: str, title: str) -> str:
    """The section with its heading."""
    lines = document.split("\n")
    span = _require(lines, title)
    return join_blocks("\n".join(lines[span.start : span.stop]))


def add_outside_sections(document: str, text: str) -> str:
    """Adds the text after any that comes before the first heading."""
    lines = document.split("\n")
    first = next((heading.line for heading in _headings(lines)), len(lines))
    # As a heading it would take later notes into a section.
    text = "\n".join(
        f"\\{line.lstrip()}" if _HEADING.match(line) else line for line in text.split("\n")
    )
    return join_blocks("\n".join(lines[:first]), text, "\n".join(lines[first:]))


def delete_section(document: str, title: str) -> str:
    lines = document.split("\n")
    span = _require(lines, title)
    return join_blocks("\n".join(lines[: span.start]), "\n".join(lines[span.stop :]))


def replace_section(document: str, title: str, text: str) -> str:
    """Replaces the text under the heading, or adds the section at the end."""
    lines, body = document.split("\n"), text.strip("\r\n").split("\n")
    # Text that was read from the section, and edited, comes back with its heading.
    if (repeated := _find(body, title)) and repeated.start == 0:
        body = body[1:]
    if (span := _find(lines, title)) is None:
        heading = " ".join(title.split())
        if not _HEADING.match(heading):
            heading = f"{'#' * _NEW_SECTION_LEVEL} {heading}"
        lines, span = [*lines, heading], range(len(lines), len(lines) + 1)
    section = lines[span.start] + "\n" + join_blocks("\n".join(body))
    return join_blocks("\n".join(lines[: span.start]), section, "\n".join(lines[span.stop :]))


def _require(lines: list[str], title: str) -> range:
    if span := _find(lines, title):
        return span
    titles = ", ".join(repr(heading.title) for heading in _headings(lines))
    remedy = f"use one of {titles}" if titles else "they have no headings yet"
    raise NotFound("SECTION_NOT_FOUND", f"the notes have no section {title[:80]!r}; {remedy}")


def _find(lines: list[str], title: str) -> range | None:
    """The lines of the first section with this title, whatever its letter case."""
    title = " ".join(title.split())
    wanted = _title(marked[2] if (marked := _HEADING.match(title)) else title).casefold()
    headings = _headings(lines)
    for index, heading in enumerate(headings):
        if heading.title.casefold() == wanted:
            ends = (later.line for later in headings[index + 1 :] if later.level <= heading.level)
            return range(heading.line, next(ends, len(lines)))
    return None


def _title(text: str) -> str:
    """Without the optional closing `##`."""
    words = text.split()
    return " ".join(words[:-1] if len(words) > 1 and not words[-1].strip("#") else words)


def _headings(lines: list[str]) -> list[_Heading]:
    """A `#` inside a code fence is no heading. A fence that is never closed hides none."""
    headings: list[_Heading] = []
    fence, before_fence = "", 0
    for number, line in enumerate(lines):
        marker = _FENCE.match(line)
        if marker and not fence:
            fence, before_fence = marker[1], len(headings)
        elif marker and marker[1].startswith(fence) and line.strip() == marker[1]:
            fence = ""
            del headings[before_fence:]
        elif heading := _HEADING.match(line):
            headings.append(_Heading(number, len(heading[1]), _title(heading[2])))
    return headings
