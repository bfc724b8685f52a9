"""Breaks services and connections under load, then checks the store. Fails on any violation."""

import argparse
import statistics
import sys
import time
from collections import Counter, defaultdict

from benchmarks.chaos.record import Act, Client, Fate
from benchmarks.chaos.run import Outcome, Plan, run
from benchmarks.chaos.violations import Excuse, Kind
from benchmarks.report import print_table

_EXAMPLES = 5


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=Plan.faults, help="at least this many")
    parser.add_argument("--messages", type=int, default=Plan.messages, help="at least this many")
    parser.add_argument("--pause", type=float, default=Plan.pause, help="a client's mean rest, s")
    parser.add_argument("--seed", type=int, default=Plan.seed, help="orders and sizes the faults")
    parser.add_argument("--pgbouncer", action="store_true", help="pool in transaction mode")
    parser.add_argument("--citus", action="store_true", help="shard, on the Citus that CITUS names")
    parser.add_argument("--only", default="", help="only the faults whose name holds this text")
    started = time.monotonic()
    outcome = run(Plan(**vars(parser.parse_args())))
    _print_totals(outcome, time.monotonic() - started)
    _print_turns(outcome)
    _print_recoveries(outcome)
    for kind in Kind:
        for detail in [v.detail for v in outcome.violations if v.kind is kind][:_EXAMPLES]:
            print(f"- {kind}: {detail}")
    for line in outcome.logged_errors[:_EXAMPLES]:
        print(f"- Logged: {line}")
    sys.exit(bool(outcome.violations))


def _print_totals(outcome: Outcome, seconds: float) -> None:
    record = outcome.record
    reads = [*record.reads, *record.turn_reads]
    changes = [
        *((write.sent_at, write.acknowledged_at) for write in record.writes),
        *((turn.sent_at, turn.ended_at) for turn in record.turns),
    ]
    fates = Counter(record.fate(*times) for times in changes)
    rows = [
        ("Seconds", round(seconds)),
        ("Faults", len(record.recoveries)),
        ("Acknowledged messages", record.acknowledged_messages),
        ("Batches", len(record.writes)),
        ("Batches sent more than once", sum(write.tries > 1 for write in record.writes)),
        ("Regenerates", sum(removal.is_regenerate for removal in record.removals)),
        ("Deletes", sum(not removal.is_regenerate for removal in record.removals)),
        *((f"{act}, among chat turns", sum(a.act is act for a in record.actions)) for act in Act),
        ("Batches and turns that a put-back undid", fates[Fate.UNDONE]),
        ("Batches and turns that it may have undone", fates[Fate.UNSURE]),
        ("Reads answered", len(reads)),
        ("Reads marked degraded", sum(read.degraded for read in reads)),
        ("Calls refused or cut off", record.refusals),
        *((kind, sum(v.kind is kind for v in outcome.violations)) for kind in Kind),
        *((excuse, sum(v.excuse is excuse for v in outcome.excused)) for excuse in Excuse),
    ]
    print_table("Chaos", ("Measure", "Count"), rows)


def _print_turns(outcome: Outcome) -> None:
    rows = []
    for client in Client:
        turns = [turn for turn in outcome.record.turns if turn.client is client]
        answered = sum(turn.answer is not None for turn in turns)
        retried = sum(len(turn.tries) > 1 for turn in turns)
        broken = sum(bool(one.seen) for turn in turns for one in turn.tries)
        rows.append((client, len(turns), answered, retried, broken))
    print_table("Chat turns", ("From", "Turns", "Answered", "Sent again", "Streams broken"), rows)


def _print_recoveries(outcome: Outcome) -> None:
    waits = defaultdict(list)
    for recovery in outcome.record.recoveries:
        if recovery.seconds is not None:
            waits[recovery.fault].append(recovery.seconds)
    print_table(
        "Recovery",
        ("Fault", "Times", "Median, s", "Longest, s"),
        [(name, len(s), statistics.median(s), max(s)) for name, s in sorted(waits.items())],
    )


if __name__ == "__main__":
    main()
