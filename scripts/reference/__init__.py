"""Generates the reference pages and the record of the public surface from the code."""
