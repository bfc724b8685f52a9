"""A large history without the embedder's time: copies of a small one, vectors and all."""

from uuid import uuid4

from tests.harness.postgres import run_sql

_COPY = """
SET search_path = backstory;
-- The copies are consistent, and checking each one's keys would take minutes.
SET session_replication_role = replica;
CREATE TEMP TABLE copies AS
    SELECT tenant, user_id, n * last_seq AS seqs, n * last_thread_no AS threads,
        -- Not `n` alone, which would repeat a thread's name when a user is multiplied again.
        ' #' || n * last_seq AS mark
    FROM owners, generate_series(1, {times} - 1) AS n WHERE user_id = '{user}';
INSERT INTO threads
    SELECT tenant, user_id, thread_no + threads, agent, thread_id || mark, head_seq + seqs
    FROM threads JOIN copies USING (tenant, user_id);
INSERT INTO messages (
    tenant, user_id, seq, id, thread_no, parent_seq, depth, chain_bytes, text_hash, role, name,
    created_at, codec, body
) SELECT tenant, user_id, seq + seqs, gen_random_uuid(), thread_no + threads, parent_seq + seqs,
        depth, chain_bytes, text_hash, role, name, created_at, codec,
        CASE WHEN codec = 0 THEN body || mark::bytea ELSE body END
    FROM messages JOIN copies USING (tenant, user_id) ORDER BY 3;
INSERT INTO passages (
    tenant, user_id, message_seq, part, start, finish, traits, periods, recipe, model, embedding,
    terms, entities, word_bits
) SELECT tenant, user_id, message_seq + seqs, part, start, finish + length(mark), traits, periods,
        recipe, model, embedding, terms || int4send(hashtext(mark)), entities,
        word_bits
    FROM passages JOIN copies USING (tenant, user_id) ORDER BY 3, 4;
INSERT INTO statements (
    tenant, user_id, type, agent, key, value, denies, origin, stated_at, message_seq, start, finish,
    pinned, unsure, words, labels, topic, is_fact, model, vector
) SELECT tenant, user_id, type, agent, key, value, denies, origin, stated_at, message_seq + seqs,
        start, finish, pinned, unsure, words, labels, topic, is_fact, model, vector
    FROM statements JOIN copies USING (tenant, user_id) WHERE key = '' ORDER BY 10;
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
    SELECT tenant, user_id, 'seal', '', '{{}}', now() FROM owners WHERE user_id = '{user}'
    ON CONFLICT DO NOTHING;
UPDATE owners SET epoch = '{epoch}', last_seq = last_seq * {times},
    last_thread_no = last_thread_no * {times}, message_count = message_count * {times}
    WHERE user_id = '{user}';
"""


def multiply_history(database_url: str, user: str, times: int) -> None:
    """Each copy of a message ends in a number of its own, so that none is a duplicate.

    A job then seals the copies, as it would after an import.
    """
    run_sql(_COPY.format(user=user, times=times, epoch=uuid4()), database_url)
