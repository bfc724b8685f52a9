"""A coding agent's project, which the memory service knows as an agent's name."""

import json
from pathlib import Path, PureWindowsPath

from backstory.storable import storable


def project_of(folder: str) -> str:
    """The name of the repository's main checkout, or else of the folder."""
    path = Path(storable(folder))
    for checkout in (path, *path.parents) if path.is_absolute() else ():
        try:
            if (checkout / ".git").exists():
                return storable(_repository_name(checkout.resolve()))
        except OSError:
            break
    # A session file may come from another machine. This kind of path takes either slash.
    return PureWindowsPath(path).name


def _repository_name(checkout: Path) -> str:
    """Reads Git's own files, since starting `git` would double the time of a hook."""
    if (checkout / ".git").is_dir():
        return checkout.name
    link = (checkout / ".git").read_text(errors="replace").removeprefix("gitdir:").strip()
    private = (checkout / storable(link)).resolve()
    if private.parent.name != "worktrees":  # a submodule
        return checkout.name
    shared = private.parent.parent
    return shared.parent.name if shared.name.startswith(".") else shared.name.removesuffix(".git")


def project_label(said_in: str, asked_in: str) -> str:
    """What follows a speaker's name, if they spoke in another project."""
    if said_in == (asked_in or "default"):
        return ""
    if said_in == "default":
        return " (outside any project)"
    return f" (in project {json.dumps(said_in, ensure_ascii=False)})"


def speaker_label(role: str, name: str, call: str) -> str:
    """Who said a recalled passage, on one line. A tool's result says which call gave it."""
    return f"result of {call}" if call else " ".join(name.split()) or role
