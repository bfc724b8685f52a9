"""Builds a prompt inside a token budget."""
