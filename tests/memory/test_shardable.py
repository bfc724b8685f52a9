"""The schema avoids what Citus refuses. `make test-citus` tries the queries too, on a cluster."""

import pytest

from tests.harness import run_sql

OURS = "'backstory'::regnamespace"
OWNED = f"""(
    SELECT attrelid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE attname = 'user_id' AND relnamespace = {OURS} AND relkind = 'r'
)"""
USER = "(SELECT attnum FROM pg_attribute WHERE attrelid = {} AND attname = 'user_id')"
# For each rule: what breaks it, and a statement that would.
RULES = {
    "no trigger": (
        f"SELECT tgname FROM pg_trigger WHERE NOT tgisinternal AND tgrelid IN {OWNED}",
        "CREATE TRIGGER bad BEFORE UPDATE ON trial"
        " FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    ),
    "no subquery in a policy": (
        f"SELECT polname FROM pg_policy WHERE polrelid IN {OWNED}"
        " AND concat(polqual, polwithcheck) LIKE '%SUBLINK%'",
        "CREATE POLICY bad ON trial USING ((SELECT true))",
    ),
    "the user in every unique index": (
        f"SELECT indexrelid::regclass FROM pg_index WHERE indrelid IN {OWNED}"
        f" AND (indisunique OR indisexclusion) AND {USER.format('indrelid')} <> ALL(indkey)",
        "CREATE UNIQUE INDEX bad ON trial (tenant)",
    ),
    "foreign keys from user to user": (
        f"SELECT conname FROM pg_constraint WHERE contype = 'f' AND connamespace = {OURS} AND ("
        f"array_position(conkey, {USER.format('conrelid')})"
        f" = array_position(confkey, {USER.format('confrelid')})) IS NOT TRUE",
        "ALTER TABLE trial ADD CONSTRAINT bad FOREIGN KEY (tenant) REFERENCES recipes",
    ),
    # Once the planner has inlined it, Citus would read the coordinator's empty table.
    "no table in a function that can be inlined": (
        f"SELECT proname FROM pg_proc JOIN pg_language l ON l.oid = prolang"
        f" WHERE pronamespace = {OURS} AND lanname = 'sql' AND prosrc ~ 'user_id'",
        "CREATE FUNCTION bad() RETURNS SETOF text LANGUAGE sql AS 'SELECT user_id FROM trial'",
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_the_schema_keeps_to(rule, memory):
    offenders, offence = RULES[rule]
    trial = "CREATE TABLE trial (tenant text, user_id text)"
    tried = f"BEGIN; SET search_path = backstory; {trial}; {offence}; {offenders}; ROLLBACK"
    assert run_sql(tried, memory.database_url) == "bad"
