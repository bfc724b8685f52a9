"""Reads a web page's content: neither what it hides, nor its site's menus."""

import re
import warnings
from pathlib import Path

import webencodings
from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.dammit import EncodingDetector
from bs4.element import NavigableString, PageElement

from backstory.documents import markup
from backstory.documents.formats.reading import decode
from backstory.documents.formats.styles import hidden_elements
from backstory.documents.visible import span_of

_NEVER_SHOWN = (
    "script, style, template, noscript, iframe, object, video, audio, canvas, svg, datalist, rp, "
    "annotation, annotation-xml, dialog:not([open]), title"
)
_MAIN = "main, [role=main]"
_MENUS = "nav, [role=navigation], [role=search], [role=menu], [role=menubar], search"
_SURROUNDINGS = (
    "[role=banner], [role=contentinfo], [role=dialog], "
    ":is(header, footer):not(:is(article, section, blockquote, figure, main, [role=main]) *)"
)
_MENU_NAME = re.compile(r"nav|menu|breadcrumb|side-?bar|footer|header|skip|\btoc\b", re.IGNORECASE)
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header"),
    *("hr", "legend", "li", "main", "p", "section", "summary", "table", "td", "th", "tr"),
}
_APART = ("button", "label", "option", "rt", "textarea", "mn", "mi", "mo")
# These stand for the white space of code and of nested lists, while other white space is folded.
_SPACE, _NEWLINE = "\x03", "\x04"
_CONTROLS = re.compile(r"[\x00-\x08\xad\u200b]")


def read_html(data: bytes, encoding: str | None, folder: Path) -> str:
    """`encoding` is for a page that declares none, and `folder` is where the page lies."""
    declared = webencodings.lookup(EncodingDetector.find_declared_encoding(data, True) or "")
    is_legacy = declared and not declared.name.startswith("utf")
    text = decode(data, declared.codec_info.name if is_legacy else encoding)
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        # XHTML may close any element in its start tag, which HTML would leave open.
        closed = re.sub(r"<(script|title|textarea|iframe|a)(\s[^<>]*)?/>", r"<\1\2></\1>", text)
        page = BeautifulSoup(closed, "html5lib")
    for element in [*hidden_elements(page, folder), *page.select(_NEVER_SHOWN)]:
        element.extract()
    written = _folded("".join(map(_written, _content(page))))
    return markup.settled(written).replace(_SPACE, " ").replace(_NEWLINE, "\n")


def _content(page: BeautifulSoup) -> list[Tag]:
    title = page.h1
    mains = page.select(f":is({_MAIN}):not(:is({_MAIN}) *)")
    roots = [one for one in mains if one.get_text().strip()] or page.select("body")
    for root in roots:
        menus = [*root.select(_MENUS), *filter(_is_menu, root.select("div, ul, table, td, aside"))]
        for element in menus + ([] if mains else root.select(_SURROUNDINGS)):
            element.extract()
    # The page's own title may be in its banner.
    return [title, *roots] if title and not any(root.h1 for root in roots) else roots


def _is_menu(element: Tag) -> bool:
    """A menu that isn't marked as one: it is named like one, and is nearly all links."""
    if not _MENU_NAME.search(f"{element.get('id', '')} {element.get('class', '')}"):
        return False
    links = element.select("a[href]:not(:is(h1, h2, h3, h4, h5, h6) *, :has(h1, h2, h3, h4))")
    linked = sum(len(link.get_text(strip=True)) for link in links)
    return linked > 0.7 * len(element.get_text(strip=True))


def _folded(text: str) -> str:
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _inside(element: Tag) -> str:
    return "".join([_written(child) for child in element.children])


