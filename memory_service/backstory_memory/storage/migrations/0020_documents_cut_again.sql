-- Passages no longer hold what a viewer hides, such as comments. Each document that may have any
-- gets a new version, which a job indexes, as it does a large document. So does each that is half
-- indexed, since its job would go on from a place that was counted by the earlier cut.
INSERT INTO retired_versions (tenant, user_id, thread_no)
SELECT tenant, user_id, thread_no FROM documents WHERE indexing
ON CONFLICT (tenant, user_id, thread_no) DO UPDATE SET retired_at = excluded.retired_at;

INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT DISTINCT tenant, user_id, 'purge_documents', '', '{}'::jsonb, now() FROM documents WHERE indexing
ON CONFLICT DO NOTHING;

UPDATE documents SET indexing = true, earlier_no = thread_no
WHERE NOT indexing AND (content ~ '[<{]|\]:|^\uFEFF?---' OR name ILIKE '%.rst');

-- Thread numbers are distinct and at most `last_thread_no`, so these are distinct and unused.
UPDATE documents d SET thread_no = d.thread_no + o.last_thread_no
FROM owners o WHERE o.tenant = d.tenant AND o.user_id = d.user_id AND d.indexing;

UPDATE owners o SET last_thread_no = 2 * last_thread_no
WHERE EXISTS (SELECT FROM documents d WHERE d.tenant = o.tenant AND d.user_id = o.user_id AND d.indexing);

INSERT INTO threads (tenant, user_id, thread_no, agent, thread_id)
SELECT tenant, user_id, thread_no, 'cut-again-' || thread_no, name FROM documents WHERE indexing;

INSERT INTO retired_versions (tenant, user_id, thread_no, retired_at)
SELECT tenant, user_id, thread_no, NULL FROM documents WHERE indexing;

INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT tenant, user_id, 'index_document', thread_no::text,
    jsonb_build_object('name', name, 'thread_no', thread_no), now()
FROM documents WHERE indexing;
