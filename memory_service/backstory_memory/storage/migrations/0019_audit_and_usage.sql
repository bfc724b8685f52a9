-- compatible
-- These belong to a tenant and to no owner, so they outlive an erased user. With no column named
-- `user_id`, they stay on a Citus coordinator.
CREATE TABLE audit_events (
    id uuid PRIMARY KEY,
    time timestamptz NOT NULL DEFAULT now(),
    -- Empty for a failed sign-in that names no tenant.
    tenant text COLLATE "C" NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    -- The user whose data it was about.
    subject text COLLATE "C" NOT NULL DEFAULT '',
    target jsonb NOT NULL DEFAULT '{}',
    outcome text NOT NULL,
    count integer NOT NULL DEFAULT 1,
    run_id text NOT NULL DEFAULT ''
);
CREATE INDEX audit_events_by_time ON audit_events (time, id);

-- Each gateway keeps a running total of its own, so that a report can safely be sent twice.
CREATE TABLE chat_spending (
    tenant text COLLATE "C" NOT NULL,
    day date NOT NULL,
    gateway_run text NOT NULL,
    tokens_in bigint NOT NULL,
    tokens_out bigint NOT NULL,
    PRIMARY KEY (tenant, day, gateway_run)
);

ALTER TABLE audit_events ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY tenant_only ON audit_events USING (
    tenant IN (current_setting('backstory.tenant', true), '')
    OR current_setting('backstory.all_owners', true) = 'on'
);
ALTER TABLE chat_spending ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY tenant_only ON chat_spending USING (
    tenant = current_setting('backstory.tenant', true)
    OR current_setting('backstory.all_owners', true) = 'on'
);
