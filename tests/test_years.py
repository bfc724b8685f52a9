"""The made-up years are what docs/benchmarks.md says that they are."""

import pytest

from benchmarks.years.cases import Marked, Passing, read_people, shared_words
from benchmarks.years.compose import compose_year

HALVES = ("seen", "unseen")


@pytest.mark.parametrize("kind", ["passing", "changes", "harmless"])
def test_each_half_has_fifty_cases_of_its_own(kind):
    seen, unseen = ({c for p in read_people(half) for c in getattr(p, kind)} for half in HALVES)
    sizes = len(seen), len(unseen), len(seen | unseen)
    assert sizes == (50, 50, 100)


@pytest.mark.parametrize("half", HALVES)
def test_a_request_shares_no_content_word_with_what_it_depends_on(half):
    assert shared_words(Passing(Marked("I hate the boats", "boats"), "Is the boat late?"))
    shared = [word for p in read_people(half) for case in p.passing for word in shared_words(case)]
    assert not shared


@pytest.mark.parametrize("half", HALVES)
def test_marked_words_are_said_once_and_a_change_comes_after_what_it_changes(half):
    for person in read_people(half):
        year = " ".join(m["content"] for thread in compose_year(person) for m in thread)
        marked = [case.said for case in person.passing] + [case.later for case in person.changes]
        counts = {year.count(said.words) for said in marked}
        in_order = {year.index(c.earlier.text) < year.index(c.later.text) for c in person.changes}
        assert (counts, in_order) == ({1}, {True})
