"""Tells which parts of a text have which structure, and cuts each part accordingly."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from backstory_memory.text.hiding import has_words
from backstory_memory.text.markdown import read_blocks
from backstory_memory.text.passages import PASSAGE_BYTES, split_passages
from backstory_memory.text.structure.blobs import find_blobs
from backstory_memory.text.structure.code import is_code, split_code
from backstory_memory.text.structure.pieces import WHOLE_BYTES, Piece, size_of
from backstory_memory.text.structure.records import find_json
from backstory_memory.text.structure.tables import split_table

# Up to this size a table, a code block or a list's item stays whole among the sentences around it.
_INLINE_BYTES = 600
_LOG_LINE = re.compile(
    r"""^[^\n{"']{0,60}?(?:\d\d:\d\d:\d\d|\b(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b)"""
    r".*+(?<![{\[,])(?<![{\[,]\r)",
    re.MULTILINE,
)
_LINE = re.compile(r"\S.*")
_ESCAPE = re.compile(r'\\\\\\"|\\\\|\\["nrt]')
# Each is as long as its escape, so that places in a string are the same with and without them.
_UNESCAPED = {r"\\\"": r"  \"", r"\\": "  ", r"\"": ' "', r"\n": " \n", r"\r": "  ", r"\t": "  "}
# Such as code in a string of JSON in a cell of a table.
_MOST_NESTED = 3


class _Part(NamedTuple):
    start: int
    finish: int
    # None if it is only to be kept in one piece, with the prose around it.
    pieces: list[Piece] | None = None
    is_exact: bool = True


_Finder = Callable[[str, int, int], Iterator[_Part]]


def split_by_structure(text: str, *, is_output: bool = False) -> list[Piece]:
    """The pieces are in order and don't overlap. A tool's output is also kept in whole lines."""
    return list(_split(text, is_output, 0))


def _split(text: str, is_output: bool, depth: int) -> Iterator[Piece]:
    finders: list[_Finder] = [_log_lines, partial(_json, depth=depth), _blobs]
    if depth == _MOST_NESTED:
        finders = [_blobs]
    elif len(text) > PASSAGE_BYTES:
        finders[:0] = [partial(find, depth=depth) for find in (_whole_file, _markdown)]
        finders.append(_lines if is_output else _list_items)
    done, inline = 0, list[_Part]()
    for part in _find(text, 0, len(text), finders):
        if part.pieces is None:
            inline.append(part)
        else:
            yield from _prose(text, done, part.start, inline)
            yield from part.pieces
            done, inline = part.finish, []
    yield from _prose(text, done, len(text), inline)


def _find(text: str, start: int, finish: int, finders: Sequence[_Finder]) -> Iterator[_Part]:
    """Each finder looks only at what those before it have left."""
    if finders and start < finish:
        for part in finders[0](text, start, finish):
            yield from _find(text, start, part.start, finders[1:])
            yield part
            start = part.finish
        yield from _find(text, start, finish, finders[1:])


def _prose(text: str, start: int, finish: int, inline: Sequence[_Part]) -> Iterator[Piece]:
    stretch = text[start:finish]
    # Stray brackets are all that may be left around a record or a blob.
    if len(stretch) < len(text) and not has_words(stretch):
        return
    exact = [part.start - start for part in reversed(inline) if part.is_exact]
    uncut = [(part.start - start, part.finish - start) for part in inline]
    for begin, end in split_passages(stretch, uncut):
        before = len(exact)
        while exact and exact[-1] < end:
            exact.pop()
        yield Piece(start + begin, start + end, "", len(exact) < before)


def _finished(text: str, pieces: Sequence[Piece], depth: int) -> list[Piece]:
    """Cuts further what was too large to be kept whole: a long string, cell or line."""
    done = []
    for piece in pieces:
        if piece.is_exact:
            done.append(piece.moved(0))
        else:
            written = text[piece.start : piece.finish]
            inner = _split(_ESCAPE.sub(lambda one: _UNESCAPED[one[0]], written), True, depth + 1)
            done += [one.moved(piece.start, piece.heading) for one in inner]
    return done


def _whole_file(text: str, start: int, finish: int, depth: int) -> Iterator[_Part]:
    """Source code or CSV, which may have blank lines inside a definition or a cell."""
    if is_code(text):
        yield _Part(start, finish, _finished(text, split_code(text), depth))
    elif (table := split_table(text, start, finish)) and table[0] == start:
        yield _Part(*table[:2], _finished(text, table[2], depth))


def _markdown(text: str, start: int, finish: int, depth: int) -> Iterator[_Part]:
    for block in read_blocks(text, start, finish):
        table = None if block.is_code else split_table(text, block.start, block.finish)
        if not (table or block.is_code):
            continue
        if size_of(text, block.start, block.finish) <= _INLINE_BYTES:
            yield _Part(block.start, block.finish)
        elif table:
            yield _Part(*table[:2], _finished(text, table[2], depth))
        else:
            inside = block.start + len(block.lines[0])
            code = text[inside : block.finish].rstrip("`~")
            pieces = [piece.moved(inside) for piece in _split(code, True, depth + 1)]
            yield _Part(block.start, block.finish, pieces)


def _log_lines(text: str, start: int, finish: int) -> Iterator[_Part]:
    for line in _LOG_LINE.finditer(text, start, finish):
        if len(line[0]) < len(text) and size_of(text, *line.span()) <= WHOLE_BYTES:
            yield _Part(*line.span())


def _json(text: str, start: int, finish: int, depth: int) -> Iterator[_Part]:
    for begin, end, pieces in find_json(text, start, finish):
        if len(pieces) == 1 and pieces[0] == (begin, end, "", True):
            yield _Part(begin, end)
        else:
            yield _Part(begin, end, _finished(text, pieces, depth))


def _blobs(text: str, start: int, finish: int) -> Iterator[_Part]:
    return (_Part(*blob, []) for blob in find_blobs(text, start, finish))


def _lines(text: str, start: int, finish: int) -> Iterator[_Part]:
    """A longer line is a paragraph, and is cut by sentence."""
    for line in _LINE.finditer(text, start, finish):
        if len(line[0]) <= _INLINE_BYTES:
            yield _Part(*line.span(), is_exact=False)


def _list_items(text: str, start: int, finish: int) -> Iterator[_Part]:
    for block in read_blocks(text, start, finish):
        if block.is_item and size_of(text, block.start, block.finish) <= PASSAGE_BYTES:
            yield _Part(block.start, block.finish, is_exact=False)
