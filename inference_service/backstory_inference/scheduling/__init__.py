"""Who runs next and what is kept for reuse. Nothing here needs a model."""
