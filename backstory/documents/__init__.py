"""Filling a collection from a folder or from an export."""
