CREATE TABLE summaries (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    thread_no integer NOT NULL,
    -- The pointer: the summary covers the active branch up to and including this depth.
    through_depth integer NOT NULL,
    content text NOT NULL,
    -- The limits of the last chat turn that folded it, which jobs then follow too.
    limits jsonb,
    PRIMARY KEY (tenant, user_id, thread_no),
    FOREIGN KEY (tenant, user_id, thread_no) REFERENCES threads ON DELETE CASCADE
);
CALL protect('summaries');
