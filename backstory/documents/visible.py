"""Takes out of Markdown what no viewer shows, and rewrites the HTML that a model would misread.

Code is left as it is. The work is linear in the text, since the memory service does it too.
"""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import PurePosixPath

from backstory.documents.markup import PAGE_MARK, Cell, lowered, raised, settled, table
from backstory.errors import InvalidArgument

_NEXT = re.compile(
    r"""^[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(?P<fence>`{3,}(?=[^`\n]*$)|~{3,})
    | (?P<note>^[ ]{0,3}\[[^][\n]*\]:[ \t]*(?:\#|<>)(?:[ \t]+["'(].*)?[ \t]*$\n?)
    | (?<=\n\n)(?P<indented>[ ]{4}|\t)
    | \\[\\<{`]
    | (?<!`)(?P<code>`{1,8}+)(?!`)
    | (?P<comment><!--|\{\s{0,20}/\*|\{%-?[ ]*comment[ ]*-?%\})
    | <(?P<tag>[a-z][\w.-]*+)(?P<attributes>(?:\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*+)?/?)>""",
    re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)
_COMMENT_ENDS = {"<!": r"--!?>", "{%": r"\{%-?[ ]*endcomment[ ]*-?%\}"}
_NEVER_SHOWN = ("script", "style", "template")
_EMPTY_TAGS = ("area", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr")
_ONLY_LAYOUT = ("b", "caption", "col", "colgroup", "em", "span", "strong", "tbody", "thead")
# The start of any of these ends an element whose end tag may be left out.
_ENDED_BY = {"td": "t[dhr]|/tr|/table", "th": "t[dhr]|/tr|/table", "tr": "tr|/table"}
_ENDED_BY |= {"li": "li|/[ou]l", "p": "p|h[1-6]"}
_END_TAG = re.compile(r"</([\w.-]++)\s*+>")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'|\{(?!false\})[^}]*\}""")
_HIDDEN = re.compile(r"\shidden(?![\w-]|\s*=\s*\{false\})", re.IGNORECASE)
_UNDISPLAYED = re.compile(
    r"""\sstyle\s*=.{0,500}?\b(?:display['"]?\s*:\s*['"]?none|visibility['"]?\s*:\s*['"]?hidden)""",
    re.IGNORECASE | re.DOTALL,
)
_SCRIPTS = re.compile(r"([^<\n]{0,200})</su[bp]>", re.IGNORECASE)
_BLANK_LINE = re.compile(r"\n[ \t]*\n|\n {0,3}(?:```|~~~|<|[-*+#] )")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w-]+:|#)(?:.*\n){1,100}?---[ \t]*\n")
_RST_COMMENT = re.compile(
    r"^([ ]*)\.\.(?:[ ]+(?![_\[|]|[\w:+.-]+[ ]?::(?:\s|$))\S.*|[ ]*(?=\n\1[ ]+\S))"
    r"(?:\n(?:[ ]*\n)*+\1[ ]+\S.*)*",
    re.MULTILINE,
)


def visible_text(name: str, content: str) -> str:
    """`name` tells plain text and reStructuredText from Markdown."""
    content = content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in (".txt", ".text"):
        return content
    if suffix == ".rst":
        return _RST_COMMENT.sub("", content)
    front = _FRONT_MATTER.match(content)
    if front and re.search(r"^[\w-]+:", front[0], re.MULTILINE) and "\n\n" not in front[0]:
        content = re.sub(r"(?m)^#.*\n|(?<=^---)[ \t]+$", "", front[0]) + content[front.end() :]
    return settled(
        "".join(_Scanner(content, suffix in (".md", ".markdown")).shown(with_tables=True))
    )


