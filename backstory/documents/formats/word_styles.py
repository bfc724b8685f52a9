"""The styles and the numbering of a Word document, which its paragraphs only refer to."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from backstory.documents.markup import numeral

_NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}


def value_of(element: Element | None, path: str) -> str | None:
    """A switch that is there without a value is on."""
    found = None if element is None else element.find(path)
    return None if found is None else found.get("val", "1")


def is_on(value: str | None) -> bool:
    return value not in (None, "0", "false", "off")


def spelled(number: int, form: str | None) -> str:
    if form in ("lowerLetter", "upperLetter") and 0 < number < 800:  # after z come aa and bb
        return numeral((number - 1) % 26 + 1, _NUMERALS[form]) * ((number + 25) // 26)
    return (
        f"{number:02}" if form == "decimalZero" else numeral(number, _NUMERALS.get(form or "", ""))
    )


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {style.get("styleId"): style for style in root.iter("style")}

    def chain(self, name: str | None) -> list[Element]:
        """The style, and those that it is based on."""
        found: list[Element] = []
        while name in self._styles and self._styles[name] not in found:
            found.append(self._styles[name])
            name = value_of(found[-1], "basedOn")
        return found


def inherited(chain: list[Element], path: str) -> str | None:
    return next((value for one in chain if (value := value_of(one, path)) is not None), None)


class Numbering:
    """Counts as Word does: a list goes on after other paragraphs, unless it is restarted."""

    def __init__(self, root: Element) -> None:
        self._lists = {one.get("numId"): one for one in root.iter("num")}
        self._kinds = {one.get("abstractNumId"): one for one in root.iter("abstractNum")}
        self._by_style = {value_of(one, "styleLink"): one for one in root.iter("abstractNum")}
        self._counts: defaultdict[Element, dict[int, int]] = defaultdict(dict)
        self._restarted: set[Element] = set()

    def label(self, paragraph: list[Element]) -> str:
        """What stands before the paragraph, such as `-` or `4.2(b)`, indented by its level."""
        own = self._lists.get(inherited(paragraph, "pPr/numPr/numId"))
        if own is None or (kind := self._kinds.get(value_of(own, "abstractNumId"))) is None:
            return ""
        if style := value_of(kind, "numStyleLink"):
            kind = self._by_style.get(style, kind)
        levels = {int(one.get("ilvl", 0)): one for one in (*kind.iter("lvl"), *own.iter("lvl"))}
        styles = {one.get("styleId") for one in paragraph} - {None}
        linked = [depth for depth, one in levels.items() if value_of(one, "pStyle") in styles]
        depth = int(inherited(paragraph, "pPr/numPr/ilvl") or (linked or [0])[0])
        if depth not in levels:
            return ""
        counts = self._count(own, self._counts[kind], levels, depth)
        if value_of(levels[depth], "numFmt") == "bullet":
            return f"{'  ' * depth}-"

        def number(found: re.Match[str]) -> str:
            form = value_of(levels.get(int(found[1]) - 1), "numFmt")
            if form == "none":
                return ""
            is_legal = is_on(value_of(levels[depth], "isLgl")) and form != "decimalZero"
            return spelled(counts.get(int(found[1]) - 1, 1), None if is_legal else form)

        return re.sub(r"%(\d)", number, value_of(levels[depth], "lvlText") or "").strip()

    def _count(
        self, own: Element, counts: dict[int, int], levels: dict[int, Element], depth: int
    ) -> dict[int, int]:
        def first(level: int) -> int:
            start = value_of(own, f"lvlOverride[@ilvl='{level}']/startOverride")
            return int(start or value_of(levels.get(level), "start") or 0)

        restart = own.find(f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart is not None and restart not in self._restarted:
            self._restarted.add(restart)
            counts.pop(depth, None)
        counts[depth] = counts[depth] + 1 if depth in counts else first(depth)
        for level in levels:
            if level < depth:
                counts.setdefault(level, first(level))
            elif level > depth and depth < int(value_of(levels[level], "lvlRestart") or level):
                counts.pop(level, None)
        return counts
