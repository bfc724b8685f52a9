"""The embedder, the small transformers that run inside this service, and counting tokens."""
