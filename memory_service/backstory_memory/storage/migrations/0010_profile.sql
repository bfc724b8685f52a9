-- compatible
-- The words may be meant otherwise, so they replace no value that was stated for certain.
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
