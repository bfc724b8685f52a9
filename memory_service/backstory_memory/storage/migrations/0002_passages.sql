-- A passage is a range of characters in its message's body, with what recall needs to find it.
CREATE TABLE passages (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    message_seq bigint NOT NULL,
    part integer NOT NULL,
    start integer NOT NULL,
    finish integer NOT NULL,
    traits integer NOT NULL,
    -- The day on which it was said, then the first and last day of each period that it speaks of.
    -- Day 1 is 1 January of year 1.
    day integer NOT NULL,
    periods integer[] NOT NULL,
    -- The language, analysis and model that made the row. Any other than the server's is stale.
    recipe text COLLATE "C" NOT NULL,
    -- Null, like the embedding, until the passage has been embedded.
    model text COLLATE "C",
    embedding halfvec,
    -- Little-endian 32-bit hashes.
    terms bytea NOT NULL,
    entities bytea NOT NULL,
    -- The signs of each content word's vector.
    word_bits bytea NOT NULL,
    PRIMARY KEY (tenant, user_id, message_seq, part),
    FOREIGN KEY (tenant, user_id, message_seq) REFERENCES messages ON DELETE CASCADE
) WITH (toast_tuple_target = 4080);
-- The scan reads every embedding, so they stay in the row. Sign bits don't compress.
ALTER TABLE passages ALTER embedding SET STORAGE MAIN, ALTER word_bits SET STORAGE EXTERNAL;
CREATE INDEX passages_by_recipe ON passages (recipe, tenant COLLATE "POSIX", user_id COLLATE "POSIX");
CALL protect('passages');

-- Terms and entities, for the slow path. Row-level security keeps a GIN index from being used.
CREATE TABLE postings (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    message_seq bigint NOT NULL,
    term integer NOT NULL,
    part integer NOT NULL,
    -- BM25's weight for the term in this passage, before its rarity.
    weight real NOT NULL,
    PRIMARY KEY (tenant, user_id, term, message_seq, part)
);
CREATE INDEX postings_by_message
    ON postings (tenant COLLATE "POSIX", user_id COLLATE "POSIX", message_seq);
CALL protect('postings');

-- In place of a foreign key, whose check of every posting took a fifth of an import's time.
CREATE FUNCTION delete_postings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM backstory.postings
    WHERE tenant = OLD.tenant COLLATE "POSIX" AND user_id = OLD.user_id COLLATE "POSIX"
        AND message_seq = OLD.message_seq;
    RETURN NULL;
END $$;
CREATE TRIGGER postings_follow AFTER DELETE ON passages
    FOR EACH ROW WHEN (OLD.part = 0) EXECUTE FUNCTION delete_postings();

-- Ranges that state a superseded or a deleted fact. A write here raises `owners.facts_version`.
CREATE TABLE passage_marks (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    message_seq bigint NOT NULL,
    start integer NOT NULL,
    finish integer NOT NULL,
    mark text NOT NULL CHECK (mark IN ('outdated', 'forgotten')),
    PRIMARY KEY (tenant, user_id, message_seq, start, finish, mark),
    FOREIGN KEY (tenant, user_id, message_seq) REFERENCES messages ON DELETE CASCADE
);
CALL protect('passage_marks');

CREATE TABLE access_counts (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    message_seq bigint NOT NULL,
    times integer NOT NULL,
    PRIMARY KEY (tenant, user_id, message_seq),
    FOREIGN KEY (tenant, user_id, message_seq) REFERENCES messages ON DELETE CASCADE
);
CALL protect('access_counts');

CREATE TYPE indexed_passage AS (
    part integer, start integer, finish integer, traits integer, periods integer[],
    terms bytea, entities bytea, vector bytea, word_bits bytea
);

CREATE TYPE indexed_message AS (
    seq bigint, id text, agent text, thread_id text, thread_no integer, depth integer,
    role text, name text, created_at timestamptz, metadata text, importance real, pinned boolean,
    access_count integer, codec smallint, body bytea,
    passages indexed_passage[]
);

-- The functions below look rows up by whole keys, in subqueries that can't be flattened, and keep
-- one plan. Just after an import the statistics take any user for empty, and a join that is
-- planned on them is quadratic.

