-- A statement's vector now takes a byte for each dimension. A job makes the stored ones again.
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT DISTINCT tenant, user_id, 'labels', '', '{}'::jsonb, now()
FROM statements ON CONFLICT DO NOTHING;
UPDATE statements SET model = NULL, vector = NULL WHERE model IS NOT NULL;
