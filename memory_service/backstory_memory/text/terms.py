"""Turns text into the terms of keyword search."""

import re
import threading
import zlib
from collections.abc import Iterator

import Stemmer

from backstory_memory.text.folding import unaccent
from backstory_memory.text.lexicon import Lexicon

MAX_TERM_BYTES = 64

# Han and Hangul, where one character can be a word. Korean has spaces, but glues its particles on.
_SYLLABIC = r"\u3005\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003134f"
# Thai, Lao, Tibetan, Burmese, Khmer and kana.
_UNSPACED = rf"{_SYLLABIC}\u0e00-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_SYLLABLE = re.compile(f"[{_SYLLABIC}]")

# `\w` leaves out the vowel signs of the Indic scripts.
_LETTER = r"[\w\u0900-\u0963\u0966-\u0dff]"
TOKEN = re.compile(rf"{_LETTER}+(?:(?:[-./\\:@']|::){_LETTER}+)*(?:\+\+|#(?!\w))?")
_SEPARATOR = re.compile(r"[-./\\:@'_+#]+")
_CONTRACTION = re.compile(r"'(?:s|d|m|ll|re|ve)$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_HAS_CAMEL_HUMP = re.compile(r"[A-Z](?<=[a-z]{2}.)[a-z]")


class TermSplitter:
    def __init__(self, algorithm: str, lexicon: Lexicon) -> None:
        self._algorithm = algorithm
        self._stop_words = lexicon.stop_words
        self._irregular = lexicon.irregular
        self._local = threading.local()

    def split(self, text: str) -> list[str]:
        text = unaccent(text)
        verbatim: list[str] = []
        if not text.isascii():
            for run in _UNSPACED_RUN.findall(text):
                verbatim += _grams(run)
            text = _UNSPACED_RUN.sub(" ", text)

        words: list[str] = []
        for token in TOKEN.findall(text.casefold()):
            if token.isalnum():
                words.append(token)
            elif not token.endswith("n't"):
                token = _CONTRACTION.sub("", token).strip("_")
                words += filter(None, _SEPARATOR.split(token))
                verbatim += _identifiers(token)
        if _HAS_CAMEL_HUMP.search(text):
            words += _camel_case_parts(text)

        stop_words, irregular = self._stop_words, self._irregular
        kept = [irregular.get(word, word) for word in words if word not in stop_words]
        stems = self._stemmer().stemWords(_each_bounded(kept))
        return _each_bounded([*filter(None, stems), *filter(None, verbatim)])

    def _stemmer(self) -> Stemmer.Stemmer:
        # A stemmer has state, so each thread gets its own. Its cache costs more than it saves.
        try:
            return self._local.stemmer
        except AttributeError:
            self._local.stemmer = Stemmer.Stemmer(self._algorithm, 0)
            return self._local.stemmer


def has_unspaced_script(text: str) -> bool:
    return not text.isascii() and _UNSPACED_RUN.search(text) is not None


def bounded(term: str) -> str:
    """Shortens a term that is too long for an index, and keeps it distinct."""
    if len(term) <= MAX_TERM_BYTES // 4 or len(encoded := term.encode()) <= MAX_TERM_BYTES:
        return term
    return f"{encoded[: MAX_TERM_BYTES - 8].decode(errors='ignore')}{zlib.crc32(encoded):08x}"


def _each_bounded(terms: list[str]) -> list[str]:
    return [term if len(term) <= MAX_TERM_BYTES // 4 else bounded(term) for term in terms]


def _grams(run: str) -> list[str]:
    """Overlapping pairs find a word without a dictionary of where words end."""
    if len(run) == 1:
        return [run]
    return [run[at : at + 2] for at in range(len(run) - 1)] + _SYLLABLE.findall(run)


def _identifiers(token: str) -> Iterator[str]:
    if "'" in token or not _SEPARATOR.search(token):
        return
    yield token
    # `pool.py` should find `src/db/pool.py`.
    file_name = token.replace("\\", "/").rpartition("/")[2]
    if file_name != token and "." in file_name:
        yield file_name


def _camel_case_parts(text: str) -> Iterator[str]:
    for word in re.findall(r"[A-Za-z]+", text):
        if len(parts := _CAMEL_HUMP.split(word)) > 1:
            yield from map(str.lower, parts)
