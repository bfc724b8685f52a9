"""Writes a PDF's pages as Markdown, with their headings and their numbers."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, zip_longest
from textwrap import shorten

import pdfplumber
import pypdfium2
import pypdfium2.raw as pdfium

from backstory.documents import markup
from backstory.documents.formats.pdf.blocks import Paragraph, Table
from backstory.documents.formats.pdf.lines import Line, Page, has_large_picture, is_wide, read_lines
from backstory.documents.formats.pdf.order import in_reading_order
from backstory.documents.formats.pdf.ruled_tables import (
    blocks_with_tables,
    may_have_rules,
    ruled_cells,
)
from backstory.documents.formats.reading import Reading, unreadable
from backstory.documents.formats.symbols import UNKNOWN

_Block = Paragraph | Table
_SENTENCE_END = re.compile(r"[.?!:。][”’\")]?(?:\^\S+)?(?=\s|$)")
_WORD = re.compile(r"[^\W\d]+(?:-[^\W\d]+)?")
_LONGEST_HEADING = 120


def read_pdf(data: bytes) -> Reading:
    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it warns of every odd font
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as failure:
        if failure.err_code == pdfium.FPDF_ERR_PASSWORD:
            raise unreadable("it is locked with a password; save a copy without one") from None
        raise
    pages, cells, labels, unread = [], [], [], []
    with document:
        document.init_forms()
        plumbed = None
        for index in range(len(document)):
            drawn = _with_form_values(document, index)
            page, label = read_lines(drawn), document.get_page_label(index)
            labels.append(
                label if markup.PAGE_MARK.fullmatch(markup.page_mark(label)) else str(index + 1)
            )
            if _is_garbled(page):
                unread.append(index)
                page = Page([], 0)
            elif len(page.lines) < 3 and has_large_picture(drawn) and (index or len(document) == 1):
                unread.append(index)
            ruled = []
            if page.lines and may_have_rules(drawn):
                plumbed = plumbed or pdfplumber.open(io.BytesIO(_repaired(document)))
                ruled = ruled_cells(plumbed.pages[index], page.turn)
            pages.append(page)
            cells.append(ruled)
            drawn.close()
    if len(unread) * 2 > len(pages) or not any(page.lines for page in pages):
        raise unreadable(
            "it is a scan, or its fonts don't say which letters they show; it needs OCR"
        )
    writer = _Writer([line for page in pages for line in page.lines])
    pages = _without_running_heads(pages, writer.body_size)
    blocks = [
        in_reading_order([*blocks_with_tables(*one)]) for one in zip(pages, cells, strict=True)
    ]
    text = writer.write(blocks, labels)
    written = markup.PAGE_MARK.split(text)[2::2]
    signs = [n for n, page in enumerate(written[: len(labels)]) if UNKNOWN in page]
    problems = {
        "need OCR": unread,
        f"have signs that their fonts don't name, shown as {UNKNOWN}": signs,
    }
    left_out = (
        f"these pages {problem}: {shorten(', '.join(labels[n] for n in found), 100)}"
        for problem, found in problems.items()
        if found
    )
    return Reading(text, "; ".join(left_out))


def _with_form_values(document: pypdfium2.PdfDocument, index: int) -> pypdfium2.PdfPage:
    page = document[index]
    if document.formenv and pdfium.FPDFPage_Flatten(page, 0) == pdfium.FLATTEN_SUCCESS:
        page.close()
        return document[index]
    return page


def _repaired(document: pypdfium2.PdfDocument) -> bytes:
    """PDFium opens many a damaged file that pdfplumber would refuse, or count other pages in."""
    saved = io.BytesIO()
    document.save(saved, flags=pdfium.FPDF_REMOVE_SECURITY)
    return saved.getvalue()


def _is_garbled(page: Page) -> bool:
    text = "".join(line.text for line in page.lines).replace(" ", "")
    return text.count(UNKNOWN) > 0.5 * len(text)


def _without_running_heads(pages: list[Page], body_size: float) -> list[Page]:
    """A first or last line that other pages repeat, but for the page's number, is kept once."""

    def forms(index: int, line: Line) -> Iterator[tuple[object, ...]]:
        if not line.text.isdigit():
            yield round(line.baseline), line.text
        for number in re.finditer(r"\b[0-9]{1,4}\b", line.text):
            if (offset := int(number[0]) - index) <= 1:
                yield (
                    round(line.baseline),
                    line.text[: number.start()],
                    line.text[number.end() :],
                    offset,
                )

    def margins(page: Page) -> Iterator[Line]:
        upright = [line for line in page.lines if not line.turn]
        levels = sorted({round(line.baseline) for line in upright})
        for edge, inner in ((0, 1), (-1, -2)) if len(levels) > 1 else ():
            lines = [line for line in upright if round(line.baseline) == levels[edge]]
            # The header of a table that goes on is repeated too, but lies close above its rows.
            if abs(levels[edge] - levels[inner]) > 2 * lines[0].size and len(lines) < 4:
                yield from (line for line in lines if line.size < 1.1 * body_size)

    found = [{line: set(forms(n, line)) for line in margins(page)} for n, page in enumerate(pages)]
    counts = Counter(form for lines in found for form in set().union(*lines.values()))
    seen: set[tuple[object, ...]] = set()
    kept = []
    for page, lines in zip(pages, found, strict=True):
        repeated = {line: {f for f in own if counts[f] > 2} for line, own in lines.items()}
        gone = {
            line for line, own in repeated.items() if own & seen or (own and line.text.isdigit())
        }
        seen.update(*repeated.values())
        for line in (line for line, own in repeated.items() if own):
            line.is_bold = False  # or the one that is kept would be taken for a heading
        kept.append(page._replace(lines=[line for line in page.lines if line not in gone]))
    return kept


