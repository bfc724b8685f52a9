"""Carries the order of a JSON Schema's properties through a `Struct`, which forgets it.

A model writes arguments in that order, so `reasoning` before `answer` must stay before it.
"""

from typing import Any

# Beside `properties`: the place that each has among the sorted names. Names would take more tokens.
_ORDER = "x-backstory-order"


def with_order(schema: Any) -> Any:
    """Notes the order wherever sorting the keys would change it."""
    if isinstance(schema, list):
        return [with_order(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    noted = {key: with_order(value) for key, value in schema.items()}
    if isinstance(names := schema.get("properties"), dict) and list(names) != sorted(names):
        places = {name: str(place) for place, name in enumerate(sorted(names))}
        noted[_ORDER] = " ".join(places[name] for name in names)
    return noted


def in_given_order(schema: Any) -> Any:
    """Undoes `with_order`, whatever has become of the order of the keys."""
    if isinstance(schema, list):
        return [in_given_order(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {key: in_given_order(value) for key, value in schema.items() if key != _ORDER}
    if isinstance(properties := plain.get("properties"), dict):
        names = {str(place): name for place, name in enumerate(sorted(properties))}
        order = [names[place] for place in str(schema.get(_ORDER)).split() if place in names]
        plain["properties"] = dict.fromkeys(order) | properties
    return plain


def without_order(schema: Any) -> Any:
    """Removes the notes, and leaves the keys as they are."""
    if isinstance(schema, list):
        return [without_order(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {key: without_order(value) for key, value in schema.items() if key != _ORDER}
