"""Finds how an exchange ended: the fix after an error, the choice after a list, the answer."""

from itertools import pairwise

import numpy as np

from backstory_memory.index.analysis import Trait
from backstory_memory.index.arrays import Rows
from backstory_memory.index.index import Index
from backstory_memory.index.outline import ASSISTANT, USER, Outline
from backstory_memory.index.segment import LAST_PART

# An exchange is followed for this many turns, which lie within this many rows.
_TURNS, _ROWS = 10, 500
# A request is on a new subject if its cosine with each of the exchange's turns is below this.
_SAME_SUBJECT = 0.3
# The chance that a turn is needed, if the exchange's opening is: one that settled the matter in so
# many words, the reply to a question, one of the last, and any other.
SETTLING, _REPLY, _LAST, _BETWEEN = 0.5, 0.1, 0.03, 0.003
_LAST_TURNS = 3
# In bytes. A question that is no longer than this, such as "And then?", opens no subject.
_FOLLOW_UP = 16


def turns_after(outline: Outline, row: int) -> Rows:
    """The opening passage of each later turn in the row's thread. Steps with tools are skipped."""
    ahead = slice(row, row + _ROWS)
    roles = outline["role"][ahead]
    is_turn = (outline["thread"][ahead] == outline["thread"][row]) & outline["live"][ahead]
    is_turn &= (outline["key"][ahead] & LAST_PART == 0) & ((roles == USER) | (roles == ASSISTANT))
    is_turn[0] = False
    rows: Rows = row + is_turn.nonzero()[0]
    # Of an agent's messages in a row, the last is its answer.
    is_users = np.append(outline["role"][rows] == USER, True)
    return rows.compress(is_users[:-1] | is_users[1:])[:_TURNS]


def tells(index: Index, row: int) -> bool:
    """Whether the user speaks of themselves in it, and asks nothing."""
    traits = index["traits"].item(row) & (Trait.QUESTION | Trait.FIRST_PERSON)
    return bool(index["role"].item(row) == USER and traits == Trait.FIRST_PERSON)


def ending(index: Index, row: int) -> dict[int, float]:
    """The later turns of the row's exchange, each with its chance of being needed if the row is."""
    rows = np.append(row, turns_after(index, row))
    language, is_users = index.analyser.language, (index["role"][rows] == USER).tolist()
    turns, likeness = rows.tolist(), index.likeness(rows)
    asks = (index["traits"][rows] & Trait.QUESTION.value > 0) & (index["size"][rows] > _FOLLOW_UP)
    end = len(turns)
    reply = {turns[1]: _REPLY} if asks[0] and is_users[:2] == [True, False] else {}
    for before, at in pairwise(range(len(turns))):
        text = index.text(turns[at]).partition("\0")[0] if is_users[at] else ""
        is_reply = is_users[at] and not is_users[before]
        if is_users[at] and language.settles(text):
            settling = turns[before : at + 1]
        elif is_reply and language.picks(text):
            settling = turns[at : at + 2]
        elif is_users[at] and asks[at] and likeness[at, :at].max() < _SAME_SUBJECT:
            end = at
            break
        else:
            continue
        return dict.fromkeys(turns[1:at], _BETWEEN) | reply | dict.fromkeys(settling, SETTLING)
    last = turns[max(end - _LAST_TURNS, 1) : end] if end <= _TURNS else []
    return dict.fromkeys(turns[1:end], _BETWEEN) | dict.fromkeys(last, _LAST) | reply
