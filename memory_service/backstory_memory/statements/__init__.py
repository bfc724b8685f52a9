"""What is true of a user: reading it from messages, dating it, and choosing it for contexts."""
