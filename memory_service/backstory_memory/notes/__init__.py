"""The Markdown document that an agent keeps about a user."""
