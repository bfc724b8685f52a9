-- compatible
-- The IANA name that a chat turn or an append gave last. Empty: UTC.
ALTER TABLE owners ADD time_zone text NOT NULL DEFAULT '';

-- What was forgotten while the turn ran, as lists of hashed terms. Its answer may still echo them.
ALTER TABLE leases ADD forgotten jsonb NOT NULL DEFAULT '[]';
