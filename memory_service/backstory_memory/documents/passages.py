"""How a document's passage is stored, and how it is given back.

It is a message of three parts, a line apart: the words of the document's name, the heading and the
text. All three are searched, since "30 days" means little without "Refunds" above it.
"""

import re
from pathlib import PurePosixPath

from backstory.documents.visible import visible_text
from backstory.v1.message_pb2 import Message
from backstory.v1.search_pb2 import Hit
from backstory_memory.documents.markdown import Excerpt, split_document

# Nothing reads this role for facts, statements or the profile.
_ROLE = "tool"
_WORD = re.compile(r"[^\W_]+")
_NAME_WORDS = 12


def passages_of(name: str, content: str) -> list[str]:
    words = _WORD.findall(name.removesuffix(PurePosixPath(name).suffix))
    title = " ".join(words[-_NAME_WORDS:])
    excerpts = split_document(visible_text(name, content))
    return [f"{title}\n{heading}\n{text}" for heading, text in excerpts]


def as_message(passage: str) -> Message:
    return Message(role=_ROLE, content=passage)


def excerpt_of(stored: str) -> Excerpt:
    _, heading, text = stored.split("\n", 2)
    return Excerpt(heading, text)


def as_document_hit(hit: Hit, collection: str, stored: str) -> Hit:
    """From the hit of the message that holds the passage."""
    heading, text = excerpt_of(stored)
    return Hit(
        text=text,
        score=hit.score,
        created_at=hit.created_at,
        metadata=hit.metadata if hit.HasField("metadata") else None,
        score_terms=hit.score_terms,
        document={"collection": collection, "name": hit.thread_id, "heading": heading},
    )
