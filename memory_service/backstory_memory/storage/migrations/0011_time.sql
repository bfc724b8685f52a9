-- compatible
-- The IANA name that a chat turn or an append gave last. Empty: UTC.
ALTER TABLE owners ADD time_zone text NOT NULL DEFAULT '';
