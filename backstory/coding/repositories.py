"""Tells repositories of one name apart, in the same way on every machine.

The first repository to store a session under a name has that project, with all that was stored
under the name before. The next one gets `NAME (2)`. A session's first message carries its
repository's marks, so the server's own data says whose each project is.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from backstory.coding.server import Call, Refused
from backstory.coding.transcripts import Json, digest
from backstory.projects import git_folder, project_of

# The host and the path of a remote, which are the same over SSH and HTTPS.
_REMOTE = r"(?m)^\s*url\s*=\s*(?:\w+://)?(?:\S*@)?([^\s:/]*)(?::\d+(?=/))?[:/]+(.+?)(?:\.git)?/*$"
_THREADS_ASKED = 20


class Repository:
    """Two that share a mark are the same. A folder outside Git has none, and goes by its name."""

    def __init__(self, name: str, marks: Sequence[str] = ()) -> None:
        self.name = name
        self.marks = marks

    @classmethod
    def around(cls, folder: str) -> "Repository":
        marks: list[object] = []
        if git := git_folder(folder):
            with suppress(OSError):
                # The inode stays when the folder is moved, and when its remotes change.
                marks.append(git.stat().st_ino)
                marks += re.findall(_REMOTE, (git / "config").read_text(errors="replace").lower())
            # Containers put different repositories at one path, so only a last resort is a path.
            if len(marks) < 2:
                marks.append(str(git))
        return cls(project_of(folder), [digest(mark) for mark in marks])

    @property
    def metadata(self) -> Json | None:
        """For the first message of a session."""
        return {"repository": " ".join(self.marks)} if self.marks else None

    def project(self, call: Call) -> str:
        if not self.marks:
            return self.name
        unclaimed = []
        for number in count(1):
            project = f"{self.name} ({number})" if number > 1 else self.name
            owner = _marks_of_owner(project, call)
            if owner.intersection(self.marks):
                return project
            if not owner:
                unclaimed.append(project)
                # The first may be free only because its sessions were deleted, so look past it.
                if number > 1:
                    break
        return unclaimed[0]


def _marks_of_owner(project: str, call: Call) -> set[str]:
    """From the project's newest session that has marks."""
    try:
        newest = call("ListThreads", {"agent": project, "page_size": _THREADS_ASKED})
    except Refused:  # a name that no project can have, which the next call will report
        return set()
    for thread in newest.get("threads", []):
        request = {"agent": project, "thread_id": thread["thread_id"], "page_size": 1}
        for first in call("ListMessages", request).get("messages", []):
            if marks := (first.get("metadata") or {}).get("repository"):
                return set(str(marks).split())
    return set()
