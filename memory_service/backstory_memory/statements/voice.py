"""Which messages are the user's own voice, by what surrounds them."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby
from operator import attrgetter

from backstory_memory.heavy_work import giving_way
from backstory_memory.storage.database import Connection
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.readings import read_speakers, read_user_turns
from backstory_memory.text import fold
from backstory_memory.text.own_words import announces_text, is_in_role

# A role play is taken to be over after this many messages, or after such a pause.
_LONGEST_ROLE_PLAY = 60
_PAUSE = timedelta(hours=2)
_OPENING_CHARACTERS = 1000


async def in_own_voice(
    connection: Connection, owner: Owner, messages: Sequence[StoredMessage]
) -> set[int]:
    """The seqs of those that are neither another speaker's, nor pasted, nor part of a role play."""
    names = {m.message.name for m in messages if not is_users_name(owner, m.message.name)}
    # A client may put its one user's name on every message.
    if len(names) == 1 and await read_speakers(connection, owner) == names:
        names = set()
    own = sorted((m for m in messages if m.message.name not in names), key=attrgetter("thread_no"))
    seqs = {m.seq for m in own}
    for thread_no, of_thread in groupby(own, attrgetter("thread_no")):
        depths = [m.depth for m in of_thread]
        if max(depths):
            first, last = min(depths) - _LONGEST_ROLE_PLAY, max(depths)
            turns = await read_user_turns(connection, owner, thread_no, first, last)
            seqs -= await _borrowed(turns)
    return seqs


def is_users_name(owner: Owner, name: str) -> bool:
    return fold(name).strip() in ("", "user", "me", fold(owner.user_id))


async def _borrowed(turns: Sequence[StoredMessage]) -> set[int]:
    """Those that an earlier one of them makes part of a role play, or announces as pasted."""
    borrowed, role_until, is_announced = set(), -1, False
    async for before, turn in giving_way(zip([None, *turns], turns, strict=False)):
        if before and turn.created_at - before.created_at > _PAUSE:
            role_until, is_announced = -1, False
        text = turn.message.content[:_OPENING_CHARACTERS]
        in_role = is_in_role(text)
        if is_announced or (turn.depth <= role_until and in_role is not False):
            borrowed.add(turn.seq)
        if in_role is not None:
            role_until = turn.depth + _LONGEST_ROLE_PLAY if in_role else -1
        is_announced = announces_text(text)
    return borrowed
