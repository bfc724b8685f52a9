"""The door for OpenAI clients."""
