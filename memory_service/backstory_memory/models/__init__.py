"""The small transformers that run inside this service: loading them, and embedding with one."""
