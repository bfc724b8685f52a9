-- A passage's key is its message's seq, shifted left by 20 bits, plus its part.

DROP FUNCTION pick_passages, read_passages, indexed_message;
DROP TYPE indexed_message, indexed_passage;
DROP TRIGGER postings_follow ON passages;
DROP FUNCTION delete_postings;
DROP TABLE postings;

-- Rows of format 1 aren't rewritten, and keep every sign of each word.
ALTER TABLE passages ADD long_words boolean NOT NULL DEFAULT true, DROP day;
ALTER TABLE passages ALTER long_words SET DEFAULT false;
-- index/statements.py describes it. Null in rows of format 1, to which the job below adds any.
ALTER TABLE passages ADD statements bytea;
ALTER TABLE passages ALTER statements SET STORAGE MAIN;
-- index/analysis.py describes both.
ALTER TABLE passages ADD heading text NOT NULL DEFAULT '', ADD call text NOT NULL DEFAULT '';

ALTER TABLE owners
    ADD last_change bigint NOT NULL DEFAULT 0,
    -- Rises when a text or a fact is forgotten, which a prompt kept for a tool loop may hold.
    ADD withdrawals bigint NOT NULL DEFAULT 0,
    -- From the start of an erase until this row goes, no request sees any of the user's rows.
    ADD erasing boolean NOT NULL DEFAULT false;
CREATE INDEX owners_erasing ON owners (erasing) WHERE erasing;

