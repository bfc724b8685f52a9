"""No request reads a large user's whole history to find a few rows, whatever the statistics."""

import json
import re
import uuid

import pytest

from tests.harness import Postgres, Service
from tests.harness.bulk import multiply_history
from tests.memory.person import Person, said

EXPLAINING = {
    "autovacuum": "off",
    "shared_preload_libraries": "auto_explain",
    "auto_explain.log_analyze": "on",
    "auto_explain.log_timing": "off",
    "auto_explain.log_buffers": "on",
    "auto_explain.log_nested_statements": "on",
    "auto_explain.log_parameter_max_length": "0",
    "auto_explain.log_format": "json",
}
SMALL_TENANTS = """
CREATE TEMP TABLE copies AS SELECT * FROM {table}, generate_series(1, 2000) AS n WHERE {rows};
UPDATE copies SET tenant = 't' || n % 200, user_id = 'u' || n;
ALTER TABLE copies DROP n;
INSERT INTO {table} SELECT * FROM copies
"""
FIRST_ROWS = {
    "owners": "true",
    "threads": "thread_no = 1",
    "messages": "seq < 3",
    "passages": "message_seq < 3",
}
# The user has 100 threads of 10 messages, and a look-up may pass over a thread or two.
MOST_WASTED = 40


def use_everything(person):
    key = uuid.uuid4().hex
    ids = person.tell(said(f"I live in Town{key}", source_id=key), "Hello", request_id=key)
    begun = person.begin("Which locker?", thread_id="t3")
    (answer,) = person.finish(begun, "That one", record=begun["record"])
    assert person.call("ExplainAnswer", message_id=answer)["report"]["recalled"]
    person.resend("locker 30", "locker 31", "And?", answer=key, thread_id="auto")
    person.search("locker 7", retrieval={"index_cache": False}, explain_message_ids=ids)
    person.append("An edit", replaces_message_id=ids[1])
    person.call("SwitchBranch", thread_id="main", head_message_id=ids[1])
    person.call("FetchContent", key=ids[0])
    person.call("ListThreads", page_size=3)
    person.call("ListThreads", page_size=3, by_activity=True)
    assert person.transcript() and person.facts() and person.branches()
    person.call("DeleteMessage", message_id=ids[0])
    person.warm()
    person.context("locker 7", thread_id="main")
    person.append(*["So it went on. " * 10] * 20, thread_id="long")
    person.await_jobs()
    person.call("DeleteThread", thread_id="long")
    person.restore(person.export())


def waste(node):
    """For each scan: the rows that it threw away, or the pages that gave it none."""
    if not node.get("Relation Name", "pg_").startswith("pg_") and "Scan" in node["Node Type"]:
        inner = sum(c["Shared Hit Blocks"] for c in node.get("Plans", ()) if "Subplan Name" in c)
        pages = (node["Shared Hit Blocks"] - inner) / max(node["Actual Loops"], 1)
        rows = node.get("Rows Removed by Filter", 0)
        yield node["Relation Name"], max(rows, pages - 5 * node["Actual Rows"])
    yield "a join", node.get("Rows Removed by Join Filter", 0)
    for child in node.get("Plans", ()):
        yield from waste(child)


@pytest.mark.parametrize("statistics", ["none", "of many small tenants"])
def test_no_look_up_passes_over_the_history(statistics):
    with Postgres(**EXPLAINING) as postgres:
        url = postgres.new_database()
        with Service("memory", database_url=url) as memory:
            person = Person(memory, "large")
            for thread in range(5):
                texts = [f"locker {thread}{number}" for number in range(10)]
                person.append(*texts, thread_id=f"t{thread}")
            multiply_history(url, "large", 20)
            if statistics != "none":
                for table, rows in FIRST_ROWS.items():
                    person.sql(SMALL_TENANTS.format(table=table, rows=rows))
                person.sql("ANALYZE")
            postgres.sql("ALTER SYSTEM SET auto_explain.log_min_duration = 0")
            postgres.sql("SELECT pg_reload_conf()")
            use_everything(person)
            person.call("EraseUser")
        log = postgres.log_path.read_text()
    plans = [json.loads(plan) for plan in re.findall(r"plan:\n(\t\{.*?\n\t\})", log, re.DOTALL)]
    assert any("passages_between" in plan["Query Text"] for plan in plans)
    wasteful = {
        f"{table}: {' '.join(plan['Query Text'].split())[:200]}"
        for plan in plans
        for table, wasted in waste(plan["Plan"])
        if wasted > MOST_WASTED
    }
    assert not wasteful, "\n".join(wasteful)
