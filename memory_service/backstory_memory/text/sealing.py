"""Seals a phone number inside the text that holds it, so that it lasts exactly as long as that.

A sealed number is `[PHONE:` and its AES-SIV ciphertext under its user's key. One number always
gives one text, so a resent message is still recognised. It takes more tokens than the number does,
so a prompt that fits its budget sealed fits it unsealed too.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from functools import partial

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from google.protobuf.message import Message

PLACEHOLDER = "[REDACTED_PHONE]"
_OPENING = "[PHONE:"
_SEALED = re.compile(r"\[PHONE:([\w=-]{24,})\]", re.ASCII)
# An export must open on any server, so it has each number in plain, marked to be sealed again.
_EXPORTED = re.compile(r"\[PHONE: (.{1,200}?) \]", re.DOTALL)


def seal(key: bytes, number: str) -> str:
    return f"{_OPENING}{urlsafe_b64encode(AESSIV(key).encrypt(number.encode(), None)).decode()}]"


def unseal(key: bytes, text: str, form: str = "{}") -> str:
    """Opens the numbers that `key` sealed. One that another user's key sealed stays as it is."""

    def opened(found: re.Match[str]) -> str:
        try:
            return form.format(AESSIV(key).decrypt(urlsafe_b64decode(found[1]), None).decode())
        except (InvalidTag, ValueError):
            return found[0]

    return _SEALED.sub(opened, text)


def without_sealed(text: str) -> str:
    """For the index, an embedder or a job's model."""
    return _SEALED.sub(PLACEHOLDER, text)


def sealed_ranges(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _SEALED.finditer(text)]


def unseal_reply(key: bytes, reply: Message) -> None:
    _rewrite(reply, partial(unseal, key))


def open_for_export(key: bytes, record: Message) -> None:
    _rewrite(record, partial(unseal, key, form=_OPENING + " {} ]"))


def seal_imported(key: bytes, record: Message) -> None:
    _rewrite(record, partial(_EXPORTED.sub, lambda found: seal(key, found[1])))


def _rewrite(message: Message, change: Callable[[str], str]) -> None:
    """Changes every text of a protobuf message, however deep, that may hold a sealed number."""
    if _OPENING.encode() not in message.SerializeToString():
        return
    for field, value in message.ListFields():
        if isinstance(value, str):
            setattr(message, field.name, change(value))
        elif isinstance(value, Message):
            _rewrite(value, change)
        elif field.type in (field.TYPE_STRING, field.TYPE_MESSAGE):
            for at in list(value) if hasattr(value, "keys") else range(len(value)):
                if isinstance(value[at], str):
                    value[at] = change(value[at])
                elif isinstance(value[at], Message):
                    _rewrite(value[at], change)
