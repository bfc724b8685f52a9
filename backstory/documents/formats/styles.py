"""Finds the elements of a page that its style sheets hide on a wide screen."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import soupsieve
import tinycss2
from bs4 import BeautifulSoup, Tag

_HIDING = {"display": ("none",), "visibility": ("hidden", "collapse")}
_SCREEN_PIXELS = 1280
_WIDTH = re.compile(r"\(\s*(min|max)-width\s*:\s*(\d+(?:\.\d+)?)(px|r?em)\s*\)")
_ARGUMENTS = re.compile(r"\([^()]*\)|\[[^][]*\]")


class _Setting(NamedTuple):
    """Of two for one property, the greater wins."""

    is_important: bool
    specificity: tuple[int, ...]
    order: int
    hides: bool


def hidden_elements(page: BeautifulSoup, folder: Path) -> Iterator[Tag]:
    """Style sheets are read from the page, and from the files that were saved with it."""
    rules = defaultdict(list)
    for order, (selector, declarations) in enumerate(_rules(_sheets(page, folder))):
        # Only an element that has the selector's last class, id or tag is worth matching.
        subject = re.split(r"[\s>+~]", _ARGUMENTS.sub("", selector))[-1]
        keys = re.findall(r"[.#][\w-]+|^\w+", subject) if "\\" not in subject else []
        rules[keys[-1].lower() if keys else ""].append((selector, order, declarations))
    for element in page.body.find_all() if page.body else ():
        settings = defaultdict(list)
        if element.has_attr("hidden") and element["hidden"] != "until-found":
            yield element
            continue
        classes = (f".{name}" for name in element.get_attribute_list("class"))
        for key in ("", element.name, f"#{element.get('id')}", *classes):
            for selector, order, declarations in rules.get(key.lower(), ()):
                if _matches(selector, element):
                    for name, important, hides in declarations:
                        settings[name].append(_Setting(important, _weight(selector), order, hides))
        for order, (name, important, hides) in enumerate(_declarations(element.get("style", ""))):
            settings[name].append(_Setting(important, (1000,), order, hides))
        if any(max(competing).hides for competing in settings.values()):
            yield element


def _sheets(page: BeautifulSoup, folder: Path) -> Iterator[Any]:
    for element in page.select("style, link[rel=stylesheet i][href]:not([disabled])"):
        if not _is_for_screen(str(element.get("media", ""))) or element.find_parent("noscript"):
            continue
        if element.name == "style":
            yield from tinycss2.parse_stylesheet("".join(map(str, element.contents)))
            continue
        address = unquote(str(element["href"]).partition("?")[0])
        is_beside = re.match(r"(?!\w+:|[/\\]).{1,250}$", address) and address.isprintable()
        if is_beside and (file := folder / address).is_file():
            yield from tinycss2.parse_stylesheet_bytes(file.read_bytes())[0]


def _rules(nodes: Iterable[Any]) -> Iterator[tuple[str, list[tuple[str, bool, bool]]]]:
    for node in nodes:
        if node.type == "qualified-rule" and (declarations := _declarations(node.content)):
            selectors = [""]
            for token in node.prelude:
                if token == ",":
                    selectors.append("")
                elif token.type != "comment":
                    selectors[-1] += token.serialize()
            yield from ((selector.strip(), declarations) for selector in selectors)
        elif node.type == "at-rule" and node.content:
            kind, query = node.lower_at_keyword, tinycss2.serialize(node.prelude)
            if kind == "layer" or (kind == "media" and _is_for_screen(query)):
                yield from _rules(tinycss2.parse_rule_list(node.content))


def _declarations(style: Any) -> list[tuple[str, bool, bool]]:
    """Each property that can hide, whether it is `!important`, and whether it does hide."""
    return [
        (name, one.important, tinycss2.serialize(one.value).strip().lower() in _HIDING[name])
        for one in (tinycss2.parse_blocks_contents(style) if style else ())
        if one.type == "declaration" and (name := one.lower_name) in _HIDING
    ]


def _is_for_screen(queries: str) -> bool:
    def holds(width: re.Match[str]) -> str:
        pixels = float(width[2]) * (1 if width[3] == "px" else 16)
        return "" if (pixels <= _SCREEN_PIXELS) == (width[1] == "min") else "never"

    return any(
        set(_WIDTH.sub(holds, query).split()) <= {"all", "and", "only", "screen"}
        for query in queries.lower().split(",")
    )


def _matches(selector: str, element: Tag) -> bool:
    try:
        return soupsieve.match(selector, element)
    except (soupsieve.SelectorSyntaxError, NotImplementedError):  # as for `::before`
        return False


def _weight(selector: str) -> tuple[int, ...]:
    kinds = (r"#", r"\.|\[|:(?!not|is|where)", r"(?:^|[\s>+~(])[a-z]")
    return tuple(len(re.findall(kind, selector)) for kind in kinds)
