"""Loads the presets at start, and finds an agent by name."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from backstory.errors import InvalidArgument, NotFound
from backstory_gateway.agents.preset import Preset
from backstory_gateway.validation import problems

log = logging.getLogger(__name__)

_BUILTIN = Path(__file__).parent / "builtin"
_SUFFIX = ".agent.json"


@dataclass(frozen=True)
class Agent:
    name: str
    file: Path
    preset: Preset
    prompt: str

    @property
    def remembers(self) -> bool:
        return self.preset.memory_policy != "none"

    @property
    def memory_agent(self) -> str:
        return self.preset.memory.agent or self.name


class Catalogue:
    """The built-in agents and those of `folder`, which replace any of the same name."""

    def __init__(self, folder: Path | None = None) -> None:
        files = _preset_files(_BUILTIN) | (_preset_files(folder) if folder else {})
        self._agents = [_load(name, file) for name, file in sorted(files.items())]
        self.by_name = {agent.name: agent for agent in self._agents}
        for agent in self._agents:
            for alias in agent.preset.aliases:
                if (other := self.by_name.setdefault(alias, agent)) is not agent:
                    raise _bad(agent.file, f"aliases: {alias!r} already names {other.file}")

    def __iter__(self) -> Iterator[Agent]:
        return iter(self._agents)

    def find(self, name: str) -> Agent:
        if agent := self.by_name.get(name or "default"):
            return agent
        valid = ", ".join(self.by_name)
        raise NotFound("AGENT_NOT_FOUND", f"there is no agent {name[:100]!r}; use one of: {valid}")


def _preset_files(folder: Path) -> dict[str, Path]:
    files = {file.name.removesuffix(_SUFFIX): file for file in folder.glob(f"?*{_SUFFIX}")}
    if not files:
        raise _bad(folder, f"holds no preset; name each file NAME{_SUFFIX}")
    return files


def _load(name: str, file: Path) -> Agent:
    try:
        preset = Preset.model_validate_json(_read(file))
    except ValidationError as invalid:
        found = (f"{key}: {problem}" if key else problem for key, problem in problems(invalid))
        raise _bad(file, "; ".join(found)) from None
    except (OSError, ValueError) as unreadable:
        raise _bad(file, f"can't be read as UTF-8 text ({unreadable})") from None

    agent_key = "memory.agent" if preset.memory.agent else "the file's name"
    memory_agent = preset.memory.agent or name
    if memory_agent.startswith("backstory:"):
        raise _bad(file, f"{agent_key}: names that begin 'backstory:' are reserved")

    prompt_file = file.parent / (preset.prompt_file or f"{name}.prompt.md")
    try:
        prompt = _read(prompt_file).strip()
    except (OSError, ValueError) as unreadable:
        raise _bad(
            file, f"prompt_file: write the prompt to {prompt_file} as UTF-8 text ({unreadable})"
        ) from None
    log.info(
        "agent",
        extra={"agent": name, "memory_policy": preset.memory_policy, "prompt": str(prompt_file)},
    )
    return Agent(name, file, preset, prompt)


def _read(file: Path) -> str:
    # Some editors begin a file with a byte order mark.
    return file.read_text(encoding="utf-8-sig")


def _bad(path: Path, problem: str) -> InvalidArgument:
    return InvalidArgument("BAD_PRESET", f"{path}: {problem}")
