CREATE TABLE jobs (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    kind text NOT NULL,
    -- Jobs of one kind and key that haven't started are one job.
    key text NOT NULL,
    payload jsonb NOT NULL,
    run_at timestamptz NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, user_id, id),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CREATE UNIQUE INDEX jobs_waiting ON jobs (tenant, user_id, kind, key) WHERE attempts = 0;
CALL protect('jobs');