-- The latest changes to passages that were already stored: hidden, shown again, embedded or
-- removed. A cached index reads those ranges of keys again. An append shows in `last_seq` alone.
CREATE TABLE changes (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    change_no bigint NOT NULL,
    lows bigint[] NOT NULL,
    highs bigint[] NOT NULL,
    PRIMARY KEY (tenant, user_id, change_no),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CALL protect('changes');

-- A packed copy of the passages in a range of keys. It is deleted by any change inside its range,
-- in the same transaction, so it is never stale. index/segment.py describes the arrays.
CREATE TABLE segments (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    low bigint NOT NULL,
    high bigint NOT NULL,
    model text COLLATE "C" NOT NULL,
    passages integer NOT NULL,
    text_bytes integer NOT NULL,
    -- The words' signs are the largest part, so they aren't copied, but joined from the rows.
    word_bytes integer NOT NULL,
    speakers text[] NOT NULL,
    places bytea NOT NULL,
    dates bytea NOT NULL,
    postings bytea NOT NULL,
    -- Where the postings of each 256th of all terms begin, in bytes, and where the last ones end.
    directory integer[] NOT NULL,
    -- Null for a passage that `model` hasn't embedded.
    signs bit varying[] NOT NULL,
    details bytea NOT NULL,
    labels text NOT NULL,
    codes bytea NOT NULL,
    -- Zstandard.
    texts bytea NOT NULL,
    statements bytea NOT NULL,
    large_bits bytea NOT NULL,
    PRIMARY KEY (tenant, user_id, high),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
-- Uncompressed, so that a part can be read alone, and a scan is a copy.
ALTER TABLE segments ALTER places SET STORAGE EXTERNAL, ALTER postings SET STORAGE EXTERNAL,
    ALTER signs SET STORAGE EXTERNAL, ALTER codes SET STORAGE EXTERNAL,
    ALTER texts SET STORAGE EXTERNAL, ALTER statements SET STORAGE EXTERNAL,
    ALTER large_bits SET STORAGE EXTERNAL,
    ALTER directory SET STORAGE MAIN;
CALL protect('segments');

INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT tenant, user_id, 'seal', '', '{}', now() FROM passages
GROUP BY tenant, user_id HAVING count(*) >= 2048;
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT tenant, user_id, 'statements', '', '{}', now() FROM owners WHERE last_seq > 0;
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT tenant, user_id, 'recut', '', '{}', now() FROM owners WHERE last_seq > 0;

-- What the running replicas make passages with. It holds nothing of any user's.
CREATE TABLE recipes (
    name text COLLATE "C" PRIMARY KEY,
    started_at timestamptz NOT NULL,
    seen_at timestamptz NOT NULL
);

-- The functions below look rows up by whole keys, in subqueries that OFFSET 0 keeps from being
-- flattened into a join. Just after an import the statistics take any user for empty, and a join
-- that is planned on them is quadratic.

-- A condition, which the planner inlines. Citus would not see a table that was named in here.
CREATE FUNCTION passages_between(message_seq bigint, part integer, low bigint, high bigint)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT message_seq BETWEEN low >> 20 AND high >> 20
        AND (message_seq, part) >= (low >> 20, (low & 1048575)::integer)
        AND (message_seq, part) <= (high >> 20, (high & 1048575)::integer)
$$;

-- Format 1 kept a bit for each of a word's dimensions. This cuts each word to its first bytes.
CREATE FUNCTION shorten_words(bits bytea, dimensions integer, kept integer) RETURNS bytea
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(string_agg(substr(bits, at, kept), ''), '')
    FROM generate_series(1, length(bits), (dimensions + 7) / 8) AS at
$$;

-- The fields of `Entry` that an outline needs.
CREATE TYPE outlined AS (
    key bigint, thread_no integer, depth integer, active boolean, role text, name text,
    importance real, pinned boolean, "time" bigint, periods integer[], terms bytea, entities bytea,
    embedded boolean, statements bytea
);

-- The first `most` passages of some ranges, which are in order. A message's body comes once.
-- Another model's vectors are left out, so that they are never compared with this one's.
CREATE FUNCTION read_passages(
    the_tenant text, the_user text, the_model text, lows bigint[], highs bigint[], most integer,
    word_bytes integer
) RETURNS TABLE (
    outline outlined, id bytea, agent text, thread_id text, metadata text, access_count integer,
    start integer, finish integer, call text, heading text, traits integer, vector bytea, word_bits bytea,
    codec smallint, body bytea
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
#variable_conflict use_column
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    RETURN QUERY
    SELECT (
            p.message_seq << 20 | p.part, m.thread_no, m.depth, m.active, m.role, m.name,
            m.importance, m.pinned, extract(epoch FROM m.created_at) * 1000000, p.periods, p.terms,
            p.entities, p.model IS NOT DISTINCT FROM the_model,
            coalesce(CASE WHEN p.model = the_model THEN p.statements END, '')
        )::outlined,
        uuid_send(m.id), t.agent, t.thread_id, coalesce(m.metadata::text, ''),
        coalesce((
            SELECT times FROM access_counts
            WHERE tenant = the_tenant AND user_id = the_user AND message_seq = p.message_seq
        ), 0),
        p.start, p.finish, p.call, p.heading, p.traits,
        CASE WHEN p.model = the_model THEN substr(halfvec_send(p.embedding), 5) ELSE '' END,
        CASE WHEN p.model IS DISTINCT FROM the_model THEN ''
            WHEN p.long_words THEN shorten_words(p.word_bits, vector_dims(p.embedding), word_bytes)
            ELSE p.word_bits
        END,
        m.codec,
        CASE WHEN p.message_seq IS DISTINCT FROM lag(p.message_seq) OVER () THEN m.body END
    FROM (
        SELECT p.* FROM unnest(lows, highs) AS span (low, high), LATERAL (
            SELECT * FROM passages WHERE tenant = the_tenant AND user_id = the_user
                AND passages_between(message_seq, part, low, high)
            ORDER BY message_seq, part OFFSET 0
        ) p LIMIT most
    ) p, LATERAL (
        SELECT * FROM messages
        WHERE tenant = the_tenant AND user_id = the_user AND seq = p.message_seq OFFSET 0
    ) m, LATERAL (
        SELECT agent, thread_id FROM threads
        WHERE tenant = the_tenant AND user_id = the_user AND thread_no = m.thread_no OFFSET 0
    ) t;
END $$;

-- The last `most` passages of some ranges, which are in reverse order, for the slow path.
CREATE FUNCTION scan_passages(
    the_tenant text, the_user text, the_model text, lows bigint[], highs bigint[], most integer,
    the_signs bit varying
) RETURNS TABLE (outline outlined, distance smallint)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    RETURN QUERY
    SELECT (
            p.message_seq << 20 | p.part, m.thread_no, m.depth, m.active, m.role, m.name,
            m.importance, m.pinned, extract(epoch FROM m.created_at) * 1000000, p.periods, p.terms,
            p.entities, p.model IS NOT DISTINCT FROM the_model,
            coalesce(CASE WHEN p.model = the_model THEN p.statements END, '')
        )::outlined,
        coalesce(
            CASE WHEN p.model = the_model THEN binary_quantize(p.embedding) <~> the_signs END, 32767
        )::smallint
    FROM (
        SELECT p.* FROM unnest(lows, highs) AS span (low, high), LATERAL (
            SELECT * FROM passages WHERE tenant = the_tenant AND user_id = the_user
                AND passages_between(message_seq, part, low, high)
            ORDER BY message_seq DESC, part DESC OFFSET 0
        ) p LIMIT most
    ) p, LATERAL (
        SELECT * FROM messages
        WHERE tenant = the_tenant AND user_id = the_user AND seq = p.message_seq OFFSET 0
    ) m;
END $$;

-- The same of every segment, with the postings in some entries of its directory.
CREATE FUNCTION scan_segments(
    the_tenant text, the_user text, the_model text, entries integer[], with_dates boolean,
    the_signs bit varying
) RETURNS TABLE (
    low bigint, high bigint, speakers text[], places bytea, dates bytea, postings bytea,
    statements bytea, distances bytea
) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    RETURN QUERY
    SELECT s.low, s.high, s.speakers, s.places, CASE WHEN with_dates THEN s.dates ELSE '' END,
        coalesce((
            SELECT string_agg(
                substr(s.postings, s.directory[e] + 1, s.directory[e + 1] - s.directory[e]), ''
            ) FROM unnest(entries) AS e
        ), ''),
        s.statements,
        CASE WHEN the_signs IS NULL THEN '' ELSE (
            SELECT string_agg(int2send(coalesce(one <~> the_signs, 32767)::smallint), '')
            FROM (SELECT unnest(s.signs)) AS signs (one)
        ) END
    FROM segments s WHERE tenant = the_tenant AND user_id = the_user AND model = the_model
    ORDER BY s.high;
END $$;

-- The cosine of each passage with a unit vector.
CREATE FUNCTION compare_passages(
    the_tenant text, the_user text, the_model text, keys bigint[], the_vector halfvec,
    OUT cosines real[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    cosines := ARRAY(
        SELECT coalesce((
            SELECT CASE WHEN model = the_model THEN -(embedding <#> the_vector) END FROM passages
            WHERE tenant = the_tenant AND user_id = the_user
                AND message_seq = key >> 20 AND part = (key & 1048575)::integer
        ), 0) FROM unnest(keys) AS key
    );
END $$;

CREATE FUNCTION read_changes(the_tenant text, the_user text, after bigint, through bigint)
RETURNS TABLE (lows bigint[], highs bigint[]) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    RETURN QUERY SELECT c.lows, c.highs FROM changes c
    WHERE tenant = the_tenant AND user_id = the_user AND change_no > after AND change_no <= through;
END $$;

-- All that a context needs from Postgres apart from recall: one round trip, and one snapshot.
-- `tail` is the end of the active branch before `before_depth`: about `max_bytes` of it, and
-- its last user message, however far back that is. `forgotten` has the ranges that it must not show.
-- Being STABLE gives its statements the one snapshot. Each reads one table, which Citus plans fastest.
DROP FUNCTION read_context, read_tail;
CREATE FUNCTION read_context(
    the_tenant text, the_user text, the_agent text, the_thread text,
    before_depth integer, max_bytes bigint
) RETURNS TABLE (
    owner owners, notes text, thread_no integer, summary text, through_depth integer,
    tail backstory.messages[], forgotten bigint[]
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    SELECT * INTO owner FROM owners WHERE tenant = the_tenant AND user_id = the_user;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    SELECT content INTO notes FROM notes
    WHERE tenant = the_tenant AND user_id = the_user AND agent = the_agent
    ORDER BY version DESC LIMIT 1;
    SELECT t.thread_no INTO thread_no FROM threads t
    WHERE tenant = the_tenant COLLATE "POSIX" AND user_id = the_user COLLATE "POSIX"
        AND agent = the_agent AND thread_id = the_thread;
    IF FOUND THEN
        SELECT s.content, s.through_depth INTO summary, through_depth FROM summaries s
        WHERE tenant = the_tenant AND user_id = the_user AND s.thread_no = read_context.thread_no
            AND s.through_depth < before_depth;
        tail := read_tail(the_tenant, the_user, thread_no, before_depth, max_bytes);
        DECLARE
            first_seq bigint := (tail[cardinality(tail)]).seq;
            last_seq bigint := (tail[1]).seq;
        BEGIN
            SELECT array_agg(ARRAY[message_seq, start, finish]) INTO forgotten FROM passage_marks
            WHERE tenant = the_tenant AND user_id = the_user AND mark = 'forgotten'
                AND message_seq BETWEEN first_seq AND last_seq;
        END;
    END IF;
    forgotten := coalesce(forgotten, '{}');
    RETURN NEXT;
END $$;

-- Walks back along the chain, so that its cost doesn't grow with the thread. It goes by pages,
-- since Citus reads all of a query's rows before it gives the first.
CREATE FUNCTION read_tail(
    the_tenant text, the_user text, the_thread_no integer, before_depth integer, max_bytes bigint
) RETURNS messages[] LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
DECLARE
    message messages;
    tail messages[] := '{}';
    end_bytes bigint;
    has_user boolean := false;
    is_full boolean := false;
    unread integer := 0;
BEGIN
    WHILE unread = 0 LOOP
        unread := 256;
        FOR message IN
            SELECT * FROM messages m
            WHERE m.tenant = the_tenant COLLATE "POSIX" AND m.user_id = the_user COLLATE "POSIX"
                AND m.thread_no = the_thread_no AND m.depth < before_depth
                AND m.active AND NOT m.deleted
            ORDER BY m.depth DESC LIMIT 256
        LOOP
            IF is_full AND has_user THEN
                RETURN tail;
            END IF;
            unread := unread - 1;
            before_depth := message.depth;
            CONTINUE WHEN is_full AND message.role <> 'user';
            -- A large message travels whole only while it may be part of the new turn.
            IF has_user AND message.reference_summary IS NOT NULL THEN
                message.codec := 0;
                message.body := '';
            END IF;
            tail := tail || message;
            end_bytes := coalesce(end_bytes, message.chain_bytes);
            has_user := has_user OR message.role = 'user';
            is_full := end_bytes - message.chain_bytes >= max_bytes;
        END LOOP;
    END LOOP;
    RETURN tail;
END $$;
