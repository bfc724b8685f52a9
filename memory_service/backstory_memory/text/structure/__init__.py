"""Cuts a message by its structure: JSON by record, tables by row, logs by line, code by definition.

What has none is cut by sentence, in `text/passages.py`.
"""
