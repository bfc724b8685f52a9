-- A message that is off the active branch only by a guess, or by a race, stays in recall.
ALTER TABLE messages ADD kept boolean NOT NULL DEFAULT false;

-- `head_seq` is the thread's head when the turn began. `so_far` is a redacted `FinishTurnRequest`,
-- which is stored if the turn's gateway dies.
ALTER TABLE leases DROP regenerates, ADD head_seq bigint, ADD so_far bytea;

-- Eight random bytes for each of the latest writes, newest first. storage/lineage.py reads them.
ALTER TABLE owners ADD stamps bytea NOT NULL DEFAULT '';

-- The database's own secrets, encrypted with the server's key. The first start writes them, and
-- clears the plain key.
ALTER TABLE hash_key ALTER key DROP NOT NULL, ADD wrapped bytea;
DROP INDEX messages_with_plain_hash;

-- Keyed hashes by which a deleted message is recognised when it is sent again.
CREATE TABLE tombstones (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    PRIMARY KEY (tenant, user_id, digest),
    FOREIGN KEY (tenant, user_id) REFERENCES owners ON DELETE CASCADE
);
CALL protect('tombstones');

-- Format 1 kept a bit for each of a word's dimensions, where 192 are used.
UPDATE passages
SET word_bits = shorten_words(word_bits, vector_dims(embedding), least((vector_dims(embedding) + 7) / 8, 24))
WHERE long_words AND embedding IS NOT NULL;
DROP FUNCTION read_passages, scan_passages, scan_segments, shorten_words;
-- Statements have a table of their own, and are no longer in the index.
ALTER TABLE passages DROP long_words, DROP statements;
ALTER TABLE segments DROP statements, DROP large_bits;
ALTER TYPE outlined DROP ATTRIBUTE statements;
DELETE FROM jobs WHERE kind = 'statements';

-- The first `most` passages of some ranges, which are in order. A message's body comes once.
-- Another model's vectors are left out, so that they are never compared with this one's.
CREATE FUNCTION read_passages(
    the_tenant text, the_user text, the_model text, lows bigint[], highs bigint[], most integer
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
            p.message_seq << 20 | p.part, m.thread_no, m.depth, m.active OR m.kept, m.role, m.name,
            m.importance, m.pinned, extract(epoch FROM m.created_at) * 1000000, p.periods, p.terms,
            p.entities, p.model IS NOT DISTINCT FROM the_model
        )::outlined,
        uuid_send(m.id), t.agent, t.thread_id, coalesce(m.metadata::text, ''),
        coalesce((
            SELECT times FROM access_counts
            WHERE tenant = the_tenant AND user_id = the_user AND message_seq = p.message_seq
        ), 0),
        p.start, p.finish, p.call, p.heading, p.traits,
        CASE WHEN p.model = the_model THEN substr(halfvec_send(p.embedding), 5) ELSE '' END,
        CASE WHEN p.model = the_model THEN p.word_bits ELSE '' END,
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
            p.message_seq << 20 | p.part, m.thread_no, m.depth, m.active OR m.kept, m.role, m.name,
            m.importance, m.pinned, extract(epoch FROM m.created_at) * 1000000, p.periods, p.terms,
            p.entities, p.model IS NOT DISTINCT FROM the_model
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

-- The outline of every segment, with the postings in some entries of its directory.
CREATE FUNCTION scan_segments(
    the_tenant text, the_user text, the_model text, entries integer[], with_dates boolean,
    the_signs bit varying
) RETURNS TABLE (
    low bigint, high bigint, speakers text[], places bytea, dates bytea, postings bytea,
    distances bytea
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
        CASE WHEN the_signs IS NULL THEN '' ELSE (
            SELECT string_agg(int2send(coalesce(one <~> the_signs, 32767)::smallint), '')
            FROM (SELECT unnest(s.signs)) AS signs (one)
        ) END
    FROM segments s WHERE tenant = the_tenant AND user_id = the_user AND model = the_model
    ORDER BY s.high;
END $$;
