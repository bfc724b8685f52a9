"""Three made-up software projects, of six sessions with a coding agent each."""
