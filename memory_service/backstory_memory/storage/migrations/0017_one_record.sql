-- Facts, the profile's lines and quotations become one table. A row with no key is a quotation.
-- Histories are worked out when they are read, so a row only notes whether its value has ended.
ALTER TABLE statements
    -- The characters from `start` to `finish`.
    ADD words text NOT NULL DEFAULT '',
    -- How likely each topic and mark is, and the likeliest topic. A read is bounded for each topic.
    ADD labels jsonb NOT NULL DEFAULT '{}',
    ADD topic text COLLATE "C" NOT NULL DEFAULT '',
    ADD until timestamptz,
    -- The quotations that it ends, each as its message's id and its `start`.
    ADD ends text[] NOT NULL DEFAULT '{}',
    -- Their vectors follow the statement's own in `vector`.
    ADD requests text[] NOT NULL DEFAULT '{}',
    -- Somebody asked for its message's facts, or put it. Only such keys are listed as facts.
    ADD is_fact boolean NOT NULL DEFAULT true,
    ADD ended boolean NOT NULL DEFAULT false,
    -- The forgetting that hid it. One whose words are forgotten is hidden too, unless it is spared.
    ADD hidden_by bigint,
    ADD spared boolean NOT NULL DEFAULT false,
    -- What the contexts that format 2 recorded know it by, with `message_seq`.
    ADD claim_no integer;
UPDATE statements SET ended = true WHERE valid_until IS NOT NULL;
ALTER TABLE statements DROP fact_no, DROP valid_until;
DROP INDEX statements_by_message;
CREATE UNIQUE INDEX statements_by_message ON statements
    (tenant COLLATE "POSIX", user_id COLLATE "POSIX", message_seq, start, type, key, denies, origin)
    WHERE message_seq IS NOT NULL;
CREATE INDEX statements_hidden ON statements (hidden_by) WHERE hidden_by IS NOT NULL;

-- The claims that the profile showed: those of no deleted fact, whose sentence is not forgotten, or
-- is so only because another of its facts was deleted.
DELETE FROM profile_claims c USING deleted_facts d
WHERE d.tenant = c.tenant AND d.user_id = c.user_id AND d.digest = c.digest
    AND (c.message_seq <= d.through_seq OR c.stated_at <= d.deleted_at);
DELETE FROM profile_claims c USING passage_marks k
WHERE k.tenant = c.tenant AND k.user_id = c.user_id AND k.message_seq = c.message_seq
    AND k.mark = 'forgotten' AND k.start <= c.start AND k.finish >= c.finish AND NOT EXISTS (
        SELECT FROM deleted_facts d
        WHERE d.tenant = c.tenant AND d.user_id = c.user_id AND d.digest = ANY(c.neighbours)
    );
INSERT INTO statements (
    tenant, user_id, type, agent, key, value, denies, unsure, origin, stated_at, message_seq, start,
    finish, pinned, is_fact
) SELECT tenant, user_id, type, agent, key, value, denies, unsure, 'rule', stated_at, message_seq,
    start, finish, false, false
FROM profile_claims ORDER BY message_seq, claim_no ON CONFLICT DO NOTHING;
UPDATE statements s SET claim_no = c.claim_no FROM profile_claims c
WHERE (c.tenant, c.message_seq, c.start, c.key, c.denies) = (s.tenant, s.message_seq, s.start, s.key, s.denies)
    AND c.user_id = s.user_id;
DROP TABLE profile_claims;
-- Earlier formats deleted the statements that were forgotten, so those that are left must stay.
UPDATE statements s SET spared = true FROM passage_marks k
WHERE k.tenant = s.tenant AND k.user_id = s.user_id AND k.message_seq = s.message_seq
    AND k.mark = 'forgotten' AND k.start < s.finish AND s.start < k.finish;

-- A forgetting is known by its time, in microseconds. 0 stands for all those of earlier formats.
ALTER TABLE passage_marks ADD forget_id bigint NOT NULL DEFAULT 0;
ALTER TABLE deleted_facts DROP through_seq;
UPDATE leases SET forgotten = '[]';
-- It now holds the numbers of statements.
DELETE FROM fact_changes;

-- The rules read a message as it is stored, so only the model is waited for.
ALTER TABLE readings ADD by_model boolean NOT NULL DEFAULT false;
UPDATE readings SET waits_for = 'model' WHERE waits_for = 'rule';
DELETE FROM jobs WHERE kind IN ('facts', 'profile');
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT tenant, user_id, 'profile', '', jsonb_build_object('through_seq', last_seq), now()
FROM owners WHERE last_seq > 0 AND NOT starts_with(user_id, 'backstory:collection:');
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT DISTINCT tenant, user_id, 'model_facts', '', '{}'::jsonb, now()
FROM readings WHERE waits_for IS NOT NULL ON CONFLICT DO NOTHING;
