"""A chat turn: taking its thread, storing its messages, and then its answer."""
