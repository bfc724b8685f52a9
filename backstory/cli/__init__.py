"""The `backstory` command: a module for each subcommand."""
