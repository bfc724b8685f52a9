"""Measurements of recall, speed and behaviour under faults. See docs/benchmarks.md."""
