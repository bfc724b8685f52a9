"""Rolling summaries, which let a thread run for ever."""
