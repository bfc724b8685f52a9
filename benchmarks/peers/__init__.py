"""Other memory systems, measured beside Backstory."""
