"""A project's brief, with no model. benchmarks/projects scores whole projects."""

from tests.memory.person import said
from tests.memory.test_profile import tell


def brief(person, agent="api"):
    return "\n".join(line["text"] for line in person.call("GetProfile", agent=agent)["lines"])


def test_rules_choices_failures_and_open_work_are_quoted_in_their_project_alone(person):
    tell(
        person,
        "That broke the build. Handlers must not sleep",
        "Let's go with Redis for guest carts, 7 day TTL.",
        said("I tried gzip, and it was slower. Lunch is served.", role="assistant"),
        said("Left to do:\n- the pager\n- the audit trail", role="assistant"),
        "Only for today, never run the linter.",
        "Make the footer blue.",
        agent="api",
    )
    text = brief(person)
    assert all(word in text for word in ("sleep", "Redis", "gzip", "audit trail"))
    assert not any(word in text for word in ("Lunch", "linter", "footer"))
    assert brief(person, "web") == brief(person, "") == ""


def test_a_rule_leaves_its_project_only_if_the_user_says_so(person):
    tell(
        person,
        "Always use tabs everywhere.",
        "Never install packages globally.",
        "This goes for all my projects: no force pushes.",
        agent="api",
    )
    assert "tabs" in brief(person) and "globally" in brief(person)
    assert "force pushes" in (other := brief(person, "web")) and len(other.splitlines()) == 1


def test_another_projects_words_overrule_nothing(person):
    tell(person, "We decided to run the tests with Jest.", agent="api")
    tell(person, "From now on we run the tests with Vitest, no longer with Jest.", agent="web")
    assert "Jest" in brief(person) and "Vitest" not in brief(person)


def test_open_work_comes_with_word_that_it_is_done(person):
    tell(person, "We still need to add retries to the mailer.", agent="api")
    for answer in ("The logo is fixed.", "Retries in the mailer are implemented."):
        tell(person, said(answer, role="assistant"), agent="api")
    (line,) = person.call("GetProfile", agent="api")["lines"]
    assert [one["text"] for one in line["later"]] == ["Retries in the mailer are implemented."]


def test_an_old_rule_outlasts_newer_lines_that_may_be_tasks(person):
    tasks = [
        f"The {part} should be {colour}."
        for part in ("moon icon", "pirate banner", "cake photo", "ferry map", "tulip badge")
        for colour in ("green", "twice as wide", "hidden on Sundays", "animated")
    ]
    tell(person, "Commits must be signed.", *tasks, agent="api")
    context = person.context("Hello", agent="api", profile={"max_tokens": 200})
    shown = [line["value"] for line in context["report"]["profile"]]
    assert "Commits must be signed." in shown and len(shown) < brief(person).count("\n")
