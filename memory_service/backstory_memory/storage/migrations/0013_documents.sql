-- A collection is an owner, named `backstory:collection:NAME`. Each version of a document is one of
-- its threads, and each passage a message, so the index, the log and the segments serve it as is.
CREATE TABLE documents (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    -- The latest version.
    thread_no integer NOT NULL,
    content text NOT NULL,
    metadata jsonb NOT NULL,
    sha256 text NOT NULL,
    passages integer NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    -- While a job indexes the latest version, recall goes on using the earlier one, if there is one.
    indexing boolean NOT NULL,
    earlier_no integer,
    PRIMARY KEY (tenant, user_id, name),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CALL protect('documents');

-- Versions that were replaced or deleted. Reads leave them out, and a job removes their rows a
-- little later, so that a read which began earlier still finds the whole of the version it knows.
CREATE TABLE retired_versions (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    thread_no integer NOT NULL,
    -- Null for a version that is hidden only until it has been indexed.
    retired_at timestamptz DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, user_id, thread_no),
    FOREIGN KEY (tenant, user_id, thread_no) REFERENCES threads ON DELETE CASCADE
);
CALL protect('retired_versions');

-- What a read of a collection goes by: one round trip, and one snapshot.
CREATE FUNCTION read_collection(the_tenant text, the_user text)
RETURNS TABLE (owner owners, retired integer[], indexing boolean) LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    SELECT * INTO owner FROM owners WHERE tenant = the_tenant AND user_id = the_user;
    IF FOUND THEN
        SELECT coalesce(array_agg(thread_no), '{}'), count(*) > count(retired_at)
        INTO retired, indexing FROM retired_versions
        WHERE tenant = the_tenant AND user_id = the_user;
        RETURN NEXT;
    END IF;
END $$;
