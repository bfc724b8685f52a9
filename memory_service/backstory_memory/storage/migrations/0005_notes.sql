CREATE TABLE notes (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    content text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, user_id, agent, version),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CALL protect('notes');
