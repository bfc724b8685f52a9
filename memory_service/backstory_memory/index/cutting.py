"""Makes a message's passages, with all that they need but their vectors."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from functools import cache

import numpy as np

from backstory.blocks import Call, block_texts, calls_of, media_of
from backstory.v1.message_pb2 import Message
from backstory_memory.index.analysis import TERM, Analyser, Passage, Trait
from backstory_memory.text.language import language_named
from backstory_memory.text.passages import PASSAGE_BYTES, clean_passage
from backstory_memory.text.references import opening
from backstory_memory.text.sealing import without_sealed
from backstory_memory.text.structure.blobs import find_blobs, without_blobs
from backstory_memory.text.structure.pieces import Piece
from backstory_memory.text.structure.split import split_by_structure

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[\\/"nrt]')
_POSITION = re.compile(r"\[\d+(?::\d+)?\]")
_SHOWN_OF_A_CALL = 120
_MOST_PADDING = 4000


def cut_messages(language: str, messages: Sequence[Message], uncut: bool) -> list[list[Passage]]:
    """With `uncut` each is one passage, as those of a collection are."""
    return [_cut(_analyser(language), message, uncut) for message in messages]


@cache
def _analyser(language: str) -> Analyser:
    return Analyser(language_named(language))


def _cut(analyser: Analyser, message: Message, uncut: bool) -> list[Passage]:
    body, day = message.content, day_of(message)
    pieces = [Piece(0, len(body))]
    if not uncut:
        pieces = split_by_structure(body, is_output=message.role == "tool")
    # Calls and blocks are no part of the body. Each passage of theirs is an empty range at its end,
    # and has its text as its heading.
    outside = [(text, True, "") for call in calls_of(message) for text in _call_texts(call)]
    for text, call_id in block_texts(message):
        parts = split_by_structure(text, is_output=bool(call_id))
        outside += [(part.written(text), part.is_exact, call_id) for part in parts]
    # What is recalled is text alone, so a marker says that more came with it.
    if marker := " ".join(dict.fromkeys(f"[{one.kind}]" for one in media_of(message))):
        pieces[:1] = [piece.moved(0, marker) for piece in pieces[:1]]
        outside += [] if pieces else [(marker, False, message.tool_call_id)]
    return [_passage(analyser, body, piece, day, message.tool_call_id) for piece in pieces] + [
        _passage(analyser, body, Piece(len(body), len(body), text, is_exact), day, call_id)
        for text, is_exact, call_id in outside
    ]


def has_structure(message: Message) -> bool:
    """Whether cutting it as prose would lose something."""
    body = message.content
    return (
        bool(message.tool_call_id or calls_of(message) or block_texts(message))
        or any(find_blobs(body, 0, len(body)))
        or any(piece.is_exact or piece.heading for piece in split_by_structure(body))
    )


def name_call(analyser: Analyser, passage: Passage, call: Call, *, is_first: bool) -> Passage:
    """Only a result's first passage is found by its call, or all would match those words alike."""
    named = f"{opening(call.name)}({opening(call.arguments, _SHOWN_OF_A_CALL)})"
    terms = analyser.terms(searched_text(named)) if is_first else []
    return passage._replace(call=named, terms=passage.terms + np.array(terms, TERM).tobytes())


def searched_text(written: str, heading: str = "") -> str:
    """What is analysed and embedded of a passage."""
    text = f"{_POSITION.sub('', heading)}\n{written}" if heading else written
    if "\\" in text and (heading or '":' in text):
        text = _ESCAPES.sub(_unescaped, text)
    return clean_passage(without_blobs(without_sealed(text)))


def day_of(message: Message) -> date:
    dated = message.HasField("created_at")
    return (message.created_at.ToDatetime(UTC) if dated else datetime.now(UTC)).date()


def _passage(analyser: Analyser, body: str, piece: Piece, day: date, call_id: str) -> Passage:
    written = body[piece.start : piece.finish]
    searched = searched_text(written, piece.heading)
    analysis = analyser.analyse(searched, day)
    is_untidy = searched != written
    if piece.is_exact:
        # Data stays as it is, unless its padding alone would fill a prompt.
        is_untidy = len(written) - len("".join(written.split())) > _MOST_PADDING
    return Passage(
        piece.start,
        piece.finish,
        analysis.traits | Trait.UNTIDY.value * is_untidy | Trait.EXACT.value * piece.is_exact,
        analysis.periods,
        np.array(analysis.terms, TERM).tobytes(),
        np.array(analysis.entities, TERM).tobytes(),
        heading=piece.heading,
        call_id=call_id,
    )


def _call_texts(call: Call) -> Iterator[str]:
    name, arguments = opening(call.name), call.arguments
    if len(arguments) <= PASSAGE_BYTES or not (
        pieces := split_by_structure(arguments, is_output=True)
    ):
        yield f"{name}({without_blobs(arguments)})"
    else:
        yield from (f"{name}({piece.written(arguments)})" for piece in pieces)


def _unescaped(escapes: re.Match[str]) -> str:
    """Half a surrogate pair can't be encoded, and so becomes a question mark."""
    return str(json.loads(f'"{escapes[0]}"')).encode(errors="replace").decode()
