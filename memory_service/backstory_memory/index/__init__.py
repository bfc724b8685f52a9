"""One user's passages in memory, and what is known of each."""
