"""Recognises the messages of a resent history in a thread's tree, by position and hash."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

from backstory_memory.storage.keys import has_unknown_key, keyed
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import Link

_LOOKED_AHEAD = 3


class Tree:
    def __init__(self, owner: Owner, links: Sequence[Link]) -> None:
        self._owner = owner
        self._active = sorted((link for link in links if link.active), key=lambda link: link.depth)
        self._last_deleted = max((link.depth for link in self._active if link.deleted), default=-1)
        # Each list has the active child first, then the newest.
        self._children: dict[int | None, list[Link]] = defaultdict(list)
        for link in sorted(links, key=lambda link: (link.active, link.seq), reverse=True):
            self._children[link.parent_seq].append(link)

    def follow(self, parent_seq: int | None, hashes: Sequence[bytes]) -> list[Link]:
        """The stored messages that `hashes` repeats after `parent_seq`, up to a mismatch."""
        matched = []
        for number, text_hash in enumerate(hashes, 1):
            link = self._next(parent_seq, text_hash)
            # A hash under an unknown key can't be compared, so its place alone recognises the
            # deleted message. The last of `hashes` is left out: it is as likely to be new.
            if link is None and number < len(hashes):
                link = self._next(parent_seq, None)
                link = link or self._reworded(parent_seq, hashes[number:][:_LOOKED_AHEAD])
            if link is None:
                break
            matched.append(link)
            parent_seq = link.seq
        return matched

    def align(self, hashes: Sequence[bytes]) -> list[Link]:
        """Like `follow` from the root, or from further on for a client that prunes its history."""
        best = self.follow(None, hashes)
        best_depth, steps = -1, len(best)
        # In a thread that repeats itself, every start gives a long run. So those from which the
        # history would end near the head are tried first, and the steps are bounded.
        likeliest = len(self._active) - len(hashes)
        for start in sorted(self._starts(hashes), key=lambda link: abs(link.depth - likeliest)):
            run = self.follow(start.parent_seq, hashes)
            # One equal message in mid-thread is chance. Among equal runs, the later hides less.
            is_run = len(run) > 1 or start is self._active[-1]
            if is_run and (len(run), start.depth) > (len(best), best_depth):
                best, best_depth = run, start.depth
            if (steps := steps + len(run)) > 2 * len(hashes) + len(self._active):
                break
        return best

    def at_end(self, hashes: Sequence[bytes]) -> list[Link]:
        """The messages, if they end the active branch, followed at most by their answer."""
        for start in reversed(self._starts(hashes)):
            run = self.follow(start.parent_seq, hashes)
            if len(run) == len(hashes) and run[-1].active:
                later = (link for link in self._active if link.depth > run[-1].depth)
                return [] if any(link.role == "user" for link in later) else run
        return []

    def _starts(self, hashes: Sequence[bytes]) -> list[Link]:
        return [link for link in self._active if self._is(link, hashes[0])]

    def _next(self, parent_seq: int | None, text_hash: bytes | None) -> Link | None:
        parents = [parent_seq]
        while parents:
            children = self._children.get(parents.pop(), [])
            for link in children:
                if self._is(link, text_hash):
                    return link
            parents += [link.seq for link in reversed(children) if _may_be_unseen(link)]
        return None

    def _reworded(self, parent_seq: int | None, following: Sequence[bytes]) -> Link | None:
        """The message in this place, if a later one lines up and a branch would undo a deletion.

        New rules of redaction give an old message another hash.
        """
        child = next(iter(self._children.get(parent_seq, [])), None)
        if child is None or not child.active or child.depth > self._last_deleted:
            return None
        after = bisect_right(self._active, child.depth, key=lambda link: link.depth)
        lines_up = any(map(self._is, self._active[after : after + len(following)], following))
        return child if lines_up else None

    def _is(self, link: Link, text_hash: bytes | None) -> bool:
        """Whether `link` has this text. None matches a link whose hash can't be checked."""
        if text_hash is None:
            return has_unknown_key(self._owner, link.text_hash)
        return link.text_hash == text_hash or (
            link.deleted and link.text_hash == keyed(self._owner, text_hash)
        )


def own_messages(links: Mapping[int, Link], head: Link) -> list[int]:
    """The seqs of a branch's messages, from where it leaves the active one."""
    own = []
    link: Link | None = head
    while link and not link.active:
        if not link.deleted:
            own.append(link.seq)
        link = links.get(link.parent_seq or 0)
    return own


def _may_be_unseen(link: Link) -> bool:
    """A client's history may lack the gateway's own tool steps, and what was deleted."""
    return link.deleted or link.calls_tools or link.role in ("tool", "system")
