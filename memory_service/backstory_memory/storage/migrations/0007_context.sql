-- All that a context needs from Postgres apart from recall: one round trip, and one snapshot.
-- `tail` is the end of the active branch before `before_depth`: about `max_bytes` of it, and
-- its last user message, however far back that is.
CREATE FUNCTION read_context(
    the_tenant text, the_user text, the_agent text, the_thread text,
    before_depth integer, max_bytes bigint
) RETURNS TABLE (
    epoch uuid, last_seq bigint, facts_version bigint, message_count bigint,
    notes text, thread_no integer, summary text, through_depth integer, tail backstory.messages[]
) LANGUAGE plpgsql AS $$
#variable_conflict use_column
BEGIN
    PERFORM backstory.enter(the_tenant, the_user);
    RETURN QUERY
    SELECT o.epoch, o.last_seq, o.facts_version, o.message_count,
        (
            SELECT n.content FROM notes n
            WHERE n.tenant = the_tenant AND n.user_id = the_user AND n.agent = the_agent
            ORDER BY n.version DESC LIMIT 1
        ),
        t.thread_no, s.content, s.through_depth,
        CASE WHEN t.thread_no IS NOT NULL
            THEN read_tail(the_tenant, the_user, t.thread_no, before_depth, max_bytes)
        END
    FROM owners o
    LEFT JOIN threads t ON t.tenant = the_tenant COLLATE "POSIX"
        AND t.user_id = the_user COLLATE "POSIX" AND t.agent = the_agent AND t.thread_id = the_thread
    LEFT JOIN LATERAL (
        SELECT * FROM summaries WHERE tenant = the_tenant AND user_id = the_user
            AND thread_no = t.thread_no AND through_depth < before_depth
        OFFSET 0
    ) s ON true
    WHERE o.tenant = the_tenant AND o.user_id = the_user;
END $$;

-- Walks back along the chain, so that its cost doesn't grow with the thread.
CREATE FUNCTION read_tail(
    the_tenant text, the_user text, the_thread_no integer, before_depth integer, max_bytes bigint
) RETURNS messages[] LANGUAGE plpgsql STABLE SET enable_sort = off AS $$
DECLARE
    message messages;
    tail messages[] := '{}';
    end_bytes bigint;
    has_user boolean := false;
    is_full boolean := false;
BEGIN
    FOR message IN
        SELECT * FROM messages m
        WHERE m.tenant = the_tenant COLLATE "POSIX" AND m.user_id = the_user COLLATE "POSIX"
            AND m.thread_no = the_thread_no AND m.depth < before_depth AND m.active AND NOT m.deleted
        ORDER BY m.depth DESC
    LOOP
        EXIT WHEN is_full AND has_user;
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
    RETURN tail;
END $$;
