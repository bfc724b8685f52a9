"""A reader for each kind of file. Each gives the Markdown that a document holds."""
