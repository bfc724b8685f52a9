"""One user who writes in many languages, with the default settings."""

import uuid

import pytest

from tests.memory.person import Person, said

# In each language: what is asked for, the question, an unrelated question, and other turns.
LANGUAGES = {
    "chinese": (
        "我在成都教数学。",
        "我在哪里教书？",
        "火星距离太阳多远？",
        "今天的天气真不错。|我妹妹喜欢吃火锅。|周末我想去爬山。|这部电影太长了。|我的猫又生病了。",
    ),
    "japanese": (
        "私は京都で数学を教えています。",
        "私はどこで教えていますか？",
        "火星の直径を知りたい",
        "今日は天気がいいですね。|妹は寿司が好きです。|週末は山に登りたい。|猫がまた病気になりました。",
    ),
    "korean": (
        "저는 부산에서 수학을 가르칩니다.",
        "제가 어디에서 가르치나요?",
        "화성의 지름은 얼마?",
        "오늘 날씨가 정말 좋네요.|여동생은 김치를 좋아해요.|고양이가 또 아파요.",
    ),
    "thai": (
        "ฉันสอนคณิตศาสตร์ที่เชียงใหม่",
        "ฉันสอนที่ไหน",
        "ดาวพุธโคจรเร็วเพียงใด",
        "วันนี้อากาศดีมาก|น้องสาวชอบกินส้มตำ|ฉันอยากไปปีนเขา|แมวของฉันป่วยอีกแล้ว",
    ),
    "arabic": (
        "أنا أدرّس الرياضيات في القاهرة.",
        "أين أدرس؟",
        "كم يبعد المريخ عن الشمس؟",
        "الطقس جميل اليوم.|أختي تحب الكشري.|أريد تسلق الجبل في العطلة.|قطتي مريضة مرة أخرى.",
    ),
    "russian": (
        "Я преподаю математику в Казани.",
        "Где я преподаю?",
        "Какой диаметр у Марса?",
        "Сегодня тепло.|Сестра любит пельмени.|Я хочу пойти в горы.|Кошка опять заболела.",
    ),
    "spanish": (
        "Doy clases de matemáticas en Sevilla.",
        "¿En qué ciudad doy clases?",
        "¿Cuál es el diámetro del planeta Marte?",
        "Hoy hace muy buen tiempo.|A mi hermana le encanta la paella.|Quiero ir a la montaña en "
        "verano.|Mi gata está enferma otra vez.",
    ),
    "english": (
        "I teach maths in Leeds.",
        "Which city do I work in as a tutor?",
        "How far is Mars from the sun?",
        "The weather is lovely.|My sister loves curry.|I want to go hiking.|The cat is ill again.",
    ),
}


@pytest.fixture(scope="module")
def polyglot(memory):
    person = Person(memory, uuid.uuid4().hex)
    for language, (answer, _, _, others) in LANGUAGES.items():
        turns = others.split("|")
        person.append(*map(said, [*turns[:2], answer, *turns[2:]]), thread_id=language)
    person.warm()
    return person


@pytest.mark.parametrize("index_cache", [True, False])
@pytest.mark.parametrize("language", LANGUAGES)
def test_each_turn_is_found_in_its_own_language(polyglot, language, index_cache):
    answer, question, _, _ = LANGUAGES[language]
    retrieval = {"index_cache": index_cache}
    reply = polyglot.call("Search", query=question, explain=True, retrieval=retrieval)
    assert reply["hits"][0]["text"] == answer and not reply["degraded"]
    assert ("meaning" in reply["hits"][0]["score_terms"]) == (language == "english")


@pytest.mark.parametrize("language", LANGUAGES)
def test_sharing_a_language_is_no_match(polyglot, language):
    _, question, unrelated, _ = LANGUAGES[language]
    best = [max((h["score"] for h in polyglot.hits(q)), default=0) for q in (question, unrelated)]
    assert best[1] < min(0.1, best[0] / 2)


def test_meaning_counts_as_far_as_the_question_can_be_read(person):
    person.append({"role": "assistant", "content": "The weather is lovely."})

    def meaning(question):
        return person.hits(question, explain=True)[0]["score_terms"]["meaning"]

    assert 0 < meaning("weather report 我这个周末到底想去哪里") < meaning("weather report") / 2


def test_a_chinese_question_finds_its_day(person):
    for day in ("2025-03-05", "2025-06-11", "2025-09-20"):
        person.append(said(f"和同事吃了午饭，花了{day[-2:]}元。", day), thread_id=day)
    assert "11元" in person.search("2025年6月11日我和同事吃了什么？")[0]
    assert "05元" in person.search("2025年三月上旬我和同事吃了什么？")[0]


def test_a_faint_english_match_goes_before_noise(polyglot):
    assert polyglot.search("Which city is my job in?")[0].isascii()
