"""The write path: check, sanitise, split, embed, commit."""