-- A message on an active branch, with some or all of its passages. Another model's vectors are
-- left out, so that they are never compared with this one's.
CREATE FUNCTION indexed_message(
    the_tenant text, the_user text, the_model text,
    the_seq bigint, the_parts integer[]
) RETURNS SETOF indexed_message LANGUAGE sql STABLE AS $$
    SELECT m.seq, m.id::text, t.agent, t.thread_id, m.thread_no, m.depth, m.role, m.name,
        m.created_at, coalesce(m.metadata::text, ''), m.importance, m.pinned,
        coalesce((
            SELECT times FROM access_counts
            WHERE tenant = the_tenant AND user_id = the_user AND message_seq = the_seq
        ), 0),
        m.codec, m.body, p.passages
    FROM messages m,
    LATERAL (
        SELECT agent, thread_id FROM threads
        WHERE tenant = the_tenant AND user_id = the_user AND thread_no = m.thread_no OFFSET 0
    ) t,
    LATERAL (
        SELECT array_agg((
            part, start, finish, traits, periods, terms, entities,
            CASE WHEN model = the_model THEN substr(halfvec_send(embedding), 5) ELSE '' END,
            CASE WHEN model = the_model THEN word_bits ELSE '' END
        )::indexed_passage) AS passages
        FROM (
            SELECT * FROM passages
            WHERE tenant = the_tenant AND user_id = the_user AND message_seq = the_seq
                AND (the_parts IS NULL OR part = ANY(the_parts))
            ORDER BY part
        ) chosen
    ) p
    WHERE m.tenant = the_tenant AND m.user_id = the_user AND m.seq = the_seq AND m.active
        AND p.passages IS NOT NULL
    OFFSET 0
$$;

-- The first `page_size` searchable messages of a range, in order.
CREATE FUNCTION read_passages(
    the_tenant text, the_user text, the_model text,
    after_seq bigint, through_seq bigint, page_size integer
) RETURNS SETOF indexed_message LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_sort = off AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    RETURN QUERY
    SELECT m.* FROM (
        SELECT seq FROM messages
        WHERE tenant = the_tenant AND user_id = the_user AND seq > after_seq AND seq <= through_seq
        ORDER BY seq OFFSET 0
    ) wanted, indexed_message(the_tenant, the_user, the_model, wanted.seq, NULL) m
    ORDER BY wanted.seq LIMIT page_size;
END $$;

