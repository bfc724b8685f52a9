"""Reads Markdown as blocks: headings, paragraphs, tables, the items of lists, and fenced code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})")
TABLE_RULE = re.compile(r"(?=.*[|+])(?=.*-)[\s|:+-]+")
_LINE = re.compile(r"(?=[\s\S])([^\r\n]*)(?:\r\n?|\n)?")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})\s*")
_LIST_ITEM = re.compile(r"([-*+]|\d{1,9}[.)])[ \t]")


class Block(NamedTuple):
    # A heading's is its title alone.
    lines: list[str]
    start: int = 0
    finish: int = 0
    # A heading's level, from 1.
    level: int = 0
    is_code: bool = False
    is_item: bool = False
    # It comes right below the block before, as the items of a tight list do.
    is_tight: bool = False


def read_blocks(text: str, start: int, finish: int) -> Iterator[Block]:
    held: list[str] = []
    fence, is_tight, end = "", False, start

    def block() -> Block:
        is_item = bool(_LIST_ITEM.match(held[0]))
        return Block(held, start, end, 0, bool(fence), is_item, is_tight and not fence)

    for found in _LINE.finditer(text, start, finish):
        line = found[1]
        if fence:
            held.append(line)
            end = found.start() + len(line.rstrip())
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                yield block()
                held, fence = [], ""
            continue
        if len(held) == 1 and (rule := _UNDERLINE.fullmatch(line)):
            yield Block(held, start, found.end(1), level=1 if rule[1][0] == "=" else 2)
            held = []
            continue
        heading, opening = _HEADING.fullmatch(line), FENCE.match(line)
        is_item = bool(_LIST_ITEM.match(line))
        if held and (heading or opening or is_item or not line.strip()):
            yield block()
            held, is_tight = [], is_item
        if heading:
            title = heading[2].rstrip()
            bare = title.rstrip("#")
            yield Block([bare if bare.endswith(" ") else title], *found.span(1), len(heading[1]))
        elif line.strip():
            start, end = start if held else found.start(), found.end(1)
            held.append(line)
            fence = opening[1] if opening else ""
    if held:
        yield block()
