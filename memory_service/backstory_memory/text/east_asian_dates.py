"""Rewrites the dates of Chinese, Japanese and Korean in English, for the one grammar of dates."""

import re

from backstory_memory.text.folding import unaccent

_HAS_SCRIPT = re.compile(r"[\u4e00-\u9fff\uac00-\ud7a3]")
_NUMERALS = "一二三四五六七八九"
_NUMBER = rf"(?:[0-9]{{1,2}}|[二三]?十[{_NUMERALS}]?|[{_NUMERALS}])"
_DAY = "[日号號일]"
_MONTHS = ("Jan", "Feb", "March", "April", "May", "June", "July", "Aug", "Sep", "Oct", "Nov", "Dec")
_YEARS = {
    "last year": "去年 昨年 작년",
    "this year": "今年 올해",
    "next year": "明年 来年 내년",
}
_PHRASES = {
    "today": "今天 今日 今晚 今早 今朝 오늘",
    "yesterday": "昨天 昨日 昨晚 昨夜 어제",
    "2 days ago": "前天 一昨日 그저께",
    "tomorrow": "明天 明日 明晚 내일",
    "in 2 days": "后天 後天 明後日 모레",
    "last week": "上周 上週 上星期 上个星期 上個星期 先週 지난주",
    "this week": "本周 这周 本週 這週 今週 이번주",
    "next week": "下周 下週 下星期 下个星期 下個星期 来週 다음주",
    "last month": "上个月 上個月 先月 지난달",
    "this month": "这个月 這個月 本月 今月 이번달",
    "next month": "下个月 下個月 来月 다음달",
    **_YEARS,
}
_PARTS = {"early": "上旬 初 초", "mid": "中旬 중순", "late": "下旬 底 末 말"}
_ENGLISH = {
    word: english for english, words in (_PHRASES | _PARTS).items() for word in words.split()
}


def _any_of(table: dict[str, str]) -> str:
    return "|".join(sorted(" ".join(table.values()).split(), key=len, reverse=True))


_DATE = re.compile(
    rf"(?<![0-9.])(?:(?:(?P<year>[0-9]{{4}}) ?[年년]|(?P<some_year>{_any_of(_YEARS)}))[的の ]?)?"
    rf"(?P<month>{_NUMBER}) ?[月월]份? ?"
    rf"(?:(?P<day>{_NUMBER}) ?{_DAY}|(?P<part>{_any_of(_PARTS)}))?"
    rf"(?: ?[至到~〜-] ?(?P<last_day>{_NUMBER}) ?{_DAY})?"
    r"|(?<![0-9.])(?P<whole_year>[0-9]{4}) ?[年년]"
    rf"|(?P<phrase>{_any_of(_PHRASES)})"
    # Without spaces around it, the reader of words would take it for part of one.
    r"|(?<![0-9A-Za-z./-])(?P<numeric>[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2})(?![0-9A-Za-z/-])"
)
_UNTIL = re.compile(" ?(?:[至到~〜-]|から|부터) ?")


def dates_in_english(text: str) -> str:
    """The text's dates and nothing else, each as a sentence. Empty for other scripts."""
    if text.isascii() or not _HAS_SCRIPT.search(text := unaccent(text)):
        return ""
    written, end = "", 0
    for match in _DATE.finditer(text):
        # A month or a year is a date only after a preposition.
        link = ";" if match["phrase"] else "; on" if match["day"] else "; in"
        if written and _UNTIL.fullmatch(text, end, match.start()):
            link = " to"
        if english := _in_english(match):
            written += f"{link} {english}"
            end = match.end()
    return written


def _in_english(match: re.Match[str]) -> str:
    if not match["month"]:
        return match["whole_year"] or match["numeric"] or _ENGLISH[match["phrase"]]
    if not 1 <= (number := _value(match["month"])) <= 12:
        return ""
    month = f"{_MONTHS[number - 1]} {match['year'] or _ENGLISH.get(match['some_year'], '')}".strip()
    if not match["day"]:
        return f"{_ENGLISH.get(match['part'], '')} {month}"
    days = [str(_value(day)) for day in (match["day"], match["last_day"]) if day]
    return f"{'-'.join(days)} {month}"


def _value(number: str) -> int:
    if number.isascii():
        return int(number)
    tens, ten, ones = number.rpartition("十")
    return 10 * (_NUMERALS.index(tens) + 1) * len(ten) + (_NUMERALS.index(ones) + 1 if ones else 0)
