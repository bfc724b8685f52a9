"""Who may call, and how much: credentials, limits and the guard against web pages."""
