"""The chat turn that every door leads to."""
