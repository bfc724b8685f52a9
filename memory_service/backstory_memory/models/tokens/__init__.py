"""Counts tokens, as the model that will read them does."""