class _Scanner:
    def __init__(self, text: str, has_indented_code: bool = False) -> None:
        self._text = text
        self._has_indented_code = has_indented_code
        # The latest result of each search, so that no stretch is searched twice.
        self._found: dict[str, re.Match[str] | None] = {}
        self._last_ends = {end[1].lower(): end.start() for end in _END_TAG.finditer(text)}

    def shown(self, *, with_tables: bool) -> Iterator[str]:
        position = 0
        while found := _NEXT.search(self._text, position):
            yield self._text[position : found.start()]
            if found["tag"]:
                text, position = self._element(found, with_tables)
            elif found["comment"]:
                text, position = self._comment(found)
            elif found["note"]:
                text, position = "", found.end()
            else:
                position = self._end_of_code(found)
                text = self._text[found.start() : position]
            yield text
        yield self._text[position:]

    def _search(self, pattern: str, start: int) -> re.Match[str] | None:
        known = self._found.get(pattern)
        if pattern not in self._found or (known and known.start() < start):
            self._found[pattern] = re.compile(pattern, re.I | re.M).search(self._text, start)
        return self._found[pattern]

    def _opens_line(self, found: re.Match[str]) -> bool:
        before = self._text[max(found.start() - 40, 0) : found.start()]
        return not before.rpartition("\n")[2].strip()

    def _end_of_code(self, found: re.Match[str]) -> int:
        if fence := found["fence"]:
            end = self._search(rf"^[ \t>]*{fence}{fence[0]}*[ \t]*$", found.end())
            return end.end() if end else len(self._text)
        if found["indented"] and self._has_indented_code:
            # Below a list, a tag or an admonition, what is indented is their content.
            above = self._text[max(found.start() - 2000, 0) : found.start()]
            lines = above.rstrip().rpartition("\n\n")[2].split("\n")
            if all(re.match(r"[^\W\d]|#", line) for line in lines):
                end = self._search(r"^ {0,3}\S", found.end())
                return end.start() if end else len(self._text)
        if found["code"] and (end := self._search(f"(?<!`){found['code']}(?!`)", found.end())):
            blank = self._search(_BLANK_LINE.pattern, found.end())
            if not blank or blank.start() > end.start():
                return end.end()
        return found.end()

    def _comment(self, found: re.Match[str]) -> tuple[str, int]:
        if page := PAGE_MARK.match(self._text, found.start()):
            return page[0], page.end()
        is_html = found["comment"] == "<!--"
        pattern = _COMMENT_ENDS.get(found["comment"][:2], r"\*/\s*\}")
        if end := self._search(pattern, found.end() - 2 * is_html):
            return "", self._past(found, end.end())
        # One that begins a line and never ends hides the rest. Inside a line it is text.
        return (
            ("", len(self._text))
            if is_html and self._opens_line(found)
            else (found[0], found.end())
        )

    def _past(self, found: re.Match[str], end: int) -> int:
        """A line that was all hidden goes whole, so that the list or table around it holds."""
        is_line = (
            self._text[max(found.start() - 1, 0)] == "\n" and self._text[end : end + 1] == "\n"
        )
        return end + is_line

    def _element(self, found: re.Match[str], with_tables: bool) -> tuple[str, int]:
        tag, attributes = found["tag"].lower(), found["attributes"]
        is_hidden = _HIDDEN.search(_QUOTED.sub("", attributes)) or _UNDISPLAYED.search(attributes)
        if tag in ("sup", "sub") and not is_hidden:
            if inner := _SCRIPTS.match(self._text, found.end()):
                return (raised if tag == "sup" else lowered)(inner[1]), inner.end()
        elif is_hidden or tag in _NEVER_SHOWN:
            if tag in _EMPTY_TAGS or attributes.endswith("/"):
                return "", found.end()
            if end := self._end_of(tag, found.end()):
                return "", self._past(found, end)
            # Prose about a tag, such as "a <script> element", closes nothing.
            if is_hidden and self._opens_line(found):
                return "", len(self._text)
            if is_hidden and "=" in attributes:
                blank = self._search(r"\n[ \t]*\n", found.end())
                return "", blank.start() if blank else len(self._text)
        elif tag == "table" and with_tables and (end := self._end_of(tag, found.end())):
            inside = "".join(_Scanner(self._text[found.end() : end]).shown(with_tables=False))
            try:
                return f"\n\n{_Table().read(inside)}\n\n", end
            except InvalidArgument:  # it would be huge, so it stays HTML
                return found[0] + inside, end
        return found[0], found.end()

    def _end_of(self, tag: str, start: int) -> int | None:
        is_closed = self._last_ends.get(tag, -1) >= start
        closing = self._search(rf"</{re.escape(tag)}\s*>", start) if is_closed else None
        if tag in _ENDED_BY:
            follows = self._search(rf"<(?:{_ENDED_BY[tag]})\b", start)
            nested = self._search(r"<(?:table|[ou]l)\b", start)
            is_first = follows and all(
                not m or follows.start() < m.start() for m in (closing, nested)
            )
            if follows and is_first:
                return follows.start()
        if closing is None:
            return None
        depth = 1
        tags = re.compile(rf"<(/?){re.escape(tag)}(?![\w.-])[^<>]*(?<!/)>", re.IGNORECASE)
        for one in tags.finditer(self._text, start):
            depth += -1 if one[1] else tag not in ("script", "style")
            if not depth:
                return one.end()
        return len(self._text)


class _Table(HTMLParser):
    """The inside of a table. One that is nested in it is the text of its cell."""

    def read(self, inside: str) -> str:
        self._rows: list[list[tuple[Cell, list[str]]]] = [[]]
        self._depth = 0
        self._words = caption = list[str]()
        self.feed(inside.replace("<![", "&lt;!["))
        self.close()
        rows = [[cell._replace(text="".join(words)) for cell, words in row] for row in self._rows]
        return "\n\n".join(filter(None, ["".join(caption).strip(), table(rows)]))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._depth += tag == "table"
        if tag == "tr" and not self._depth:
            self._rows.append([])
        elif tag in ("td", "th") and not self._depth:
            self._words = []
            spans = (span_of(dict(attrs).get(name)) for name in ("rowspan", "colspan"))
            self._rows[-1].append((Cell("", next(spans), next(spans), tag == "th"), self._words))
        elif tag in ("br", "div", "li", "p", "td", "th"):
            self._words.append(" ")
        elif tag not in _ONLY_LAYOUT:
            self._words.append(self.get_starttag_text() or "")

    def handle_endtag(self, tag: str) -> None:
        self._depth -= tag == "table"
        if tag in ("a", "code", "del", "i", "s", "sub", "sup"):
            self._words.append(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        self._words.append(data)


def span_of(attribute: object) -> int:
    """Of `rowspan` or `colspan`, in HTML or JSX."""
    digits = re.search(r"[0-9]{1,5}", str(attribute))
    return int(digits[0]) if digits else 1
