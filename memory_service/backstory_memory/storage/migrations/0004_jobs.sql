-- Background work. A finished job's row is deleted.
CREATE TABLE jobs (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    kind text NOT NULL,
    -- Jobs of one kind and key that haven't started are one job.
    key text NOT NULL,
    payload jsonb NOT NULL,
    -- When it is due or, while it runs, when its lease ends.
    run_at timestamptz NOT NULL,
    started boolean NOT NULL DEFAULT false,
    -- Names the run that holds the lease.
    claim uuid,
    attempts integer NOT NULL DEFAULT 0,
    error text NOT NULL DEFAULT '',
    -- Set once it has used up its attempts.
    failed_at timestamptz,
    PRIMARY KEY (tenant, user_id, id),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE UNIQUE INDEX jobs_waiting ON jobs (tenant, user_id, kind, key) WHERE NOT started;
CREATE INDEX jobs_due ON jobs (kind, run_at) WHERE failed_at IS NULL;
CALL protect('jobs');
