"""The HTTP port: JSON routes, probes and what they share."""
