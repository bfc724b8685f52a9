"""Every `BACKSTORY_*` variable, and every key of a preset."""

import json
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from backstory.serving.settings import PREFIX, Settings
from backstory_gateway.agents.preset import Preset
from scripts.reference.markdown import page, table

# The package that declares them, the module that imports them all, and their heading.
_READERS = {
    "backstory.serving": ("backstory.serving.settings", "Every service"),
    "backstory.local": ("backstory.local.stack", "`backstory up`"),
    "backstory_gateway": ("backstory_gateway.gateway", "Gateway"),
    "backstory_memory": ("backstory_memory.service", "Memory service"),
    "backstory_inference": ("backstory_inference.__main__", "Inference service"),
}


def import_services() -> None:
    for module, _ in _READERS.values():
        import_module(module)


def _groups(base: type[Settings] = Settings) -> Iterator[type[Settings]]:
    for group in base.__subclasses__():
        yield group
        yield from _groups(group)


def _declared(package: str) -> dict[str, FieldInfo]:
    import_services()
    return {
        PREFIX + name.upper(): group.model_fields[name]
        for group in sorted(_groups(), key=lambda group: (group.__module__, group.__name__))
        if group.__module__.startswith(package)
        for name in group.__annotations__
    }


def all_settings() -> dict[str, FieldInfo]:
    return _declared("backstory")


def preset_keys(section: type[BaseModel] = Preset, prefix: str = "") -> dict[str, FieldInfo]:
    keys = {}
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or name)
        is_section = isinstance(field.default, BaseModel)
        keys |= preset_keys(type(field.default), f"{key}.") if is_section else {key: field}
    return keys


def settings_page() -> str:
    blocks = [
        "Each is an environment variable, checked at start. `backstory up` passes its own on to "
        "the services. Downloads and builds are kept in `BACKSTORY_CACHE_DIR`, by default "
        "`~/.cache/backstory`. Clients read `BACKSTORY_URL` and `BACKSTORY_API_KEY`."
    ]
    for package, (_, title) in _READERS.items():
        blocks += [f"## {title}", _table("Variable", _declared(package))]
    return page("Settings", *blocks)


def presets_page() -> str:
    about = "The keys of a `NAME.agent.json` file. [Agents](../agents.md) shows them in use."
    return page("Preset keys", about, _table("Key", preset_keys()))


def _table(kind: str, fields: dict[str, FieldInfo]) -> str:
    rows = ((f"`{name}`", _default(f), f.description or "") for name, f in fields.items())
    return table((kind, "Default", "Meaning"), rows)


def _default(field: FieldInfo) -> str:
    value: Any = field.default
    if field.is_required():
        return "required"
    if field.default_factory or value in (None, "", (), [], {}):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"
