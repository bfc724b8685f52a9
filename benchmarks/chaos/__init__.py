"""Breaks a replicated deployment under load, then checks the clients' record against the store."""
