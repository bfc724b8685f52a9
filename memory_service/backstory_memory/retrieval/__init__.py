"""Finds and ranks the passages of one user's history that answer a question."""
