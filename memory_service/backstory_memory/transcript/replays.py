"""Tells a message that is sent again from one that is said anew."""

from collections.abc import Sequence

from rapidfuzz import fuzz

from backstory.v1.message_pb2 import Message
from backstory_memory.storage.database import Connection
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.tombstones import find_tombstones, tombstones_of

# People repeat a shorter message on purpose, and by chance: "go on", "yes please".
_TELLING_BYTES = 20
_REWORDING = 65
_COMPARED_CHARACTERS = 2000


def is_telling(message: Message) -> bool:
    return len(message.content.encode()) >= _TELLING_BYTES


def rewords(new: Message, old: Message) -> bool:
    texts = (one.content[:_COMPARED_CHARACTERS].casefold() for one in (new, old))
    return new.role == old.role and fuzz.ratio(*texts) >= _REWORDING


async def were_deleted(connection: Connection, owner: Owner, drafts: Sequence[Draft]) -> set[str]:
    """The ids of the drafts that replay a deleted message."""
    digests = {
        draft.id: tombstones_of(
            owner,
            draft.text_hash,
            draft.said_at,
            draft.message.source_id,
            is_resent=draft.is_resent,
        )
        for draft in drafts
    }
    found = await find_tombstones(connection, owner, [d for own in digests.values() for d in own])
    deleted = [draft for draft in drafts if found.intersection(digests[draft.id])]
    # A few short messages of a resent history may only happen to have a deleted one's words.
    is_chance = all(draft.is_resent and not is_telling(draft.message) for draft in deleted)
    if is_chance and len(deleted) < sum(draft.is_resent for draft in drafts):
        return set()
    return {draft.id for draft in deleted}
