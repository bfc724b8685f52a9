-- compatible
-- The words may be meant otherwise, so they fill a gap but replace no value.
ALTER TABLE statements ADD unsure boolean NOT NULL DEFAULT false;

-- Which facts each of an owner's latest `facts_version`s touched, so that a cache reads only those.
-- It holds numbers and not keys, since a key can hold a value that has been deleted.
CREATE TABLE fact_changes (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    fact_nos bigint[] NOT NULL,
    PRIMARY KEY (tenant, user_id, version),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CALL protect('fact_changes');

-- What each message says for the standing profile. These rows derive from the transcript alone, and
-- are written with their message. A change here raises `owners.facts_version`.
CREATE TABLE profile_claims (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    message_seq bigint NOT NULL,
    claim_no integer NOT NULL,
    -- As in `statements`.
    type text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    value text NOT NULL,
    denies boolean NOT NULL,
    unsure boolean NOT NULL,
    stated_at timestamptz NOT NULL,
    start integer NOT NULL,
    finish integer NOT NULL,
    -- What `deleted_facts` would know it by, and the other facts of its sentence.
    digest bytea NOT NULL,
    neighbours bytea[] NOT NULL,
    PRIMARY KEY (tenant, user_id, message_seq, claim_no),
    FOREIGN KEY (tenant, user_id, message_seq) REFERENCES messages ON DELETE CASCADE
);
CREATE INDEX profile_claims_by_key
    ON profile_claims (tenant COLLATE "POSIX", user_id COLLATE "POSIX", key, stated_at)
    WHERE key IS NOT NULL;
CALL protect('profile_claims');

INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT tenant, user_id, 'profile', '', jsonb_build_object('through_seq', last_seq), now()
FROM owners WHERE last_seq > 0;

-- The agent that a fact was put under, even if its type holds for every agent.
ALTER TABLE statements ADD said_in text NOT NULL DEFAULT '';
