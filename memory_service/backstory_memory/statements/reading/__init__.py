"""The user's own model reads their messages, behind the reply."""
