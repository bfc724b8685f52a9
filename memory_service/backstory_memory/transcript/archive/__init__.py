"""The export of a user, as JSON Lines, and its restoring."""
