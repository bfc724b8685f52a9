-- The key for hashes that outlive their text, used unless BACKSTORY_HASH_KEY gives one. It is no
-- user's data, and has one row.
CREATE TABLE hash_key (key text NOT NULL);
INSERT INTO hash_key VALUES (gen_random_uuid()::text || gen_random_uuid()::text);

-- Finds the deleted messages whose hash has no key yet. A sweep empties it.
CREATE INDEX messages_with_plain_hash ON messages (seq) WHERE deleted AND length(text_hash) = 16;
