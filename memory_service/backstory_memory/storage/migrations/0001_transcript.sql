-- Every table of users' data starts its key with the owner, cascades from `owners`, and is
-- passed to `protect`. A row then shows only inside a transaction that has entered its owner.
--
-- Most users have few rows, so to the planner any index that starts with the owner looks as good as
-- another, and a look-up may read all of a large user's rows. So it is left no choice:
-- * A secondary index orders the owner by "POSIX", which is "C" under another name. A query that
--   compares the owner under "POSIX" can't use the primary key, and no other can use that index.
-- * Where a table has several, each is partial on a column that only its own queries compare.
-- * A foreign key must match its own table's primary key, since a cascade compares under "C".
CREATE PROCEDURE protect(target regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', target);
    -- The subqueries read each setting once, not once a row. An expired setting reads as ''.
    EXECUTE format($policy$
        CREATE POLICY owner_only ON %s USING (
            (SELECT current_setting('backstory.all_owners', true) = 'on')
            OR tenant = (SELECT current_setting('backstory.tenant', true)) AND (
                user_id = (SELECT current_setting('backstory.user_id', true))
                OR (SELECT coalesce(current_setting('backstory.user_id', true), '') = '')
            )
        )$policy$, target);
END $$;

CREATE TABLE owners (
    tenant text COLLATE "C" NOT NULL CHECK (tenant <> ''),
    user_id text COLLATE "C" NOT NULL CHECK (user_id <> ''),
    -- Replaced by anything but an append to the searchable text, which drops every cache.
    epoch uuid NOT NULL DEFAULT gen_random_uuid(),
    -- Every write holds this row's lock, so these follow commit order.
    last_seq bigint NOT NULL DEFAULT 0,
    last_thread_no integer NOT NULL DEFAULT 0,
    facts_version bigint NOT NULL DEFAULT 0,
    -- Those not deleted. `last_seq` is no measure of size, since it never goes down.
    message_count bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, user_id)
);
CALL protect('owners');

CREATE TABLE threads (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    thread_no integer NOT NULL,
    agent text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    head_seq bigint,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, user_id, thread_no),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CREATE UNIQUE INDEX threads_by_name
    ON threads (tenant COLLATE "POSIX", user_id COLLATE "POSIX", agent, thread_id);
CALL protect('threads');

-- A thread's messages form a tree. The path from its root to its head is the active branch.
CREATE TABLE messages (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    id uuid NOT NULL,
    thread_no integer NOT NULL,
    parent_seq bigint,
    depth integer NOT NULL,
    active boolean NOT NULL DEFAULT true,
    -- What the path from the root up to here takes in a window, roughly, in bytes.
    chain_bytes bigint NOT NULL,
    -- Recognises the message in a resent history.
    text_hash bytea NOT NULL,
    source_id text COLLATE "C",
    -- A deleted message keeps only its place and what recognises it, so that it can't come back.
    deleted boolean NOT NULL DEFAULT false,
    role text NOT NULL,
    name text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL,
    -- UTF-8: plain (0), LZ4 (1) or Zstandard (2).
    codec smallint NOT NULL DEFAULT 0,
    body bytea NOT NULL DEFAULT '',
    -- Set for a large message, which stands in a window as a reference with this summary.
    reference_summary text,
    importance real NOT NULL DEFAULT 0,
    pinned boolean NOT NULL DEFAULT false,
    metadata jsonb,
    -- The remaining fields of `Message`, as protobuf JSON.
    extras jsonb,
    PRIMARY KEY (tenant, user_id, seq),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CREATE UNIQUE INDEX messages_by_id
    ON messages (tenant COLLATE "POSIX", user_id COLLATE "POSIX", id) WHERE id IS NOT NULL;
CREATE INDEX messages_by_place
    ON messages (tenant COLLATE "POSIX", user_id COLLATE "POSIX", thread_no, depth)
    WHERE depth IS NOT NULL;
CREATE INDEX messages_by_hash
    ON messages (tenant COLLATE "POSIX", user_id COLLATE "POSIX", text_hash)
    WHERE text_hash IS NOT NULL;
CREATE UNIQUE INDEX messages_by_source
    ON messages (tenant COLLATE "POSIX", user_id COLLATE "POSIX", thread_no, source_id)
    WHERE source_id IS NOT NULL;
CALL protect('messages');

-- A chat turn in progress.
CREATE TABLE leases (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    thread_no integer NOT NULL,
    turn_id text NOT NULL,
    expires_at timestamptz NOT NULL,
    gateway_address text NOT NULL,
    gateway_run text NOT NULL,
    -- The turn's own messages.
    message_seqs bigint[] NOT NULL,
    -- The turn's last message has an answer already, which the new one replaces.
    regenerates boolean NOT NULL,
    PRIMARY KEY (tenant, user_id, thread_no),
    FOREIGN KEY (tenant, user_id, thread_no) REFERENCES threads ON DELETE CASCADE
);
CALL protect('leases');

-- The replies to writes that came with a retry key.
CREATE TABLE requests (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    request_id text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    response bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, user_id, request_id),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CREATE INDEX requests_by_age ON requests (created_at);
CALL protect('requests');
