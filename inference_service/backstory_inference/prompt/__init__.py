"""From messages to the tokens that a model reads."""
