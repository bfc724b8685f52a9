"""Cuts prose into passages: the units that are indexed, scored and shown."""

import re
from collections.abc import Iterator, Sequence

# Sizes are UTF-8 bytes without runs of whitespace, which follows token counts across scripts.
PASSAGE_BYTES = 320
_LONGEST_SENTENCE = 400

_SENTENCE_END = re.compile(r"[.!?…][\"'”’)\]*]{0,3}\s|[。！？؟।]|\n")
# A heading, a list's number, or a line that introduces something, stays with what follows it.
_LEADS_ON = re.compile(r"#{1,6} .*|\d{1,3}\.|\*\*[^*]*\*\*|.*:\**")
_REPEATED_CHARACTER = re.compile(r"([^\w\s])\1{15,}|([^\W\d])\2{63,}")
_REPEATED_PHRASE = re.compile(r"(?<!\S)([^\s\d][^\n\d]{0,79}?)(?:\s\1(?!\S)){4,}")
_INNER_SPACES = re.compile(r"(?<=\S)[^\S\n]{2,}")
_DEEPEST_INDENT = 32


def split_passages(text: str, uncut: Sequence[tuple[int, int]] = ()) -> list[tuple[int, int]]:
    """Return character ranges of whole sentences, each about a paragraph long.

    They are in order, don't overlap, cover everything but whitespace, and end inside none of the
    `uncut` ranges, which are in order too.
    """
    ranges: list[tuple[int, int]] = []
    start = begin = size = 0
    ahead = list(reversed(uncut))
    for _, end in sentence_ranges(text):
        while ahead and ahead[-1][0] < end:
            end = max(end, ahead.pop()[1])
        if end > begin and (sentence := " ".join(text[begin:end].split())):
            size += len(sentence.encode()) + 1
            if size > PASSAGE_BYTES * (2 if _LEADS_ON.fullmatch(sentence) else 1):
                ranges.append((start, end))
                start, size = end, 0
        begin = max(begin, end)
    if size:
        # A short tail says little alone, so it joins the passage before it.
        ranges.append((ranges.pop()[0] if ranges else start, len(text)))
    return [_trimmed(text, start, end) for start, end in ranges]


def clean_passage(text: str) -> str:
    """Drop blank lines, padding and long repetitions. Lines keep their indentation."""
    lines = (_INNER_SPACES.sub(" ", _bound_indent(line.rstrip())) for line in text.splitlines())
    text = "\n".join(line for line in lines if line)
    text = _REPEATED_CHARACTER.sub(lambda run: run[0][:3], text)
    return _REPEATED_PHRASE.sub(r"\1 \1 …", text)


def _bound_indent(line: str) -> str:
    return line[max(len(line) - len(line.lstrip()) - _DEEPEST_INDENT, 0) :]


def sentence_ranges(text: str) -> Iterator[tuple[int, int]]:
    """They cover the text, and none is long. Passages depend on them, so they must not change."""
    start = 0
    while start < len(text):
        window = text[start : start + _LONGEST_SENTENCE]
        if found := _SENTENCE_END.search(window):
            length = found.end()
        elif start + len(window) == len(text):
            length = len(window)
        else:
            length = window.rfind(" ", len(window) // 2) + 1 or len(window)
        yield start, start + length
        start += length


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    passage = text[start:end]
    return end - len(passage.lstrip()), start + len(passage.rstrip())
