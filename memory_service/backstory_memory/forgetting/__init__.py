"""Deleting messages, threads and users: on request, or by age."""
