"""Reads a PDF: its characters as lines, the lines as paragraphs and tables, and those as pages."""
