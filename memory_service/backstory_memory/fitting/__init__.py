"""Fits the scorer's weights on conversations whose questions name their evidence."""
