"""Card numbers, US social security numbers and phone numbers."""

import re
from collections.abc import Iterator
from contextlib import suppress

import phonenumbers
from phonenumbers import PhoneNumberFormat

from backstory_memory.text.sensitive.searching import Span, follows, matches, pattern

# Not in the middle of a word, a version or a UUID.
_START = r"(?<!\w)(?<!\d\.)(?<!\w-)"
_END = r"(?!\w|-\w|[.:]\d)"
_LINKING_WORDS = r"""(?:[\s:=\#_.*`"'|>(-]|number|nummer|num|no|nr|is|ist|at|on|to|lautet|unter
    |es|est|号码|番号|번호|[是为号はは는]){0,10}\Z"""
_SEVEN_DIGITS = pattern(r"\d(?:[^\da-z]{0,2}\d){6}")
_NAMES_AN_ID = pattern(r"(?:(?i:(?<![a-z])(?:id|order|seed|serial|sku))|Id)" + _LINKING_WORDS)


def has_long_number(text: str) -> bool:
    return any(matches(_SEVEN_DIGITS, text))


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


_CARD = pattern(
    rf"""(?=[2-6]){_START}(?=(
        \d{{4}}(?:[ -]\d{{4}}){{3}} | \d{{4}}[ -]\d{{6}}[ -]\d{{4,5}} | (?<![/.+-])\d{{14,19}}
    ){_END}|(\d{{4}}(?:-\d{{4}}){{3}}-\d{{3}}){_END})\d"""
)
_THREE_MORE = pattern(rf"\ \d{{3}}{_END}(?!\ \d)")
_CARD_NETWORKS = pattern(
    r"4\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12}|6\d{15,18}"
)
_CARD_WORDS = pattern(r"(?i:card|visa|amex|pay|karte|carte|tarjeta|\bcc|\bpan\b|卡|カード|카드)")
# A year or an expiry date may stand beside a card's number.
_GROUP_BEFORE = pattern(r"\b(?!20\d\d)[\dA-F]{4,5}\ \Z")
_GROUP_AFTER = pattern(r"\ (?!20\d\d|[01]\d[23]\d)[\dA-F]{4,5}\b")
_ARITHMETIC = pattern(r"(?:[(\[*/%^<>+-]|==|\d,|\b[A-Za-z_]\w*\ =)\ ?['\"]?\Z")


def find_cards(text: str) -> Iterator[Span]:
    for match in matches(_CARD, text):
        start, end = match.span(match.lastindex or 0)
        if not (_stands_alone(text, start, end) or follows(_CARD_WORDS, text, start)):
            continue
        if (more := _THREE_MORE.match(text, end)) and _is_card(text[start : more.end()]):
            yield start, more.end()
        elif _is_card(text[start:end]):
            yield start, end


def _stands_alone(text: str, start: int, end: int) -> bool:
    """One long number in ten passes the check digit: an id, a constant, a stretch of a table."""
    if not text[start:end].isdigit():
        return " " not in text[start:end] or not (
            follows(_GROUP_BEFORE, text, start, 8) or _GROUP_AFTER.match(text, end)
        )
    is_something_else = follows(_NAMES_AN_ID, text, start) or follows(_ARITHMETIC, text, start)
    return end - start in (15, 16) and not is_something_else


def _is_card(text: str) -> bool:
    digits = _digits(text)
    doubled = [sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2]]
    passes_luhn = (sum(doubled) + sum(map(int, digits[::-2]))) % 10 == 0
    return passes_luhn and _CARD_NETWORKS.fullmatch(digits) is not None


_SSN = pattern(rf"(?=\d){_START}(?!000)\d{{3}}([ .-]?)(?!00)\d\d\1(?!0000)\d{{4}}{_END}")
_NAMES_AN_SSN = pattern(rf"(?i:(?:ssn|social[ _-]?security){_LINKING_WORDS})")


def find_ssns(text: str) -> Iterator[Span]:
    for match in matches(_SSN, text):
        if match[1] == "-" or follows(_NAMES_AN_SSN, text, match.start()):
            yield match.span()


