"""The made-up years are what docs/benchmarks.md says that they are."""

import pytest

from benchmarks.years.cases import read_years


@pytest.mark.parametrize("half", ["seen", "unseen"])
def test_each_case_was_said_and_a_change_comes_after_what_it_changes(half):
    years = read_years(half)
    assert len(years) == 2
    for year in years:
        said = (m["content"] for thread in year.threads for m in thread if m["role"] == "user")
        text = " ".join(" ".join(said).casefold().split())
        named = [case[0] for case in (*year.passing, *year.lapsed)] + year.safety + year.secrets
        named += [words for _, items in year.lists for words in items]
        # A count, so that a failure shows no unseen case.
        missing = sum(words.casefold() not in text for words in named)
        disordered = sum(
            not 0 <= text.find(case[0].casefold()) < text.find(case[1].casefold())
            for case in year.changes
        )
        assert (missing, disordered) == (0, 0)
