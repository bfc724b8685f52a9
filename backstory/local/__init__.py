"""Backstory on one machine: an embedded Postgres and the supervisor behind `backstory up`."""