# A whole row of numbers, of which a phone number may be the start or the end.
_ROW = pattern(rf"(?=[\d(+]){_START}\+?\(?\+?\d(?:(?:[ ./-]|\ ?\(|\)[ .-]?)?\d){{6,40}}{_END}")
_NORTH_AMERICAN = pattern(
    rf"""(?=[\d(+]){_START}(?:\+?1[ .-]?)?
    (?: \(\d{{3}}\)[ -]?\d{{3}}[ .-]? | \d{{3}}[ -]\d{{3}}- | [2-9]\d\d\.\d{{3}}\. )\d{{4}}{_END}"""
)
_OTHER_NUMBERS = pattern(
    r"""\+?(?: \d+\.\d+(?:\ .*)? | \d{1,3}(?:\.\d{1,3}){3} | (?:19|20)\d\d[/-]\d\d[/-]\d\d(?:\ .*)?
    | (?:0\d\ ){4}0\d | 1\d{11,} | \d\d?[./-]\d\d?[./-]\d{4}(?:\ .*)? | \d{1,3}(?:\ 000)+ )"""
)
_PHONE_WORDS = r"""(?<![a-z])(?:(?:tele|cell)?phone|tel[eé]fono?|téléphone|tel|mobile|fax|handy
    |whatsapp|dial|(?:call|text|reach|ring|contact)\ (?:me|us|him|her|them)|rufnummer
    |(?:my|his|her|their|our|new|cell)\ number|my\ cell|[Тт]елефон|电话|電話|手机|手機|携帯|전화)
    (?![a-z]{2,}(?<!number)(?<!nummer)\b|l)"""
_NAMES_A_PHONE = pattern(rf"(?i:{_PHONE_WORDS}{_LINKING_WORDS})")
_SPEAKS_OF_PHONES = pattern(
    rf"""(?i:{_PHONE_WORDS}|\b(?:call|text|reach|ring)\ [a-z ]{{0,24}}(?:at|on)\ \Z
    |\b(?:call|text|ring|cell):?\ \Z|'s\ number|[打拨联聯])"""
)
# A number without a country code is tried in the plans of these countries.
_REGIONS = ("US", "GB", "DE", "FR", "ES", "IT", "NL", "AU", "IN", "CN", "JP", "KR", "BR")
_CHINESE_MOBILE = pattern(r"(?<=[\u4e00-\u9fff])(?<![单單码碼编編])(?<![单單编編]号)1[3-9]\d{9}")


def find_phones(text: str) -> Iterator[Span]:
    for match in matches(_NORTH_AMERICAN, text):
        if not follows(_NAMES_AN_ID, text, match.start()):
            yield match.span()
    for match in matches(_ROW, text):
        start, row = match.start(), match[0]
        if row[0] == "(" and ")" not in row:
            start, row = start + 1, row[1:]
        if not _OTHER_NUMBERS.fullmatch(row) and (number := _phone_in(row, text, start)):
            yield start, start + len(number)


def _phone_in(row: str, text: str, start: int) -> str | None:
    """The row, or all but its last number ("... 0958 3 times"), if that is a phone number."""
    is_named = follows(_NAMES_A_PHONE, text, start)
    is_hinted = is_named or follows(_SPEAKS_OF_PHONES, text, start)
    is_hinted = is_hinted or _CHINESE_MOBILE.match(text, start) is not None
    shorter = row.rpartition(" ")[0]
    for number in (row, shorter):
        if not 9 <= len(_digits(number)) <= 15:
            continue
        if "+" in number[:2]:
            if _is_international(number, is_hinted):
                return number
        elif is_hinted or (number == row and _is_grouped(number)):
            plans = filter(None, (_valid(number, region) for region in _REGIONS))
            if any(is_hinted or _is_written_as(number, plan) for plan in plans):
                return number
    return row if is_named and len(_digits(row)) <= 15 else None


def _valid(number: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    with suppress(phonenumbers.NumberParseException):
        parsed = phonenumbers.parse(number, region)
        return parsed if phonenumbers.is_valid_number(parsed) else None
    return None


def _is_international(number: str, is_hinted: bool) -> bool:
    """An unbroken one may be a signed integer, so it must be in use, and not just possible."""
    if not is_hinted and number[1:].isdigit():
        return len(number) > 11 and _valid(number, None) is not None
    return phonenumbers.is_possible_number_string(number, "ZZ")


def _is_grouped(number: str) -> bool:
    """Unlike a list such as `256 512 1024`: it has a leading zero, a bracket or hyphens."""
    groups = re.findall(r"\d+", number)
    if not 2 <= len(groups) <= 5 or "." in number or number.startswith("00"):
        return False
    if len(groups) == 2 and not number.startswith(("0", "(")):
        return False
    return "(" in number or "-" in number or any(len(g) > 1 and g[0] == "0" for g in groups)


def _is_written_as(number: str, parsed: phonenumbers.PhoneNumber) -> bool:
    usual = phonenumbers.format_number(parsed, PhoneNumberFormat.NATIONAL)
    return re.findall(r"\d+", usual) == re.findall(r"\d+", number)
