"""Ids that are made from text. A plain hash would give a deleted or redacted text to guessing."""

import hmac
import re

KEYED = "import-"


def keyed_id(import_key: str, plain: str) -> str:
    return KEYED + hmac.digest(import_key.encode(), plain.encode(), "sha256")[:12].hex()


def is_plain_hash(source_id: str) -> bool:
    """Whether it has the form that a reader gives a message, and that release 0.2 stored."""
    return bool(re.fullmatch(r"[0-9a-f]{24}(-\d+)?", source_id))