def _written(node: PageElement) -> str:
    if not isinstance(node, Tag):  # a comment is of a subclass
        text = _CONTROLS.sub("", str(node)) if type(node) is NavigableString else ""
        return markup.literal(re.sub(r"\s+", " ", text))
    match name := node.name:
        case "br":
            return "\n"
        case "img":
            return f" {alt} " if (alt := markup.literal(str(node.get("alt", "")).strip())) else ""
        case "pre":
            return _code_block(node)
        case "code" | "kbd" | "samp" if not node.find(["sup", "sub", "br", "p", "div", "pre"]):
            code = re.sub(r"\s+", " ", node.get_text())
            ticks = "``" if "`" in code else "`"
            return (
                code.replace(code.strip(), f"{ticks}{code.strip()}{ticks}")
                if code.strip()
                else code
            )
        case "ul" | "ol" | "menu":
            return _list(node)
        case "table" if _holds_data(node):
            return _table(node)
        case "msup" | "msub" | "mfrac" if len(parts := node.find_all(recursive=False)) == 2:
            one, other = (_written(part).strip() for part in parts)
            return (
                f" ({one})/({other}) "
                if name == "mfrac"
                else f" {one}{'^' if name == 'msup' else '_'}({other}) "
            )
    text, style = _inside(node), str(node.get("style", "")).replace(" ", "").lower()
    if name == "sup" or "vertical-align:super" in style:
        text = markup.raised(text)
    elif name == "sub" or "vertical-align:sub" in style:
        text = markup.lowered(text)
    elif name in ("del", "s", "strike") or "line-through" in style:
        text = markup.struck(text)
    if name == "a":
        is_anchor = text.strip() in ("¶", "#", "§") and "#" in str(node.get("href"))
        return "" if is_anchor else markup.link(text, str(node.get("href", "")))
    if name in _HEADINGS:
        return f"\n\n{markup.heading(int(name[1]), text)}\n\n"
    return f"\n\n{text}\n\n" if name in _BLOCKS else f" {text} " if name in _APART else text


def _code_block(element: Tag) -> str:
    for line_break in element.find_all("br"):
        line_break.replace_with("\n")
    for line in element.find_all(["div", "p"]):
        line.append("" if line.get_text().endswith("\n") else "\n")
    for mark in element.find_all("sup"):
        mark.insert(0, "^")
    code = _CONTROLS.sub("", element.get_text()).strip("\n").rstrip().expandtabs(4)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    block = f"{fence}\n{code}\n{fence}".replace(" ", _SPACE).replace("\n", _NEWLINE)
    return f"\n\n{block}\n\n" if code else ""


def _list(element: Tag) -> str:
    count, step = len(element.find_all("li", recursive=False)), 1
    if element.has_attr("reversed"):
        step = -1
    number, lines = _whole(element.get("start"), count if step < 0 else 1), []
    for child in element.children:
        if not isinstance(child, Tag) or child.name != "li":
            lines.append(_folded(_written(child)))
            continue
        number = _whole(child.get("value"), number)
        mark = f"{markup.numeral(number, str(element.get('type', '1')))}."
        text = _folded(_inside(child))
        if re.match(r"#+ |```|\|", text):  # these must begin their line
            lines.append(f"\n{mark if element.name == 'ol' else ''}\n\n{text}\n")
        elif text:
            text = re.sub(rf"\n(?={_SPACE}*(?:-|\w+\.) )", f"\n{_SPACE * 2}", text)
            lines.append(f"{mark if element.name == 'ol' else '-'} {text}")
        number += step
    return "\n\n{}\n\n".format("\n".join(filter(None, lines)))


def _whole(attribute: object, default: int) -> int:
    return int(str(attribute)) if re.fullmatch(r"-?[0-9]{1,9}", str(attribute)) else default


def _rows(table: Tag) -> list[list[Tag]]:
    order = {"thead": 0, "tfoot": 2}
    groups = sorted(table.find_all(recursive=False), key=lambda group: order.get(group.name, 1))
    rows = (row for group in groups for row in group.find_all("tr", recursive=False))
    return [list(row.find_all(["td", "th"], recursive=False)) for row in rows]


def _holds_data(table: Tag) -> bool:
    """Older pages are laid out with tables."""
    rows = _rows(table)
    if table.get("role") in ("presentation", "none") or len(rows) < 2 or max(map(len, rows)) < 2:
        return False
    has_header = any(cell.name == "th" for row in rows for cell in row)
    return has_header or not table.find(["table", "h1", "h2"])


def _table(table: Tag) -> str:
    def cell_of(element: Tag, rows_left: int) -> markup.Cell:
        text = re.sub(f"`*{_NEWLINE}`{{3,}}|`{{3,}}{_NEWLINE}", "`", _inside(element))
        return markup.Cell(
            re.sub(f"(?m)^#+ |[{_SPACE}{_NEWLINE}]", " ", text),
            span_of(element.get("rowspan")) or rows_left,
            span_of(element.get("colspan")),
            element.name == "th"
            or getattr(element.find_parent(["thead", "table"]), "name", "") == "thead",
        )

    rows = _rows(table)
    caption = "".join(map(_written, table.find_all("caption", recursive=False)))
    return (
        f"{caption}\n\n{markup.table([cell_of(one, len(rows)) for one in row] for row in rows)}\n\n"
    )
