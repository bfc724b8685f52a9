"""The write path: check, redact, split, embed, commit."""
