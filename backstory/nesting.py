"""How deeply free-form JSON may nest.

Protobuf stops parsing at 100 levels, and a level of JSON takes three of them, so anything deeper
could be stored and never read back. `RecursionError` is no guard: its depth varies with Python.
"""

from typing import Any

# Metadata, a content part or a tool's parameters.
MAX_STRUCT_DEPTH = 29
# A request around one of those.
MAX_JSON_DEPTH = 32


def is_deeper(value: object, most: int) -> bool:
    level: list[Any] = [[value]]
    for _ in range(most + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