class _Writer:
    def __init__(self, lines: list[Line]) -> None:
        sizes = Counter[float]()
        for line in lines:
            sizes[line.size] += len(line.text)
        self.body_size = sizes.most_common(1)[0][0]
        self._words = {word.lower() for line in lines for word in _WORD.findall(line.text)}

    def write(self, pages: list[list[_Block]], labels: list[str]) -> str:
        titles = {
            round(b.size)
            for page in pages
            for b in page
            if isinstance(b, Paragraph) and self._is_heading(b)
        }
        levels = {size: level for level, size in enumerate(sorted(titles, reverse=True), 1)}
        written: list[str] = []
        # Where in `written` a sentence is unfinished, and the last page's last table.
        unfinished, table = None, None
        for blocks, label in zip(pages, labels, strict=True):
            written.append(markup.page_mark(label))
            page_start = len(written)
            for block in blocks:
                if isinstance(block, Table):
                    if table and block is blocks[0]:
                        self._carry_header(table, block)
                    written.append(self._table(block))
                    continue
                text = self._text(block.lines)
                if self._is_heading(block):
                    written.append(markup.heading(levels[round(block.size)], text))
                    unfinished = None
                    continue
                is_body = abs(block.size - self.body_size) < 0.05 * self.body_size
                if is_body and unfinished is not None and _goes_on(text):
                    # On a new page only the sentence's end moves up, so the rest is cited rightly.
                    end = _SENTENCE_END.search(text) if unfinished < page_start else None
                    cut = end.end() if end else len(text)
                    written[unfinished] = self._joined(written[unfinished], text[:cut])
                    if not (text := text[cut:].strip()):
                        unfinished = unfinished if _is_open(written[unfinished]) else None
                        continue
                written.append(re.sub(r"^[•◦▪●○■‣] ?", "- ", text))
                if is_body:
                    unfinished = len(written) - 1 if _is_open(text) else None
            table = blocks[-1] if blocks and isinstance(blocks[-1], Table) else None
        return markup.settled("\n\n".join(filter(None, written)))

    def _is_heading(self, block: Paragraph) -> bool:
        text = " ".join(line.text for line in block.lines)
        if (
            len(text) > _LONGEST_HEADING
            or not re.search(r"[^\W\d]{2}", text)
            or block.lines[0].turn
        ):
            return False
        if text.endswith((".", ",", ";")) or ". . ." in text or text[0].islower() or text[0] == "•":
            return False
        is_bold = all(line.is_bold for line in block.lines) and len(block.lines) < 3
        return block.size > (0.95 if is_bold else 1.15) * self.body_size

    def _text(self, lines: list[Line]) -> str:
        text = ""
        for line, following in zip_longest(lines, lines[1:]):
            # A sign without a name that stands before a line's words is a bullet.
            is_item = line.text.startswith(f"{UNKNOWN} ") or (line.text == UNKNOWN and following)
            words = f"•{line.text[1:]}" if is_item else line.text
            text = self._joined(text, words) if text else words
        return markup.literal(re.sub(f"{UNKNOWN}+", UNKNOWN, text))

    def _joined(self, text: str, more: str) -> str:
        """A hyphen at a line's end goes, unless the document spells the word with one elsewhere."""
        if not (broken := re.search(r"(\w+)[-‐]$", text[-60:])):
            return f"{text}{'' if is_wide(text[-1]) and is_wide(more[0]) else ' '}{more}"
        rest = re.match(r"[^\W\d]+", more)
        if not rest or not rest[0].islower() or not broken[1].isalpha():
            return text + more
        one, other = broken[1].lower(), rest[0]
        is_compound = f"{one}-{other}" in self._words and one + other not in self._words
        return text + more if is_compound else text[:-1] + more

    def _carry_header(self, before: Table, table: Table) -> None:
        """A table that goes on from the last page may not repeat its header."""
        header, first = ([self._text(cell) for cell in one.rows[0]] for one in (before, table))
        is_header = all(line.is_bold for cell in table.rows[0] for line in cell)
        is_worded = all(_WORD.match(text) for text in header if text)
        if len(header) == len(first) and header != first and is_worded and not is_header:
            table.rows.insert(0, before.rows[0])

    def _is_header(self, row: list[list[Line]]) -> bool:
        lines = [line for cell in row for line in cell]
        is_worded = all(line.is_bold and _WORD.search(line.text) for line in lines)
        return is_worded and len({id(cell) for cell in row if cell}) > len(row) / 2

    def _table(self, table: Table) -> str:
        rows: list[list[markup.Cell]] = []
        for number, row in enumerate(table.rows):
            spans = [list(group) for _, group in groupby(row, id)]
            cells = [markup.Cell(self._text(span[0]), 1, len(span)) for span in spans]
            if number == 1 and row[0] is table.rows[0][0] and any(c.columns > 1 for c in rows[0]):
                cells[0] = cells[0]._replace(text="")  # the header has a second row
            elif number == 1 and self._is_header(row) and not self._is_header(table.rows[-1]):
                cells = [cell._replace(is_header=True) for cell in cells]
            rows.append(cells)
        return markup.table(rows)


def _goes_on(text: str) -> bool:
    """Whether it may begin inside a sentence, as "14 days" may, and "b) pay" can't."""
    if number := re.match(r"[$€£]?\d(?:[\d,.]*\d)?%? (\w)", text):
        return number[1].islower()
    return text[0].islower() and not re.match(r"(?:[a-z]|[ivx]+)[.)] ", text)


def _is_open(text: str) -> bool:
    """Whether prose breaks off inside a sentence."""
    return len(text.split()) > 5 and bool(re.search(r"[^\W\d][,-]?$", text[-2:]))
