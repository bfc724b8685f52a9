"""Orders an index's passages for a question. Nothing here needs a database or a model."""
