-- The tokens that each kind of job has spent on the model, by the day in UTC.
CREATE TABLE job_spending (
    tenant text COLLATE "C" NOT NULL,
    day date NOT NULL,
    kind text NOT NULL,
    tokens bigint NOT NULL,
    PRIMARY KEY (tenant, day, kind)
);
ALTER TABLE job_spending ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY tenant_only ON job_spending USING (
    tenant = current_setting('backstory.tenant', true)
    OR current_setting('backstory.all_owners', true) = 'on'
);
