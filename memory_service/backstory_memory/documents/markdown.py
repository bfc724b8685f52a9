"""Cuts text or Markdown into passages that follow its headings, lists, tables and code blocks."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backstory.documents.markup import PAGE_MARK
from backstory_memory.text.markdown import FENCE, TABLE_RULE, Block, read_blocks
from backstory_memory.text.passages import sentence_ranges

# In bytes of UTF-8. Blocks are joined up to the first size, and cut only when past the second,
# which is about what the embedder reads.
_PASSAGE_BYTES, _WHOLE_BYTES = 520, 900
_LONGEST_TITLE = 100
HEADING_SEPARATOR = " > "

_FRONT_MATTER = re.compile(r"---\n(?=[\w-]+:)(?:.*\n){1,100}?---\n")


class Excerpt(NamedTuple):
    # The path of headings above it, and its page if the document has pages, on one line.
    heading: str
    text: str


def split_document(content: str) -> Iterator[Excerpt]:
    """Every line that isn't blank is in a passage, or in the heading of one."""
    path: list[tuple[int, str]] = []
    text, page, is_bare = "", "", False

    def excerpt() -> Excerpt:
        titles = HEADING_SEPARATOR.join(title[:_LONGEST_TITLE] for _, title in path)
        return Excerpt(", ".join(filter(None, (titles, page))), text or path[-1][1][:_WHOLE_BYTES])

    for block in _blocks(content):
        if len(block.lines) == 1 and (mark := PAGE_MARK.fullmatch(block.lines[0])):
            if text:
                yield excerpt()
            text, page = "", f"page {mark[1]}"
            continue
        if block.level:
            # A heading with nothing under it would otherwise be lost.
            if text or (is_bare and block.level <= path[-1][0]):
                yield excerpt()
            path = [step for step in path if step[0] < block.level]
            path.append((block.level, " ".join(block.lines[0].split())))
            text, is_bare = "", True
            if len(path[-1][1]) <= _LONGEST_TITLE:
                continue
        for piece in _pieces(block):
            joined = ("\n" if block.is_tight else "\n\n").join((text, piece)) if text else piece
            # A line that introduces a list or some code stays with it.
            if text and _size(joined) > (_WHOLE_BYTES if text.endswith(":") else _PASSAGE_BYTES):
                yield excerpt()
                joined = piece
            text, is_bare = joined, False
    if text or is_bare:
        yield excerpt()


def _blocks(content: str) -> Iterator[Block]:
    if front := _FRONT_MATTER.match(content):
        yield Block(front[0].split("\n")[1:-2])
    yield from read_blocks(content, front.end() if front else 0, len(content))


def _pieces(block: Block) -> Iterator[str]:
    """A long table or code block is cut between lines, and each piece repeats its opening."""
    lines, text = block.lines, "\n".join(block.lines).rstrip()
    if _size(text) <= _WHOLE_BYTES:
        yield text
        return
    is_table = len(lines) > 2 and TABLE_RULE.fullmatch(lines[1])
    opening = lines[: 1 if block.is_code else 2 if is_table else 0]
    head = "".join(f"{line}\n" for line in opening)
    if not head or _size(head) > _PASSAGE_BYTES:
        yield from (piece.strip() for piece in _fill(_sentences(text)) if piece.strip())
        return
    rows, tail = lines[len(opening) :], ""
    if block.is_code and (fence := FENCE.match(lines[0])):
        tail = f"\n{fence[0]}"
        rows = rows[:-1] if rows[-1].strip().startswith(fence[1]) else rows
    parts = (
        part
        for row in rows
        for part in ([f"{row}\n"] if _size(row) <= _WHOLE_BYTES else _sentences(f"{row}\n"))
    )
    for piece in [piece for piece in _fill(parts) if piece.strip()] or [""]:
        yield f"{head}{piece.rstrip()}{tail}"


def _sentences(text: str) -> Iterator[str]:
    """Lines that were wrapped to a width are kept together, up to the end of their sentence."""
    unwrapped = text.replace("\n", " ") if text.count(". ") + text.count(".\n") > 1 else text
    return (text[start:end] for start, end in sentence_ranges(unwrapped))


def _fill(parts: Iterable[str]) -> Iterator[str]:
    piece = ""
    for part in parts:
        if piece and _size(piece + part) > _PASSAGE_BYTES:
            yield piece
            piece = ""
        piece += part
    yield piece


def _size(text: str) -> int:
    return len(text.encode())
