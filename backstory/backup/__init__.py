"""Backups and restores of the whole database, made with Postgres's own programs."""
