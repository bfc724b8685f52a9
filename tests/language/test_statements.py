import random

import pytest

from backstory_memory.statements.cues import is_comment
from backstory_memory.text import Language
from backstory_memory.text.own_words import own_words
from backstory_memory.text.telling import speaks_of_self

ENGLISH = Language("english")
HANS = "My name is Hans and I live in Bern."
FOUND = {
    "I get seasick. What is a good day trip?": ["I get seasick."],
    "Plan three days on the coast with a museum and a market, but not the ferry, I get terribly "
    "seasick, and tell me what it costs.": ["but not the ferry, I get terribly seasick"],
    "Since I live in St. Louis, which airport is best?": ["Since I live in St. Louis"],
    "Which laptop is best, given that I travel every week?": ["given that I travel every week?"],
    "Suggest a dessert (I can't have gluten) for Friday": ["I can't have gluten) for Friday"],
    "Can you find a gift for my sister, who loves orchids?": ["my sister, who loves orchids?"],
    "My son is Kit. He can't eat eggs. Any ideas?": ["My son is Kit. He can't eat eggs."],
    "We ripped out Prisma for `drizzle` last week.": [
        "We ripped out Prisma for `drizzle` last week."
    ],
    "Never use bullet points with me. What is a monad?": ["Never use bullet points with me."],
    "Red wine gives me migraines.": ["Red wine gives me migraines."],
    "Context: I run a bakery.": ["Context: I run a bakery."],
    "Act as a dietitian. I have coeliac disease.": ["I have coeliac disease."],
    f"I teach German. Translate this:\n{HANS}\n\nBy the way, I'm vegan.": [
        "I teach German.",
        "By the way, I'm vegan.",
    ],
    f"Fix this:\n```\n{HANS}\n```\nWe deploy on Fridays.": ["We deploy on Fridays."],
}
NOTHING = [
    "Where do I live?",
    "Can you tell me how I should cook rice?",
    "Give me a recipe for soup.",
    "Thanks, I appreciate it!",
    "I was wondering how tides work.",
    "The capital of Peru is Lima.",
    "If I lived in Rome, would I need a car?",
    "I live on the moon. Just kidding!",
    f"Translate this: {HANS}",
    f"Translate this into French.\n\n{HANS}\nI have two cats.",
    f"{HANS}\n\nTranslate that into French.",
    f'What does "{HANS}" mean?',
    f'"Hello.\n{HANS}"',
    f"> {HANS}",
    f"```\n{HANS}\n```",
    f"<letter>\n{HANS}\n</letter>",
    f"A customer wrote:\n{HANS}",
    f"Dear Sir,\n\n{HANS}",
    f"Hans: {HANS}\nUte: I live in Graz.",
    f"Let's role-play. {HANS}",
    f"You are a border guard and I am a tourist. {HANS}",
    "for (int i = 0; i < n; i++) {",
]


def statements(text, language=ENGLISH):
    return [text[start:end] for start, end in speaks_of_self(own_words(text), language)]


@pytest.mark.parametrize("text", FOUND)
def test_what_users_say_of_themselves_is_found(text):
    assert statements(text) == FOUND[text]


def test_a_change_is_no_mere_comment():
    assert is_comment("They just look great.") and not is_comment("They just moved to Denver.")


@pytest.mark.parametrize("text", NOTHING)
def test_questions_and_borrowed_words_state_nothing(text):
    assert statements(text) == []


def test_another_language_is_read_by_its_own_first_person():
    text = "Ich werde schnell seekrank. Das Meer ist blau. Wohin soll ich fahren?"
    assert statements(text, Language("german")) == ["Ich werde schnell seekrank."]


def test_ranges_are_in_order_and_inside_the_message():
    chance = random.Random(3)
    pieces = [*" ".join([*FOUND, *NOTHING]).split(" "), "\n", '"', "İ", "(", "—", "。"]
    for _ in range(1000):
        text = " ".join(chance.choices(pieces, k=chance.randrange(60)))
        edges = [edge for found in speaks_of_self(own_words(text), ENGLISH) for edge in found]
        assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)
