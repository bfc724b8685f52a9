"""Short, seeded chaos runs. `make chaos` is the long one."""

import pytest

from benchmarks.chaos.run import Plan, run


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "plan",
    [
        pytest.param(
            Plan(faults=20, messages=2000, pause=1), id="each fault once", marks=pytest.mark.long
        ),
        pytest.param(
            Plan(faults=3, messages=500, pause=0.5, pgbouncer=True, only="Postgres"), id="pgbouncer"
        ),
    ],
)
def test_the_promises_hold_under_faults(plan):
    outcome = run(plan)

    assert outcome.violations == [], outcome.logged_errors
    record = outcome.record
    assert len({recovery.fault for recovery in record.recoveries}) >= plan.faults
    assert any(write.tries > 1 for write in record.writes), "no fault reached a writer"
    assert any(turn.answer and len(turn.tries) > 1 for turn in record.turns), "none reached a turn"
    assert {removal.is_regenerate for removal in record.removals} == {True, False}
    assert any(read.wanted in read.texts and not read.degraded for read in record.reads)
