"""Agents: the presets that say how each one prompts, samples and remembers."""