CREATE FUNCTION read_marks(the_tenant text, the_user text)
RETURNS TABLE (message_seq bigint, start integer, finish integer, mark text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    RETURN QUERY SELECT k.message_seq, k.start, k.finish, k.mark FROM passage_marks k
    WHERE k.tenant = the_tenant AND k.user_id = the_user;
END $$;

-- The slow path. Each strategy brings up to `quota` passages, and its best bring their neighbours.
-- Vectors and dates are compared for the latest `scan` passages only. `allowed` is null without a
-- filter. `total` counts the user's passages, and `holders` those with each of `the_terms`.
CREATE FUNCTION pick_passages(
    the_tenant text, the_user text, the_model text,
    the_vector halfvec, the_terms integer[], the_entities integer[], the_periods integer[],
    allowed bigint[], named bigint[], quota integer, scan integer,
    OUT total integer, OUT holders integer[], OUT picked indexed_message[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    WITH scanned AS MATERIALIZED (
        SELECT message_seq AS seq, part,
            CASE WHEN model = the_model THEN embedding <#> the_vector END AS distance,
            CASE WHEN the_periods <> '{}' THEN EXISTS (
                SELECT FROM generate_series(1, cardinality(the_periods), 2) AS i
                WHERE day BETWEEN the_periods[i] AND the_periods[i + 1] + 7
                    OR periods[1] <= the_periods[i + 1] AND the_periods[i] <= periods[2]
            ) END AS is_dated
        FROM passages
        WHERE tenant = the_tenant AND user_id = the_user
            AND (allowed IS NULL OR message_seq IN (SELECT unnest(allowed)))
        ORDER BY message_seq DESC, part DESC LIMIT scan
    ), size AS MATERIALIZED (
        -- Exact when the scan saw everything, and otherwise scaled from what it saw.
        SELECT CASE WHEN count(*) < scan AND allowed IS NULL THEN count(*)
            ELSE count(*) / greatest(count(DISTINCT seq), 1)::real * (
                SELECT message_count FROM owners WHERE tenant = the_tenant AND user_id = the_user
            ) END::integer AS passages
        FROM scanned
    ), asked AS MATERIALIZED (
        SELECT asked.term, asked.place, found.*
        FROM unnest(the_terms || the_entities) WITH ORDINALITY AS asked (term, place),
        LATERAL (
            SELECT count(*)::integer AS passages, array_agg(message_seq) AS seqs,
                array_agg(part) AS parts, array_agg(weight) AS weights
            FROM postings WHERE tenant = the_tenant AND user_id = the_user AND term = asked.term
        ) found
    ), matched AS MATERIALIZED (
        SELECT posting.seq, posting.part, sum(posting.weight * term.rarity) AS score,
            bool_or(term.place > cardinality(the_terms)) AS has_entity
        FROM (
            SELECT asked.*, ln(1 + (greatest(size.passages - asked.passages, 0) + 0.5::float8)
                / (asked.passages + 0.5::float8)) AS rarity
            FROM asked, size OFFSET 0
        ) term, unnest(term.seqs, term.parts, term.weights) AS posting (seq, part, weight)
        WHERE allowed IS NULL OR posting.seq IN (SELECT unnest(allowed))
        GROUP BY posting.seq, posting.part
    ), seeds AS (
        SELECT seq, part, bool_or(brings_neighbours) AS brings_neighbours FROM (
            (SELECT seq, part, row_number() OVER (ORDER BY score DESC, seq DESC) <= 40
                FROM (SELECT * FROM matched ORDER BY score DESC, seq DESC LIMIT quota) best)
            UNION ALL
            -- Copies of one text are at one distance, and the latest stands for them all.
            (SELECT seq, part, row_number() OVER (ORDER BY distance) <= 40 FROM (
                SELECT DISTINCT ON (distance) * FROM (
                    SELECT * FROM scanned WHERE distance IS NOT NULL
                    ORDER BY distance, seq DESC LIMIT 10 * quota
                ) nearest ORDER BY distance, seq DESC LIMIT quota
            ) best)
            UNION ALL
            (SELECT seq, part, false FROM matched WHERE has_entity
                ORDER BY score DESC, seq DESC LIMIT quota)
            UNION ALL
            (SELECT seq, part, row_number() OVER (ORDER BY distance) <= 20 FROM (
                SELECT * FROM scanned WHERE is_dated ORDER BY distance, seq DESC LIMIT quota
            ) best)
            UNION ALL
            (SELECT seq, part, false FROM scanned ORDER BY seq DESC, part DESC LIMIT quota)
            UNION ALL
            (SELECT unnest(named), 0, true)
        ) strategy (seq, part, brings_neighbours)
        GROUP BY seq, part
    ), wanted AS (
        SELECT seq, part FROM seeds
        UNION
        SELECT near.seq, near.part FROM seeds,
        LATERAL (
            SELECT thread_no, depth FROM messages
            WHERE tenant = the_tenant AND user_id = the_user AND seq = seeds.seq OFFSET 0
        ) place,
        -- The seed's five-passage window, counted through its own message and those around it.
        LATERAL (
            SELECT seq, part, position,
                max(position) FILTER (WHERE seq = seeds.seq AND part = seeds.part) OVER () AS centre
            FROM (
                SELECT m.seq, p.part, row_number() OVER (ORDER BY m.depth, p.part) AS position
                FROM messages m, LATERAL (
                    SELECT part FROM passages
                    WHERE tenant = the_tenant AND user_id = the_user AND message_seq = m.seq
                    OFFSET 0
                ) p
                WHERE m.tenant = the_tenant COLLATE "POSIX"
                    AND m.user_id = the_user COLLATE "POSIX" AND m.active
                    AND m.thread_no = place.thread_no
                    AND m.depth BETWEEN place.depth - 2 AND place.depth + 2
            ) numbered
        ) near
        WHERE seeds.brings_neighbours AND abs(near.position - near.centre) <= 2
    )
    SELECT (SELECT passages FROM size), ARRAY(SELECT passages FROM asked ORDER BY place), ARRAY(
        SELECT m FROM (SELECT seq, array_agg(part) AS parts FROM wanted GROUP BY seq) chosen,
            indexed_message(the_tenant, the_user, the_model, chosen.seq, chosen.parts) m
    ) INTO total, holders, picked;
END $$;
