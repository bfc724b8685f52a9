from datetime import date

import pytest

from backstory_memory.text import Language

TODAY = date(2025, 10, 15)


@pytest.mark.parametrize("language", ["english", "german"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("在2024年3月5日，我见了谁？", ["2024-03-05 2024-03-05"]),
        ("９月２号晚上", ["2025-09-02 2025-09-02"]),
        ("十二月二十一日", ["2024-12-21 2024-12-21"]),
        ("去年5月份", ["2024-05-01 2024-05-31"]),
        ("1月中旬", ["2025-01-11 2025-01-21"]),
        ("3月5日至8日", ["2025-03-05 2025-03-08"]),
        ("从3月5日到4月2日", ["2025-03-05 2025-04-02"]),
        ("昨天和上个月", ["2025-10-14 2025-10-14", "2025-09-01 2025-09-30"]),
        ("我在2025-04-19去了哪里", ["2025-04-19 2025-04-19"]),
        ("2023年的旅行", ["2023-01-01 2023-12-31"]),
        ("先週どこに行きましたか", ["2025-10-06 2025-10-12"]),
        ("一昨日の夕食", ["2025-10-13 2025-10-13"]),
        ("2024년 7월 3일에 뭐 했지?", ["2024-07-03 2024-07-03"]),
        ("我学了3个月，花了13月薪", []),
        ("2月31日", []),
        ("版本v2025-04-19a的月亮", []),
    ],
)
def test_a_question_names_its_periods(language, text, expected):
    periods = Language(language).occasion(text, TODAY).periods
    assert [f"{first} {last}" for first, last in periods] == expected


def test_a_message_speaks_of_a_day_counted_from_its_own():
    assert Language("english").periods("明天去看牙医", TODAY) == [(date(2025, 10, 16),) * 2]
