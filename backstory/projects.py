"""A coding agent's project, which the memory service knows as an agent's name."""

import json
from pathlib import Path, PureWindowsPath

from backstory.storable import storable


def project_of(folder: str) -> str:
    """The name of the repository's main checkout, or else of the folder."""
    if git := git_folder(folder):
        is_inside = git.name.startswith(".")
        return storable(git.parent.name if is_inside else git.name.removesuffix(".git"))
    # A session file may come from another machine. This kind of path takes either slash.
    return PureWindowsPath(storable(folder)).name


def git_folder(folder: str) -> Path | None:
    """The main checkout's `.git`. Starting `git` to find it would double the time of a hook."""
    path = Path(storable(folder))
    for checkout in (path, *path.parents) if path.is_absolute() else ():
        try:
            if (checkout / ".git").exists():
                return _shared_by_worktrees(checkout.resolve() / ".git")
        except OSError:
            break
    return None


def _shared_by_worktrees(git: Path) -> Path:
    if git.is_dir():
        return git
    link = git.read_text(errors="replace").removeprefix("gitdir:").strip()
    private = (git.parent / storable(link)).resolve()
    # Any other link is a submodule's, which is a project of its own.
    return private.parent.parent if private.parent.name == "worktrees" else git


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
