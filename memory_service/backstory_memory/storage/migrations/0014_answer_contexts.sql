-- compatible
-- What the model was given for an answer: a `ContextRecord`, which holds ids and counts and no text.
CREATE TABLE answer_contexts (
    tenant text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    message_seq bigint NOT NULL,
    record bytea NOT NULL,
    PRIMARY KEY (tenant, user_id, message_seq),
    FOREIGN KEY (tenant, user_id, message_seq) REFERENCES messages ON DELETE CASCADE
);
CALL protect('answer_contexts');
