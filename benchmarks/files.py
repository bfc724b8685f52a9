"""Compares what is stored of each file in a folder with what another program shows of it.

    python -m benchmarks.files FOLDER [--misses]

The other programs are Poppler's `pdftotext`, LibreOffice and Chromium, which must be on the PATH.
They make mistakes too, so read the misses before blaming either side.
"""

import argparse
import re
import shutil
import subprocess
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from backstory.documents.files import read_file
from backstory.documents.markup import PAGE_MARK
from backstory.documents.visible import visible_text
from backstory.errors import InvalidArgument

_SENTENCE_BREAK = re.compile(r"(?<=[.?!])\s+(?=[A-Z“\"(])|\n\s*\n|\f")
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")
_ADDRESS = re.compile(r"\]\((?:https?|mailto):\S*\)")
_SHORTEST_SENTENCE = 6


def shown_texts(path: Path) -> list[str]:
    """A PDF is read twice: in the order of its layout, and in that in which it is drawn."""
    if path.suffix != ".pdf":
        return [shown_text(path)]
    commands = (["pdftotext", "-q", *flags, path, "-"] for flags in ([], ["-raw"]))
    return [subprocess.check_output(command, text=True) for command in commands]


def shown_text(path: Path) -> str:
    """A blank line ends each paragraph."""
    if path.suffix == ".docx":
        with TemporaryDirectory() as folder:
            convert = ["--headless", "--convert-to", "txt:Text (encoded):UTF8", "--outdir", folder]
            subprocess.check_output(["soffice", *convert, path], stderr=subprocess.DEVNULL)
            return Path(folder, f"{path.stem}.txt").read_text().replace("\n", "\n\n")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(java_script_enabled=False, offline=True)
        page.route(re.compile("^(?!file:///)"), lambda route: route.abort())
        page.goto(path.resolve().as_uri())
        content = page.locator("main, [role=main]")
        text = (content if content.count() else page.locator("body")).first.inner_text()
    return re.sub(r"[\n\t]", "\n\n", text)


def words_of(text: str) -> str:
    """Programs differ on hyphens and on marks for raised text, so those don't count."""
    text = re.sub(r"[-‐‑\xad]\s*|[_^]", "", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(["", *re.findall(r"[a-z0-9]+", text), ""])


def sentences_of(text: str) -> list[str]:
    """Those that occur once, since only they have a place in the order."""
    pieces = (piece.strip() for piece in _SENTENCE_BREAK.split(text))
    found = [words_of(one) for one in pieces if re.fullmatch(r"(?s)[A-Z“\"(].*[.?!]", one)]
    whole = words_of(text)
    return [
        one for one in found if len(one.split()) >= _SHORTEST_SENTENCE and whole.count(one) == 1
    ]


def compare(path: Path, *, with_misses: bool) -> Counter[str]:
    shown, *others = shown_texts(path)
    second = words_of(others[0] if others else shown)
    try:
        stored = visible_text(path.name, read_file(path).text)
    except InvalidArgument as refusal:
        print(f"{path.name} was refused: {refusal}")
        stored = ""
    stored = _ADDRESS.sub("", PAGE_MARK.sub("", stored))
    words = words_of(stored)
    sentences = sentences_of(shown)
    # Where the two readings differ, one of them is wrong, and nothing is known.
    places = {one: words.find(one) for one in sentences if one in second}
    missed = [one for one, place in places.items() if place < 0]
    moved = [
        one
        for last, one in pairwise(places)
        if 0 <= places[one] < places[last] and second.find(last) < second.find(one)
    ]
    numbers, known = set(_NUMBER.findall(stored)), set(_NUMBER.findall(shown))
    # The other programs join a raised digit to the number before it.
    unknown = {number for number in numbers - known if number not in shown}
    if with_misses:
        print(
            *(f"  missed:{one}" for one in missed), *(f"  moved:{one}" for one in moved), sep="\n"
        )
        print("  numbers not shown:", *sorted(unknown))
        print("  numbers not stored:", *sorted(known - numbers))
    return Counter(
        sentences=len(places),
        whole=len(places) - len(missed),
        in_order=len(places) - len(missed) - len(moved),
        disputed=len(sentences) - len(places),
        numbers=len(numbers),
        not_shown=len(unknown),
        not_stored=len(known - numbers),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--misses", action="store_true", help="list what differs")
    arguments = parser.parse_args()
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path in sorted(arguments.folder.iterdir()):
        if path.suffix in (".pdf", ".docx", ".html"):
            counts = compare(path, with_misses=arguments.misses)
            print(path.name, dict(counts), flush=True)
            for group in (path.suffix, "all"):
                totals[group].update(counts, files=1)
    for group, counts in sorted(totals.items()):
        print(group, dict(counts), f"{counts['in_order'] / max(counts['sentences'], 1):.1%}")


if __name__ == "__main__":
    main()
