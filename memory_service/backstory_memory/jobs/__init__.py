"""Background work, queued in Postgres."""
