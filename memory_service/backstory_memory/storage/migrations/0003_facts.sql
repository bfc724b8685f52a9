-- Each time that a fact was stated or denied. Facts and their history derive from these rows.
CREATE TABLE statements (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    statement_no bigint GENERATED ALWAYS AS IDENTITY,
    type text COLLATE "C" NOT NULL,
    -- Empty for the types that hold everywhere.
    agent text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    value text NOT NULL,
    denies boolean NOT NULL,
    origin text NOT NULL CHECK (origin IN ('rule', 'model', 'api')),
    stated_at timestamptz NOT NULL,
    -- The characters that say it. The message is null for a fact that was put directly.
    message_seq bigint,
    start integer NOT NULL,
    finish integer NOT NULL,
    -- Pins the key, whatever its value.
    pinned boolean NOT NULL,
    -- An unbroken run of one value is one fact, named after the run's first statement.
    -- Null for a denial, and on an abandoned branch.
    fact_no bigint,
    valid_until timestamptz,
    access_count integer NOT NULL DEFAULT 0,
    -- Little-endian float16, made by `model` once the fact has been a candidate for a context.
    model text COLLATE "C",
    vector bytea,
    PRIMARY KEY (tenant, user_id, statement_no),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CREATE INDEX statements_by_key
    ON statements (tenant COLLATE "POSIX", user_id COLLATE "POSIX", type, agent, key)
    WHERE key IS NOT NULL;
CREATE UNIQUE INDEX statements_by_message ON statements
    (tenant COLLATE "POSIX", user_id COLLATE "POSIX", message_seq, start, type, key, denies)
    WHERE message_seq IS NOT NULL;
CALL protect('statements');

CREATE FUNCTION delete_statements() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM backstory.statements
    WHERE tenant = OLD.tenant COLLATE "POSIX" AND user_id = OLD.user_id COLLATE "POSIX"
        AND message_seq = OLD.seq;
    RETURN NULL;
END $$;
CREATE TRIGGER statements_follow AFTER DELETE ON messages
    FOR EACH ROW EXECUTE FUNCTION delete_statements();

-- What was said before a fact was deleted can't bring it back. Only a hash of the type, agent and
-- key is kept, since a key can hold the value.
CREATE TABLE deleted_facts (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    deleted_at timestamptz NOT NULL,
    through_seq bigint NOT NULL,
    PRIMARY KEY (tenant, user_id, digest),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CALL protect('deleted_facts');

-- How far a message has been read for facts. Nobody has asked for one that has no row.
CREATE TABLE readings (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    message_seq bigint NOT NULL,
    -- Null once it has been read.
    waits_for text CHECK (waits_for IN ('rule', 'model')),
    PRIMARY KEY (tenant, user_id, message_seq),
    FOREIGN KEY (tenant, user_id, message_seq) REFERENCES messages ON DELETE CASCADE
);
CREATE INDEX readings_waiting
    ON readings (tenant COLLATE "POSIX", user_id COLLATE "POSIX", waits_for, message_seq)
    WHERE waits_for IS NOT NULL;
CALL protect('readings');
