"""Reads a Word document with its tracked changes accepted, and without hidden text or comments."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import groupby
from posixpath import basename, dirname, join, normpath
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring

from backstory.documents import markup
from backstory.documents.formats.reading import Reading, unreadable
from backstory.documents.formats.symbols import symbol
from backstory.documents.formats.word_styles import (
    Numbering,
    Styles,
    inherited,
    is_on,
    spelled,
    value_of,
)

_LARGEST_PART = 200 * 2**20
# `Fallback` repeats a drawing for older versions of Word.
_NOT_SHOWN = ("del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "instrText")
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_FORMULAS = {"sSup": "({})^({})", "sSub": "({})_({})", "f": "({})/({})"}


class _Run(NamedTuple):
    text: str
    alignment: str | None = None
    is_struck: bool = False
    address: str = ""


def read_word(data: bytes) -> Reading:
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        return _Document(package).read()


class _Document:
    def __init__(self, package: zipfile.ZipFile) -> None:
        self._package = package
        self._main = next(iter(self._related("", "officeDocument")), "word/document.xml")
        self._styles = Styles(self._part_of_kind("styles"))
        self._numbering = Numbering(self._part_of_kind("numbering"))
        self._addresses = {one.get("Id"): one.get("Target", "") for one in self._links(self._main)}
        self._notes = {
            (one.tag, one.get("id")): one
            for kind in ("footnotes", "endnotes")
            for one in self._part_of_kind(kind)
        }
        self._note_marks: dict[str, int] = {"footnote": 0, "endnote": 0}
        # The text boxes and notes of the paragraph that is being read, which follow it.
        self._asides: list[str] = []

    def read(self) -> Reading:
        body = self._part(self._main)
        blocks = list(self._blocks(body))
        used = {self._addresses.get(one.get("id")) for one in body.iterfind(".//sectPr/*")}
        margins = [*self._related(self._main, "header"), *self._related(self._main, "footer")]
        margins = [name for name in margins if basename(name) in {basename(u or "") for u in used}]
        repeated = (block for name in margins for block in self._blocks(self._part(name)))
        blocks += dict.fromkeys(
            block for block in repeated if re.search(r"[^\W\d]{5}|\d{3}", block)
        )
        is_partial = body.find(".//altChunk") is not None
        return Reading(
            markup.settled("\n\n".join(filter(None, blocks))),
            "it embeds another file; open it in Word and save it again" * is_partial,
        )

    def _part(self, name: str) -> Element:
        """Without namespaces, which differ between Word's two dialects."""
        if self._package.getinfo(name).file_size > _LARGEST_PART:
            raise unreadable(f"it unpacks to over {_LARGEST_PART >> 20} MiB; save it as several")
        root = fromstring(self._package.read(name))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {key.rpartition("}")[2]: text for key, text in element.items()}
        return root

    def _links(self, part: str) -> list[Element]:
        name = join(dirname(part), "_rels", f"{basename(part)}.rels")
        return list(self._part(name)) if name in self._package.namelist() else []

    def _related(self, part: str, kind: str) -> list[str]:
        links = (one for one in self._links(part) if one.get("Type", "").endswith(f"/{kind}"))
        return [normpath(join(dirname(part), one.get("Target", ""))).lstrip("/") for one in links]

    def _part_of_kind(self, kind: str) -> Element:
        names = [*self._related(self._main, kind), f"word/{kind}.xml"]
        return self._part(names[0]) if names[0] in self._package.namelist() else Element(kind)

    def _blocks(self, parent: Element) -> Iterator[str]:
        for element in _shown(parent, "p", "tbl"):
            if element.tag == "tbl":
                yield from self._table(element)
                continue
            outer, self._asides = self._asides, []
            text = self._paragraph(element)
            asides, self._asides = self._asides, outer
            yield from filter(None, [text, *asides])

    def _paragraph(self, element: Element) -> str:
        style = value_of(element, "pPr/pStyle")
        chain = [element, *self._styles.chain(style)]
        text = ""
        for look, runs in groupby(self._runs(element, chain[1:], ""), key=lambda run: run[1:]):
            words = markup.literal("".join(run.text for run in runs))
            alignment, is_struck, address = look
            if alignment in ("superscript", "subscript"):
                words = (markup.raised if alignment == "superscript" else markup.lowered)(words)
            text += markup.link(markup.struck(words) if is_struck else words, address)
        text = "\n".join(" ".join(line.split()) for line in text.strip().split("\n"))
        mark = [*element.iterfind("pPr"), *chain[1:]]
        # An empty paragraph takes a number, unless it is deleted, hidden or only a section's end.
        is_gone = is_on(inherited(mark, "rPr/vanish")) or any(
            element.find(path) is not None for path in ("pPr/rPr/del", "pPr/sectPr")
        )
        label = "" if is_gone and not text else self._numbering.label(chain)
        if not text:
            return ""
        text = f"{label} {text}" if label else text
        named = re.fullmatch(
            r"heading ?(\d)|title", (inherited(chain, "name") or style or "").lower()
        )
        outline = int(inherited(chain, "pPr/outlineLvl") or 9) + 1
        level = int(named[1] or 1) if named else outline
        # Contracts give whole clauses the style of a heading, for its numbering.
        return markup.heading(level, text) if level < 10 and len(text) <= 100 else text

    def _runs(self, parent: Element, styles: list[Element], address: str) -> Iterator[_Run]:
        for element in _shown(parent, "r", "hyperlink", *_FORMULAS):
            if element.tag == "hyperlink":
                yield from self._runs(element, styles, self._addresses.get(element.get("id"), ""))
            elif element.tag in _FORMULAS:
                parts = [
                    "".join(run.text for run in self._runs(one, styles, "")) for one in element
                ]
                yield _Run(_FORMULAS[element.tag].format(*parts[-2:]))
            else:
                chain = [element, *self._styles.chain(value_of(element, "rPr/rStyle")), *styles]
                if not is_on(inherited(chain, "rPr/vanish")):
                    yield from self._run(element, chain, address)

    def _run(self, element: Element, chain: list[Element], address: str) -> Iterator[_Run]:
        alignment = inherited(chain, "rPr/vertAlign")
        is_struck = any(is_on(inherited(chain, f"rPr/{name}")) for name in ("strike", "dstrike"))
        wanted = ("t", "sym", "checkBox", "txbxContent", "footnoteReference", "endnoteReference")
        for part in _shown(element, *wanted, *_CHARACTERS):
            text = _CHARACTERS.get(part.tag, part.text or "") if not len(part) else ""
            if part.tag == "txbxContent":
                self._asides += list(self._blocks(part))
            elif part.tag == "sym":
                text = symbol(part.get("font", ""), int(part.get("char", "0"), 16))
            elif part.tag == "checkBox":
                text = "☒" if is_on(value_of(part, "checked") or value_of(part, "default")) else "☐"
            elif part.tag.endswith("Reference"):
                yield _Run(self._note(part), "superscript")
            yield _Run(text, alignment, is_struck, address)

    def _note(self, reference: Element) -> str:
        """Returns its mark."""
        kind = reference.tag.removesuffix("Reference")
        self._note_marks[kind] += 1
        mark = f"[{spelled(self._note_marks[kind], 'lowerRoman' if kind == 'endnote' else None)}]"
        if (note := self._notes.pop((kind, reference.get("id")), None)) is not None:
            text = " ".join(self._blocks(note))
            self._asides.append(f"{mark} {text}")
        return mark

    def _table(self, table: Element) -> Iterator[str]:
        rows: list[list[markup.Cell]] = []
        contents = []
        above: dict[int, markup.Cell] = {}
        for row in _shown(table, "tr"):
            if row.find("trPr/del") is not None or is_on(value_of(row, "trPr/hidden")):
                continue
            column = min(int(value_of(row, "trPr/gridBefore") or 0), 100)
            cells = [markup.Cell("")] * column
            for element in _shown(row, "tc"):
                blocks = list(self._blocks(element))
                contents += blocks
                text = " ".join(re.sub(r"^#+ ", "", block) for block in blocks)
                span = int(value_of(element, "tcPr/gridSpan") or 1)
                cell = markup.Cell(text, 1, span, is_on(value_of(row, "trPr/tblHeader")))
                if value_of(element, "tcPr/vMerge") not in (None, "restart") and column in above:
                    cell = cell._replace(text=above[column].text)
                    if len(rows) == 1 and any(one.columns > 1 for one in rows[0]) and not column:
                        cell = cell._replace(text="")  # the header has a second row
                above[column] = cell
                cells.append(cell)
                column += span
            rows.append(cells)
        if len(rows) > 1 and max(map(len, rows)) > 1 and table.find(".//tbl") is None:
            yield markup.table(rows)
        else:  # it only lays the page out
            yield from contents


def _shown(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements with these tags, through content controls and tracked insertions."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_SHOWN:
            yield from _shown(child, *tags)
