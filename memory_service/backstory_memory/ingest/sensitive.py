"""Finds phone numbers, SSNs, card numbers and secrets in text.

Redaction can't be undone, so a number is taken only when its shape, its check digit or the words
before it say what it is. Each repetition is bounded, or can start only once in a run of its
characters, so the time is linear. No group is possessive: before 3.11.5, Python mismatches those.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

# Not in the middle of a word, a version or a UUID. A written-out `\n` is no part of a word.
_START = r"(?:(?<![\w\]])(?<!\d\.)(?<![\w\]]-)|(?<=\\[nrt]))"
_END = r"(?![\w\[]|-[\w\[]|[.:]\d)"
_NOT_IN_A_ROW = r"(?<![\d\]] )"
_NOT_A_PLACEHOLDER = r"(?<!REDACTED_)"
_LINKING_WORDS = r"(?:[\s:=#_.\"'\\-]|number|nummer|no|nr|is|ist|at|on|to|lautet|unter){0,10}"
# Stretches overlap by half, which is several times the length of the longest private key.
_STRETCH = 128_000


@dataclass(frozen=True, slots=True)
class Detector:
    """Redacts what `pattern` matches, or only its last group if it has any."""

    pattern: re.Pattern[str]
    confirm: Callable[[str], object] = bool

    def redact(self, text: str, placeholder: str) -> tuple[str, int]:
        pieces, copied, position = [], 0, 0
        while match := self._search(text, position):
            start, end = match.span(match.lastindex or 0)
            if self.confirm(text[start:end]):
                pieces += [text[copied:start], placeholder]
                copied = position = end
            else:
                position = start + 1
        return "".join([*pieces, text[copied:]]), len(pieces) // 2

    def _search(self, text: str, position: int) -> re.Match[str] | None:
        """A stretch at a time, since a search holds the GIL, and so every other request."""
        while len(text) - position > _STRETCH:
            if self.pattern.search(text, position, position + _STRETCH):
                break
            position += _STRETCH // 2
        return self.pattern.search(text, position)


def _detector(pattern: str, confirm: Callable[[str], object] = bool) -> Detector:
    return Detector(re.compile(pattern, re.ASCII | re.VERBOSE), confirm)


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


_CARD_NETWORKS = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12}|6\d{15,18}"
)


def _is_card(text: str) -> bool:
    digits = _digits(text)
    doubled = [sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2]]
    passes_luhn = (sum(doubled) + sum(map(int, digits[::-2]))) % 10 == 0
    return passes_luhn and _CARD_NETWORKS.fullmatch(digits) is not None


CARD_NUMBERS = (
    _detector(rf"(?=\d){_START}\d{{4}}(?:[ -]\d{{4}}){{3}}[ -]\d{{3}}{_END}(?!\ \d)", _is_card),
    _detector(
        rf"""(?=\d){_START}(?:
            \d{{4}}(?:[\ \u00a0-]\d{{4}}){{3}} | \d{{4}}[ -]\d{{6}}[ -]\d{{4,5}} | (?<!/)\d{{14,19}}
        ){_END}""",
        _is_card,
    ),
)

SSNS = (
    _detector(rf"(?=\d){_START}(?!000)\d{{3}}-(?!00)\d\d-(?!0000)\d{{4}}{_END}"),
    _detector(
        rf"""(?i:(?=s){_NOT_A_PLACEHOLDER}(?:ssn|social[ _-]?security){_LINKING_WORDS})
        (\d{{3}}[ .]?\d\d[ .]?\d{{4}}){_END}"""
    ),
)

_OTHER_NUMBERS = re.compile(
    r"\+?(?:\d+\.\d+(?: .*)?|\d{1,3}(?:\.\d{1,3}){3}|(?:19|20)\d\d-\d\d-\d\d(?: .*)?|1\d{11,}"
    r"|\d\d?[./-]\d\d?[./-]\d{4}(?: .*)?|\d{1,3}(?: 000)+)"
)


def _is_phone(text: str) -> bool:
    """Not a decimal, an address, a date, a timestamp or a round amount."""
    return _OTHER_NUMBERS.fullmatch(text) is None


PHONE_NUMBERS = (
    _detector(
        rf"""(?=[\d(+]){_START}(?:
            (?:\+?1[ .-]?)? (?: \(\d{{3}}\)[ -]?\d{{3}}[ .-]? | \d{{3}}[ .-]\d{{3}}[.-] ) \d{{4}}
            | {_NOT_IN_A_ROW} [2-9]\d\d\ [2-9]\d\d\ \d{{4}} (?!\ [\d\[])
            | {_NOT_IN_A_ROW} 0[1-9]\d{{1,3}} (?: \ \d{{3,4}}\ \d{{4}} | [ /]\d{{6,8}} )
                (?!\ [\d\[])
            | \+1(?:[ .-]?\d){{10}}
            | \+[2-9](?:[ .()-]{{0,2}}\d){{8}} (?:\d|[ .-]\d(?=\d)){{0,6}}
        ){_END}""",
        _is_phone,
    ),
    _detector(
        rf"""(?i:(?=[cdfhmprtw]){_NOT_A_PLACEHOLDER}(?<![a-z])(?:
            (?:tele|cell)?phone | telefon | tel | mobile | cell | fax | handy | whatsapp | dial
            | (?:call|text|reach|ring|contact)\ (?:me|us|him|her|them) | my\ number | rufnummer
        ){_LINKING_WORDS})
        ( [+(]?\d(?:[ ./()-]{{0,2}}\d){{6}} (?:\d|[ .-]\d(?=\d)){{0,8}} ){_END}""",
        _is_phone,
    ),
)


def _looks_random(value: str) -> bool:
    """Unlike the name of a variable, or a stand-in such as `your-api-key-here`."""
    digits = len(_digits(value))
    has_both_cases = value not in (value.lower(), value.upper())
    return digits < len(value) and digits >= (1 if has_both_cases else 3)


_KEY_START = r"(?:(?<![\w\]-])|(?<=\\[nrt]))"
_ASSIGNED = r"""\\?["']?\ {0,3}(?:[:=]|=>|\ is\ )\ {0,3}\\?["']?"""

SECRETS = (
    _detector(
        r"""-----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY[A-Z ]{0,8}-----(?:
            (?>(?:[^-]++|-(?!----))*) -----END\ [A-Z ]{1,40}-----
            | (?:(?:\s|\\n){1,20}[A-Za-z0-9+/=]{20,})+
        )"""
    ),
    _detector(
        rf"""(?=[AGSeghnprswxy]){_KEY_START}(?:
            sk-(?:proj|ant|or|svcacct|admin)-[\w-]{{16,}}
            | sk-(?:[a-z]{{2,8}}-)?[A-Za-z0-9]{{20}}[\w-]*
            | (?:[sr]k_live|[sr]k_test|whsec|gh[pousr]|gsk)_[A-Za-z0-9]{{16,}}
            | (?:hf|npm)_[A-Za-z0-9]{{30,}} | github_pat_\w{{20,}}
            | (?:glpat-|xox[abeprs]-|xapp-|pypi-Ag|GOCSPX-|ya29\.)[\w-]{{16,}}
            | A[KS]IA[A-Z0-9]{{16}}\b | AIza[\w-]{{30,}} | SG\.[\w-]{{16,64}}\.[\w-]{{16,}}
            | eyJ[\w-]{{8,512}}\.eyJ[\w-]{{4,8192}}+\.[\w-]*
        )"""
    ),
    _detector(r"://[\w.%+-]{0,64}:(?![$<{\[*])([^\s/@\"']{1,128})@(?=[\w\[])"),
    _detector(r"(?:Bearer|bearer|Basic)\ ([\w.~+/-]{19,2048}[\w~+/-]=*)(?![\w\[])", _looks_random),
    _detector(
        rf"""(?i:(?=[akpst]){_NOT_A_PLACEHOLDER}
            (?:(?:api|access|secret|private)[ _-]?key|secret|token){_ASSIGNED}
        ) ([\w+/-]{{16,512}}+={{0,2}})(?![\w(\[]|\.\w)""",
        _looks_random,
    ),
    _detector(
        r"""(?i:passw(?:or)?d)\\?["']?(?:=|\ ?[:=]\ ?(?=\\?["'])|:\ )\\?["']?
        (?![$<{*])([^\s"'\\,;&()\[\]]{8,128}+)(?![(\[])""",
        lambda value: _looks_random(value) and "." not in value.rstrip("."),
    ),
)
