-- Leaves a schema that Citus can distribute. storage/citus.py does that.

-- Citus refuses a policy with a subquery, so the settings are read for each row. An expired setting
-- reads as ''. To the planner a CASE keeps half of the rows, whoever has entered.
CREATE OR REPLACE PROCEDURE protect(target regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', target);
    EXECUTE format($policy$
        CREATE POLICY owner_only ON %s USING (
            CASE WHEN tenant = current_setting('backstory.tenant', true) AND (
                user_id = current_setting('backstory.user_id', true)
                OR current_setting('backstory.user_id', true) = ''
            ) THEN true ELSE current_setting('backstory.all_owners', true) = 'on' END
        )$policy$, target);
END $$;

DO $$
DECLARE
    target regclass;
BEGIN
    FOREACH target IN ARRAY ARRAY(
        SELECT polrelid::regclass FROM pg_policy JOIN pg_class c ON c.oid = polrelid
        WHERE polname = 'owner_only' AND relnamespace = 'backstory'::regnamespace
    ) LOOP
        EXECUTE format('DROP POLICY owner_only ON %s', target);
        CALL protect(target);
    END LOOP;
END $$;

-- It refuses triggers too. Whatever deletes a message withdraws its statements first.
DROP TRIGGER statements_follow ON messages;
DROP FUNCTION delete_statements;

-- Leases a job, unless it is no longer due or another replica is leasing it.
CREATE FUNCTION claim_job(the_tenant text, the_user text, the_id uuid, lease_seconds float8)
RETURNS TABLE (claim uuid, payload jsonb, attempts integer) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    token uuid := gen_random_uuid();
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    PERFORM id FROM jobs WHERE tenant = the_tenant AND user_id = the_user AND id = the_id
        AND failed_at IS NULL AND run_at <= now() FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        RETURN QUERY
        UPDATE jobs SET started = true, claim = token, attempts = attempts + 1,
            run_at = now() + make_interval(secs => lease_seconds)
        WHERE tenant = the_tenant AND user_id = the_user AND id = the_id
        RETURNING claim, payload, attempts;
    END IF;
END $$;
